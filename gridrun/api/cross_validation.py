"""Scores of one estimator on each fold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import check_scoring
from sklearn.model_selection._validation import _aggregate_score_dicts, _normalize_score_results

from gridrun.api.evaluator import Proposal, results_of, settle_failures
from gridrun.api.functions import Arguments, check_arguments, like_sklearn
from gridrun.config import Cache, ProgressMode
from gridrun.fitting.templates import build_as_sklearn_does


@like_sklearn
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
    keep_predictions: bool | None = None,
) -> dict[str, Any]:
    """scikit-learn's `cross_validate`, cached and resumable, with the options of `set_config`.

    With `return_estimator=True` it always fits, since models are not stored.
    """
    scorer = check_scoring(estimator, scoring=scoring, raise_exc=error_score == "raise")
    arguments = check_arguments("cross_validate", locals(), scorer)
    return _validate(arguments, error_score, return_train_score, return_estimator, return_indices)


@like_sklearn
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    error_score: float | str = np.nan,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
    keep_predictions: bool | None = None,
) -> NDArray[Any]:
    """scikit-learn's `cross_val_score`, cached and resumable, with the options of `set_config`."""
    named = {"score": check_scoring(estimator, scoring=scoring)}
    scorer = check_scoring(estimator, scoring=named, raise_exc=error_score == "raise")
    arguments = check_arguments("cross_val_score", locals(), scorer)
    return np.asarray(_validate(arguments, error_score)["test_score"])


def _validate(
    arguments: Arguments,
    error_score: float | str,
    train_scores: bool = False,
    estimators: bool = False,
    indices: bool = False,
) -> dict[str, Any]:
    kept: list[tuple[Any, Any]] = []

    def keep_splits() -> list[tuple[Any, Any]]:
        kept.extend(arguments.splits())
        return kept

    with arguments.evaluator(
        error_score=error_score, train_scores=train_scores, estimators=estimators
    ) as evaluator:
        folds = evaluator.folds(keep_splits if indices else arguments.splits)
        if not folds.value:
            raise ValueError("`cv` gave no folds. If it is a generator, it may be used up.")
        ticket = evaluator.evaluate(Proposal([None], folds))
        tasks = results_of(ticket)
        settle_failures(tasks, error_score)
    columns = _aggregate_score_dicts(tasks)
    results = {name: columns[name] for name in ("fit_time", "score_time")}
    if estimators:
        fitted = ticket.batch.estimators  # type: ignore[attr-defined]
        results["estimator"] = [  # a fit that crashed has left none
            fitted[task] if task in fitted else build_as_sklearn_does(arguments.estimator, None)
            for task in range(len(tasks))
        ]
    if indices:
        results["indices"] = dict(zip(("train", "test"), zip(*kept, strict=True), strict=True))
    sides = ("test", "train") if train_scores else ("test",)
    scores = {side: _normalize_score_results(columns[f"{side}_scores"]) for side in sides}
    return results | {
        f"{side}_{name}": scores[side][name] for name in scores["test"] for side in sides
    }
