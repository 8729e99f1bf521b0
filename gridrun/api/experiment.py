"""Calls of any function, as a batch for the engine."""

import copy
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from gridrun.api.calls import Keys, Wording, joined, key_or_unique, new_header, open_session
from gridrun.config import Options
from gridrun.engine.batch import Arrangement
from gridrun.engine.jobs import Attempt, Outcome, describe, raise_for
from gridrun.engine.plan import Placement, Task
from gridrun.engine.watch import Exposure
from gridrun.fitting.templates import ATOMS
from gridrun.store import codec
from gridrun.store.ledger import Ledger, Listing
from gridrun.store.records import Record
from gridrun.workers.parcels import Parcel

_LARGEST_COPY = 1_000_000  # bytes; a larger array is lent read-only


@dataclass(frozen=True)
class Experiment:
    kind: str
    subject: str
    function: Callable[..., Any]
    fixed: dict[str, Any]
    proposer: Any
    options: Options
    n_jobs: int | None
    raises: bool
    shows_params: bool = True

    def run(self, propose: Callable[[], list[dict[str, Any]]], seeds: list[int] | None) -> Ledger:
        keys, header = Keys(self.options), new_header(self.kind, self.subject)
        parts = {
            "the function": keys.of(self.function),
            "the data": keys.of_data(dict(sorted(self.fixed.items()))),
            "the settings": keys.of_surroundings(),
        }
        header.parts = {name: part.digest for name, part in parts.items() if part}
        context = joined(*parts.values())
        identity = context and joined(context, keys.quietly([self.proposer, seeds]))
        with open_session(header, identity, keys, self.options, self.n_jobs) as session:
            params, wording = session.draw.propose(propose), Wording()
            full = [joined(context, keys.of(sorted(each.items()))) for each in params]
            keys.report(session)
            splits = range(len(seeds or [None]))
            listing = Listing(
                params=[wording.params(each if self.shows_params else {}) for each in params],
                rows=list(range(len(params))),
                labels={},
                candidate_keys=[key_or_unique(each) for each in full],
                splits=seeds or [0],
                sizes=[],
                fold_keys=[f"seed {seed}" for seed in seeds] if seeds else ["no seed"],
                task_candidates=[row for row in range(len(params)) for _ in splits],
                task_folds=list(splits) * len(params),
                reused=[],
            )
            exposures = [Exposure(each.paths if each else ()) for each in full]
            work = _Calls(self.function, Parcel(self.fixed), params, seeds, exposures, self.raises)
            unkeyed = {row for row, each in enumerate(full) if not each}
            session.wait(session.submit(_CallBatch(listing, unkeyed, work)))
        return session.ledger


@dataclass
class _Calls:
    function: Callable[..., Any]
    fixed: Parcel[dict[str, Any]]
    params: list[dict[str, Any]]
    seeds: list[int] | None
    exposures: list[Exposure]
    raises: bool

    def exposure(self, task: int) -> Exposure:
        return self.exposures[task // len(self.seeds or [None])]

    def run(self, attempt: Attempt) -> Outcome:
        row, split = divmod(attempt.task, len(self.seeds or [None]))
        arguments = {
            name: _lend(value) for name, value in (self.fixed.value | self.params[row]).items()
        }
        if self.seeds:
            arguments["seed"] = self.seeds[split]
        started = time.perf_counter()
        try:
            result = self.function(**arguments)
        except Exception as error:
            if self.raises:
                raise
            return Outcome(
                Record(fit_time=time.perf_counter() - started, failure=describe(error, "fit"))
            )
        seconds = round(time.perf_counter() - started, 7)
        values = result if isinstance(result, dict) else {"value": result}
        return Outcome(
            Record({name: _storable(name, values[name]) for name in values}, fit_time=seconds)
        )


@dataclass
class _CallBatch:
    listing: Listing
    unkeyed: Collection[int]
    work: _Calls
    must_run: bool = False

    def serves(self, record: Record, candidate: int) -> bool:
        return True

    def stream(self, candidate: int, fold: int) -> str:
        return self.listing.candidate_keys[candidate] + self.listing.fold_keys[fold]

    def arrange(self, missing: Sequence[Task]) -> Arrangement:
        return Arrangement(self.work, [self.work.fixed], [Placement()] * len(self.listing.rows))

    def receive(self, task: int, outcome: Outcome) -> None:
        if self.work.raises:
            raise_for(outcome.record)

    def how_to_seed(self, candidate: int) -> str:
        return "pass `seeds`, and seed every generator from the function's `seed`"


def _lend(value: Any) -> Any:
    """What one call writes into its arguments must not reach the next."""
    if type(value) in ATOMS:
        return value
    if isinstance(value, np.ndarray) and value.nbytes > _LARGEST_COPY:
        view = value.view()
        view.flags.writeable = False
        return view
    try:
        return copy.deepcopy(value)
    except TypeError:  # a lock or a connection, which is meant to be shared
        return value


def _storable(name: Any, value: Any) -> Any:
    """The value as a replay will give it."""
    if isinstance(name, str) and type(value) in (int, float, str, bool):
        return value
    if isinstance(name, str) and isinstance(
        value, Real | str | np.generic | np.ndarray | list | tuple
    ):
        try:
            return codec.loads(codec.dumps(value))
        except codec.Unstorable as error:
            reason = str(error)
    elif isinstance(name, str):
        reason = f"a value of type {type(value).__name__} is not a number, a string or an array"
    else:
        reason = "its name is not a string"
    raise TypeError(
        f"The result {name!r} cannot be stored: {reason}. Return a number, or a dict of numbers, "
        "strings and NumPy arrays."
    )
