"""The one evaluator that every search and function hands its candidates and folds to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from types import TracebackType
from typing import Any, Self

from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from xxhash import xxh3_128_hexdigest

from gridrun.api.calls import Keys, Wording, joined, key_or_unique, new_header, open_session
from gridrun.api.verbose import print_task
from gridrun.config import Options
from gridrun.engine.batch import refuse_if_too_large
from gridrun.engine.session import Ticket
from gridrun.engine.watch import Exposure
from gridrun.fitting.batch import ModelBatch
from gridrun.fitting.candidates import Blueprint, Candidate, has_callbacks, is_foreign
from gridrun.fitting.data import Data
from gridrun.fitting.folds import Fold, as_folds
from gridrun.fitting.plain import Callbacks, PlainWork, Request
from gridrun.fitting.scoring import Scoring
from gridrun.fitting.templates import Templates
from gridrun.keys import Fingerprint
from gridrun.results.run import Run
from gridrun.sharing.arrange import Arranger
from gridrun.store.ledger import Listing
from gridrun.store.records import Record
from gridrun.workers.parcels import Parcel

_ONLY_FOR_DISPLAY = ("display", "print_changed_only")


@dataclass(frozen=True)
class Question:
    """What to find out about each fitted candidate."""

    scorer: Any
    score_params: dict[str, Any] = field(default_factory=dict)
    error_score: Any = "raise"
    train_scores: bool = False
    method: str | None = None
    estimators: bool = False


@dataclass(frozen=True)
class Evaluation:
    kind: str  # the public name
    estimator: Any
    data: Data
    question: Question
    proposer: Any  # all else that decides the folds and candidates
    options: Options
    n_jobs: int | None
    verbose: int = 0
    lead: str | None = None
    dry: bool = False


@dataclass(frozen=True)
class Proposal:
    """Each of `params` on each of the folds, unless `pairs` names the tasks."""

    params: Sequence[dict[str, Any] | None]
    folds: Parcel[list[Fold]]
    pairs: Sequence[tuple[int, int]] | None = None
    rows: Sequence[int] | None = None  # in the run's table; new ones by default
    splits: Sequence[int] | None = None
    labels: dict[str, list[Any]] = field(default_factory=dict)
    question: Question | None = None
    callbacks: Callbacks | None = None
    one_by_one: bool = False


@dataclass(frozen=True)
class _Asked:
    request: Request
    context: Fingerprint | None  # what every key covers besides the candidate and the fold
    scorers: Fingerprint | None


class Evaluator:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, data = evaluation, evaluation.data
        self.templates = Templates(evaluation.estimator)
        self._keys = keys = Keys(evaluation.options)
        self._wording = Wording()
        self._data = Parcel(data)
        self._candidates: dict[int, Candidate] = {}
        self.rows = 0
        self._config = get_config()
        config = {k: value for k, value in self._config.items() if k not in _ONLY_FOR_DISPLAY}
        self._data_key = joined(
            keys.of_data([data.X, data.y]), keys.of_data(dict(sorted(data.fit_params.items())))
        )
        frames = config["transform_output"]  # a library that no estimator may name
        self._settings_key = keys.of_surroundings(
            config, frames != "default" and import_module(frames)
        )
        self._asked = asked = self._ask(evaluation.question)
        base = self.templates.base
        header = new_header(evaluation.kind, subject_of(base))
        header.metrics, header.lead = asked.request.scoring.keys, evaluation.lead
        kinds = {"classifier": is_classifier, "regressor": is_regressor}
        header.estimator_type = next((kind for kind, test in kinds.items() if test(base)), None)
        parts = {"data": self._data_key, "settings": self._settings_key, "scoring": asked.scorers}
        header.parts = {f"the {name}": part.digest for name, part in parts.items() if part}
        identity = asked.context and joined(
            asked.context, asked.scorers, keys.quietly([evaluation.kind, base, evaluation.proposer])
        )
        self.session = open_session(
            header, identity, keys, evaluation.options, evaluation.n_jobs, evaluation.dry
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.session.__exit__(kind, error, traceback)

    @property
    def run(self) -> Run:
        return Run(self.session.ledger)

    def name_metrics(self, question: Question, prefix: str) -> None:
        """Let the run show the metrics of a later question. It must precede the first batch."""
        header, keys = self.session.ledger.header, self._ask(question).request.scoring.keys
        new = {prefix + n: key for n, key in keys.items() if key not in header.metrics.values()}
        header.metrics = header.metrics | new

    def folds(self, splits: Callable[[], Iterable[tuple[Any, Any]]]) -> Parcel[list[Fold]]:
        return Parcel(self.session.draw.propose(lambda: as_folds(splits())))

    def evaluate(self, proposal: Proposal) -> Ticket:
        ticket = self.submit(proposal)
        self.session.wait(ticket)
        return ticket

    def submit(self, proposal: Proposal) -> Ticket:
        return self.session.submit(self.batch(proposal))

    def batch(self, proposal: Proposal) -> ModelBatch:
        asked = self._ask(proposal.question) if proposal.question else self._asked
        rows = proposal.rows or range(self.rows, self.rows + len(proposal.params))
        self.rows = max(self.rows, max(rows, default=-1) + 1)
        candidates = [self._candidate(*each) for each in zip(rows, proposal.params, strict=True)]
        full = [joined(asked.context, each.blueprint.fingerprint) for each in candidates]
        listing = self._listing(proposal, list(rows), [key_or_unique(each) for each in full])
        watched = proposal.callbacks is not None or has_callbacks(self.templates.base)
        if not watched:  # callbacks hold queues and such, and their fits are never replayed
            self._keys.report(self.session)
        exposures = [self._exposure(each.blueprint, asked) for each in candidates]
        tasks = listing.task_candidates, listing.task_folds
        work = PlainWork(
            self._data,
            proposal.folds,
            candidates,
            exposures,
            *tasks,
            asked.request,
            proposal.callbacks,
        )
        must_run = watched or asked.request.estimators
        objection = "real fits are needed" if must_run else None
        objection = objection if self.evaluation.options.share else "share=False"
        return ModelBatch(
            listing,
            work,
            unkeyed={n for n, each in enumerate(full) if not (each and asked.scorers)},
            must_run=must_run,
            arranger=Arranger(self._keys.quietly, objection, proposal.one_by_one),
            on_result=print_task(self.evaluation.verbose),
        )

    def _ask(self, question: Question) -> _Asked:
        keys = self._keys
        scoring = Scoring(question.scorer, question.error_score, keys.of)
        request = Request(
            scoring,
            question.score_params,
            self._config,
            question.train_scores,
            question.method,
            bool(self.evaluation.options.keep_predictions),
            question.estimators,
        )
        score_params = keys.of_data(dict(sorted(question.score_params.items())))
        context = joined(self._data_key, score_params, self._settings_key)
        return _Asked(request, context, joined(*scoring.fingerprints))

    def _candidate(self, row: int, params: dict[str, Any] | None) -> Candidate:
        if row not in self._candidates:
            template = self.templates.configure(params)
            blueprint = Blueprint(template, self._keys.of(template))
            self._candidates[row] = Candidate(self.templates.base, params, blueprint)
        return self._candidates[row]

    @staticmethod
    def _exposure(blueprint: Blueprint, asked: _Asked) -> Exposure:
        sources = blueprint.fingerprint, asked.context, asked.scorers
        paths = frozenset[str]().union(*(each.paths for each in sources if each))
        return Exposure(
            paths, blueprint.foreign or is_foreign(asked.scorers), blueprint.common_state
        )

    def _listing(self, proposal: Proposal, rows: list[int], keys: list[str]) -> Listing:
        folds = proposal.folds.value
        if proposal.pairs is None:
            refuse_if_too_large(len(rows) * len(folds), "Use fewer candidates or folds.")
            task_candidates = [candidate for candidate in range(len(rows)) for _ in folds]
            task_folds = list(range(len(folds))) * len(rows)
        else:
            task_candidates = [candidate for candidate, _ in proposal.pairs]
            task_folds = [fold for _, fold in proposal.pairs]
        fold_keys = [fold.key for fold in folds]
        digest = xxh3_128_hexdigest("".join(fold_keys).encode())
        self.session.ledger.header.parts.setdefault("the folds", digest)
        return Listing(
            params=[self._wording.params(params) for params in proposal.params],
            rows=rows,
            labels=proposal.labels,
            candidate_keys=keys,
            splits=list(proposal.splits or range(len(folds))),
            sizes=[[fold.train.size, fold.test.size] for fold in folds],
            fold_keys=fold_keys,
            task_candidates=task_candidates,
            task_folds=task_folds,
            reused=[],
        )


def results_of(ticket: Ticket) -> list[dict[str, Any]]:
    """Each task's result in the form that scikit-learn's reducers take; NaN if it has not run."""
    assert isinstance(ticket.batch, ModelBatch)
    work, listing = ticket.batch.work, ticket.batch.listing
    scoring = work.request.scoring

    def result(record: Record | None, fold: int) -> dict[str, Any]:
        failure = record and record.failure
        found = {
            "fit_error": failure.details if failure and failure.stage != "score" else None,
            "test_scores": scoring.shape(record.test if record else None),
            "n_test_samples": listing.sizes[fold][1],
            "fit_time": record.fit_time if record else float("nan"),
            "score_time": record.score_time if record else float("nan"),
        }
        if work.request.train_scores:
            found["train_scores"] = scoring.shape(record.train or {} if record else None)
        return found

    blank = cache(partial(result, None))  # a time budget may leave a great many
    tasks = zip(ticket.records, listing.task_folds, strict=True)
    return [result(record, fold) if record else blank(fold) for record, fold in tasks]


def settle_failures(results: list[dict[str, Any]], error_score: Any) -> None:
    """Warn of failed fits, or raise if all failed, and give their scores the others' shape."""
    _warn_or_raise_about_fit_failures(results, error_score)
    _insert_error_scores(results, error_score)


def subject_of(estimator: Any) -> str:
    """Its class, with those of its steps or of the estimator that it wraps."""
    if not hasattr(estimator, "get_params"):
        return str(estimator) if isinstance(estimator, str | None) else type(estimator).__name__
    steps, wrapped = getattr(estimator, "steps", None), getattr(estimator, "estimator", None)
    parts = []
    if isinstance(steps, list) and all(isinstance(step, tuple) and step for step in steps):
        parts = [step[-1] for step in steps]
    elif wrapped is not None and "estimator" in estimator.get_params(deep=False):
        parts = [wrapped]  # a forest has an `estimator` too, but not as a parameter
    name = type(estimator).__name__
    return f"{name}({', '.join(map(subject_of, parts))})" if parts else name
