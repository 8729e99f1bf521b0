"""One task, done as scikit-learn does it: fit a new estimator on a fold, and score it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn import config_context, get_config

from gridrun.engine.jobs import Attempt, Outcome, describe
from gridrun.engine.watch import Exposure, Watch
from gridrun.fitting.candidates import Blueprint, Candidate
from gridrun.fitting.data import Cut, Data, Side
from gridrun.fitting.folds import Fold
from gridrun.fitting.scoring import Scoring
from gridrun.fitting.seeds import pin, unpin
from gridrun.store.records import Failure, Record
from gridrun.workers.parcels import Parcel

KEPT_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class Request:
    """What is wanted of each fit."""

    scoring: Scoring
    score_params: dict[str, Any]
    config: dict[str, Any]  # scikit-learn's
    train_scores: bool = False
    method: str | None = None  # whose output for the test rows is the result
    keep_predictions: bool = False
    estimators: bool = False

    @property
    def reuses_rows(self) -> bool:
        """Whether the same rows go to the estimator more than once, so that its writes show."""
        return self.train_scores or len(self.scoring.scorers) > 1


class Callbacks(NamedTuple):
    search: Any
    contexts: Sequence[Any]  # of each task


class Answers(NamedTuple):
    """A fitted model, as the ways to question it about one side of its fold."""

    estimator: Any  # for its classes and the methods that it has
    score: Callable[[Side], dict[str, Any]]
    respond: Callable[[str, Literal["test"]], Any]


@dataclass
class PlainWork:
    data: Parcel[Data]
    folds: Parcel[list[Fold]]
    candidates: Sequence[Candidate]
    exposures: Sequence[Exposure]
    task_candidates: Sequence[int]
    task_folds: Sequence[int]
    request: Request
    callbacks: Callbacks | None

    def exposure(self, task: int) -> Exposure:
        return self.exposures[self.task_candidates[task]]

    def configured(self) -> AbstractContextManager[Any]:
        config = self.request.config
        return nullcontext() if get_config() == config else config_context(**config)

    def cut(self, task: int) -> Cut:
        blueprint = self.candidates[self.task_candidates[task]].blueprint
        fold = self.folds.value[self.task_folds[task]]
        pairwise = blueprint.template if blueprint.pairwise else None
        return Cut(self.data.value, self.request.score_params, fold, pairwise)

    def run(self, attempt: Attempt) -> Outcome:
        candidate = self.candidates[self.task_candidates[attempt.task]]
        with self.configured():
            estimator = candidate.build()
            started = time.perf_counter()
            cut = self.cut(attempt.task)
            X, y, params = cut.X("train"), cut.y("train"), cut.fit_params()
            with self._reported(attempt.task, X, y, params) as around_fit:
                try:
                    with (
                        around_fit(estimator),
                        pinned(
                            estimator, candidate.blueprint, attempt.watch, row_count(candidate, cut)
                        ),
                    ):
                        estimator.fit(*((X,) if y is None else (X, y)), **params)
                except Exception as error:
                    outcome = self.failed(error, time.perf_counter() - started)
                else:
                    answers = self.answers(estimator, cut, (X, y))
                    outcome = self.question(answers, cut, attempt, time.perf_counter() - started)
        return outcome._replace(product=estimator) if self.request.estimators else outcome

    def answers(self, estimator: Any, cut: Cut, train: tuple[Any, Any] | None = None) -> Answers:
        def score(side: Side) -> dict[str, Any]:
            X, y = train if train and side == "train" else (cut.X(side), cut.y(side))
            return self.request.scoring.score(estimator, X, y, cut.score_params(side))

        return Answers(estimator, score, lambda name, side: getattr(estimator, name)(cut.X(side)))

    def failed(self, error: Exception, seconds: float) -> Outcome:
        if self.request.scoring.raises:
            raise error
        return Outcome(Record(fit_time=seconds, failure=describe(error, "fit")))

    def question(self, answers: Answers, cut: Cut, attempt: Attempt, fit_time: float) -> Outcome:
        request, seen = self.request, attempt.watch.recorder.seen
        attempt.watch.stream.restart()
        from_fit, started = len(seen), time.perf_counter()
        record = Record(answers.score("test"), fit_time=round(fit_time, 7))
        record.score_time = round(time.perf_counter() - started, 7)
        if request.train_scores:
            record.train = answers.score("train")
        if request.method:
            record.predictions = _classes(answers.estimator)
            record.predictions[request.method] = answers.respond(request.method, "test")
        if request.keep_predictions:
            expected = len(seen)
            record.predictions = _kept(answers, cut) | (record.predictions or {})
            del seen[expected:]  # scikit-learn would not have made these calls
        record.warned_after_fit = len(seen) > from_fit
        wanted = len(set(request.scoring.keys.values()))
        if len(record.test) < wanted or (record.train is not None and len(record.train) < wanted):
            reports = [each.message for each in seen if each.message.startswith("Scoring failed")]
            details = reports[-1].partition("Details: \n")[2].rstrip() if reports else ""
            record.failure = Failure("score", _last_error_line(details), details)
        return Outcome(record)

    @contextmanager
    def _reported(self, task: int, X: Any, y: Any, params: dict[str, Any]) -> Iterator[Any]:
        """Tell the search's callbacks of the task. Yields what to enter around its fit."""
        if not self.callbacks:
            yield nullcontext
            return
        context, weights = self.callbacks.contexts[task], params.get("sample_weight")
        news = {"estimator": self.callbacks.search, "X": X, "y": y, "metadata": metadata(weights)}

        @contextmanager
        def around_fit(estimator: Any) -> Iterator[None]:
            with context.propagate_callback_context(estimator):
                context.call_on_fit_task_begin(**news)
                yield

        try:
            yield around_fit
        finally:
            context.call_on_fit_task_end(**news)


def metadata(sample_weight: Any) -> dict[str, Any] | None:
    return None if sample_weight is None else {"sample_weight": sample_weight}


def row_count(candidate: Candidate, cut: Cut) -> int | None:
    """The rows that each step is fitted on, if that is certain."""
    return None if candidate.blueprint.resamples else len(cut.rows["train"])


def pinned(estimator: Any, blueprint: Blueprint, watch: Watch, rows: int | None) -> Any:
    return _pinned(estimator, watch, rows) if blueprint.needs_pins else nullcontext()


@contextmanager
def _pinned(estimator: Any, watch: Watch, rows: int | None) -> Iterator[None]:
    parts = pin(estimator, watch.seed)
    try:
        yield
    finally:
        watch.stream.used |= unpin(parts, rows)


def _classes(estimator: Any) -> dict[str, Any]:
    return {"classes": getattr(estimator, "classes_", None)}


def _kept(answers: Answers, cut: Cut) -> dict[str, Any]:
    y = cut.y("test")
    kept = {"rows": cut.rows["test"], "y_true": _as_array(y), **_classes(answers.estimator)}
    for method in KEPT_METHODS:
        if hasattr(answers.estimator, method):
            with suppress(Exception):  # `rescore` says which is missing, should it be needed
                kept[method] = answers.respond(method, "test")
                if not isinstance(kept[method], list):
                    kept[method] = _as_array(kept[method])
    return kept


def _as_array(values: Any) -> Any:
    return values if values is None or hasattr(values, "tocsr") else np.asarray(values)


def _last_error_line(traceback: str) -> str:
    """The line that names the exception: the first unindented one after the last frame."""
    after_frames = traceback.rpartition('\n  File "')[2].splitlines()[1:]
    return next((line for line in after_frames if not line.startswith(" ")), "Scoring failed")
