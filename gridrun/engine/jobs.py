"""What a worker is sent, and how it runs a slice of the plan."""

import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from gridrun.engine.backlog import SLICE_SECONDS
from gridrun.engine.watch import Exposure, Surroundings, Watch
from gridrun.keys import Fingerprinter, Manifest
from gridrun.store.records import Failure, Record
from gridrun.workers.parcels import Parcel
from gridrun.workers.replies import Portable


class Outcome(NamedTuple):
    record: Record
    product: Any = None  # what the caller asked for besides the record, such as the fitted model
    error: Portable | None = None  # raised in the caller, which ends the run
    mismatches: Sequence[str] = ()  # code or libraries of the worker that are not the caller's


class Attempt(NamedTuple):
    task: int
    watch: Watch
    scratch: dict[str, Any]  # the worker's own, kept between tasks
    alone: bool  # it must share nothing


class Work(Protocol):
    """How to run the tasks of one batch. It is pickled once for all workers."""

    def exposure(self, task: int) -> Exposure: ...

    def run(self, attempt: Attempt) -> Outcome: ...


class CodeCheck:
    """Empty where it was made. Unpickled, it is the list of what differs in that process."""

    def __init__(self, fingerprinter: Fingerprinter) -> None:
        self._fingerprinter = fingerprinter

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __reduce__(self) -> tuple[Any, ...]:
        return Manifest.differences, (self._fingerprinter.manifest(),)


class Assignment(NamedTuple):
    work: Work
    surroundings: Surroundings
    check: CodeCheck  # last, as it looks at what unpickling the rest has loaded


@dataclass
class Slice:
    """Units of a plan, as (task, seed) pairs. It stops early if they prove longer than thought."""

    parcels: Sequence[Parcel[Any]]  # the last is the assignment
    units: list[list[tuple[int, int]]]
    alone: bool

    def run(self, scratch: dict[str, Any]) -> Iterator[Outcome]:
        work, surroundings, check = self.parcels[-1].value
        mismatches = tuple(check)
        deadline = time.perf_counter() + 2 * SLICE_SECONDS
        for unit in self.units:
            for task, seed in unit:
                started = time.perf_counter()
                watch = Watch(surroundings, work.exposure(task), seed)
                try:
                    outcome = watch.run(
                        partial(work.run, Attempt(task, watch, scratch, self.alone))
                    )
                except Exception as error:
                    outcome = Outcome(Record(failure=describe(error, "fit")), error=Portable(error))
                watch.fill(outcome.record)
                outcome.record.spent = round(time.perf_counter() - started, 7)
                yield outcome._replace(mismatches=mismatches) if mismatches else outcome
            if time.perf_counter() > deadline:
                return


def raise_for(record: Record) -> None:
    """Raise a crash or a time-out, which have no exception of their own."""
    if failure := record.failure:
        raise (TimeoutError if failure.stage == "timeout" else RuntimeError)(failure.summary)


def describe(error: BaseException, stage: str) -> Failure:
    summary = f"{type(error).__name__}: {error}"
    return Failure(stage, summary, "".join(traceback.format_exception(error)))
