"""Nested cross-validation as one pool of tasks."""

import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import indexable
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

import gridrun
from gridrun.api.evaluator import (
    Evaluation,
    Evaluator,
    Proposal,
    Question,
    results_of,
    settle_failures,
)
from gridrun.api.functions import route
from gridrun.api.rounds import Rounds, Scope
from gridrun.api.search import Search
from gridrun.config import Cache, ProgressMode
from gridrun.engine.session import Ticket
from gridrun.fitting.folds import Fold
from gridrun.results.run import Run

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class NestedResult:
    """The outcome of `nested_cv`, with one entry for each outer fold.

    Attributes
    ----------
    scores
        The winner's score on the outer test rows.
    best_params
        The winner.
    inner_scores
        The winner's mean score on the inner folds, which is optimistic.
    run
        Its `tasks()` are all inner and outer tasks. Its table, plot and predictions are the outer
        folds', with the whole search as the one candidate.
    """

    scores: NDArray[np.float64]
    best_params: list[dict[str, Any]]
    inner_scores: NDArray[np.float64]
    run: Run = field(repr=False)

    def table(self) -> "pd.DataFrame":
        """A row for each outer fold: the winner's parameters, `inner_score` and `score`."""
        import pandas as pd

        folds = pd.RangeIndex(len(self.scores), name="fold")
        table = pd.DataFrame(self.best_params, folds, dtype=object)  # or None would become NaN
        return table.assign(inner_score=self.inner_scores, score=self.scores)


def nested_cv(
    search: Any,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
    keep_predictions: bool | None = None,
) -> NestedResult:
    """Estimate how well a search's winner does on rows that the search never saw.

    The scores are those of `cross_val_score(search, X, y, cv=cv)`, but all inner tasks of all outer
    folds share one pool of workers. `n_jobs` and the options default to the search's own, but no
    `time_budget` applies.

    Parameters
    ----------
    search
        An unfitted search, of gridrun or of scikit-learn. Its `cv` makes the inner folds.
    cv
        The outer folds.
    groups
        Given to both the outer and the inner splitter.
    scoring
        One metric for the outer folds; by default the one that the search chooses by.
    params
        Fit parameters, for the inner fits and the outer refits.
    """
    search = _own_search(search, n_jobs)
    X, y, groups = indexable(X, y, groups)
    outer = check_cv(cv, y, classifier=is_classifier(search))
    evaluation, scope, outer_params, question = _levels(search, outer, scoring, X, y, params or {})
    if groups is not None:
        scope.split_params["groups"] = outer_params["groups"] = groups
    given = {"cache": cache, "share": share, "timeout": timeout, "progress": progress}
    evaluation = replace(
        evaluation,
        kind="nested_cv",
        proposer=[evaluation.proposer, outer, outer_params],
        options=replace(
            search._options(**given, keep_predictions=keep_predictions), time_budget=None
        ),
    )
    with Evaluator(evaluation) as evaluator, warnings.catch_warnings():
        if any("Group" in type(each).__name__ for each in (outer, search.cv)):
            warnings.filterwarnings("ignore", "The groups parameter is ignored")  # by the other
        folds = evaluator.folds(lambda: outer.split(X, y, **outer_params))
        if not folds.value:
            raise ValueError("`cv` gave no outer folds. Was its iterator empty, or used up?")
        if scoring is not None:
            evaluator.name_metrics(question, "outer_")
        started = [
            _start(clone(search), evaluator, _inner_scope(search, scope, fold, number))
            for number, fold in enumerate(folds.value)
        ]
        searches = [_finish(*each) for each in started]
        winners = [each.best_params_ for each, _ in searches]
        numbers = list(range(len(winners)))
        proposal = Proposal(
            winners,
            folds,
            pairs=list(zip(numbers, numbers, strict=True)),
            labels={"outer_fold": numbers, "level": ["outer"] * len(numbers)},
            question=question,
        )
        tasks = results_of(evaluator.evaluate(proposal))
        settle_failures(tasks, search.error_score)
    scores = np.array([search._guide(task) for task in tasks])
    return NestedResult(scores, winners, np.array([score for _, score in searches]), evaluator.run)


def _own_search(search: Any, n_jobs: int | None) -> Any:
    name = type(search).__name__
    is_sklearns = isinstance(search, BaseSearchCV) and type(search).__module__.startswith(
        "sklearn."
    )
    if is_sklearns:
        search = getattr(gridrun, name)(**search.get_params(deep=False))
    if not isinstance(search, Search):
        raise TypeError(
            f"nested_cv needs a search, such as GridSearchCV, but got a {name}. To score one "
            "estimator, use cross_val_score."
        )
    search = clone(search)
    vars(search).pop("_skl_callbacks", None)
    search.n_jobs = search.n_jobs if n_jobs is None else n_jobs
    search._validate_params()
    search._guiding_metric()
    return search


def _levels(
    search: Any, outer: Any, scoring: Any, X: Any, y: Any, params: dict[str, Any]
) -> tuple[Evaluation, Scope, dict[str, Any], Question]:
    """The inner search's arguments, then the outer splitter's metadata and the outer question."""
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError("nested_cv takes one metric as `scoring`: a name or a scorer.")
    scorer = None if scoring is None else check_scoring(search.estimator, scoring)
    if get_config()["enable_metadata_routing"]:
        consumers = {"splitter": (outer, "split"), "estimator": (search, "fit")}
        routed = route("nested_cv", params, consumers | {"scorer": (scorer, "score")})
        split_params, params, score_params = routed
        evaluation, scope = search._prepare(X, y, params)
        score_params = score_params if scorer else evaluation.question.score_params
    else:  # as in `cross_val_score`, the outer scores are not weighted
        evaluation, scope = search._prepare(X, y, params)
        split_params, score_params = dict(scope.split_params), {}
    inner = evaluation.question
    question = Question(scorer or inner.scorer, score_params, inner.error_score)
    return evaluation, scope, split_params, question


def _inner_scope(search: Any, scope: Scope, fold: Fold, number: int) -> Scope:
    rows = fold.train.array()
    X, y = _safe_split(search, scope.X, scope.y, rows)
    split_params = _check_method_params(scope.X, scope.split_params, rows)
    return Scope(X, y, split_params, rows, {"outer_fold": number, "level": "inner"})


def _start(search: Any, evaluator: Evaluator, scope: Scope) -> tuple[Rounds, list[Ticket]]:
    """Submit the inner tasks. A search in rounds cannot know them yet, so it runs at once."""
    rounds, tickets = search._rounds(evaluator, scope), []
    if search._has_rounds:
        search._search(rounds, search._root_context())
    else:
        search._propose(
            lambda *args, **kwargs: tickets.append(rounds.start(*args, **kwargs)),
            search._root_context(),
        )
    scope.X = scope.y = None  # the folds are made, and these copies may be large
    return rounds, tickets


def _finish(rounds: Rounds, tickets: list[Ticket]) -> tuple[Any, float]:
    for ticket in tickets:
        rounds.collect(ticket)
        rounds.reduce()
    search = rounds.search
    search._guide(rounds.tasks[0])  # only now is it known whether a scorer gives several metrics
    search._choose(rounds)
    metric = search._lead() if search.multimetric_ else "score"
    return search, rounds.results[f"mean_test_{metric}"][search.best_index_]
