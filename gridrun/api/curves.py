"""Scores along one parameter, or along the number of training rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection._validation import _incremental_fit_estimator, _translate_train_sizes
from sklearn.utils import check_random_state

from gridrun.api.evaluator import Proposal, results_of, settle_failures
from gridrun.api.functions import Arguments, check_arguments, like_sklearn
from gridrun.api.sequences import run_sequences
from gridrun.config import Cache, ProgressMode

_USUAL_SIZES = np.linspace(0.1, 1.0, 5)


@like_sklearn
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = np.nan,
    params: dict[str, Any] | None = None,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
    keep_predictions: bool | None = None,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """scikit-learn's `validation_curve`, cached and resumable, with the options of `set_config`."""
    scorer = check_scoring(estimator, scoring=scoring)
    arguments = check_arguments("validation_curve", locals(), scorer)
    candidates = [{param_name: value} for value in param_range]
    with arguments.evaluator(candidates, error_score=error_score, train_scores=True) as evaluator:
        proposal = Proposal(candidates, evaluator.folds(arguments.splits))
        tasks = results_of(evaluator.evaluate(proposal))
    train, test = _columns(tasks, ("train_scores", "test_scores"), (len(candidates), -1))
    return train, test


@like_sklearn
def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = _USUAL_SIZES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: float | str = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
    keep_predictions: bool | None = None,
) -> tuple[NDArray[Any], ...]:
    """scikit-learn's `learning_curve`, cached and resumable, with the options of `set_config`."""
    if exploit_incremental_learning and not hasattr(estimator, "partial_fit"):
        raise ValueError(
            "An estimator must support the partial_fit interface to exploit incremental learning"
        )
    scorer = check_scoring(estimator, scoring=scoring)
    method = "partial_fit" if exploit_incremental_learning else "fit"
    arguments = check_arguments("learning_curve", locals(), scorer, method)
    curve = _Curve(arguments, train_sizes, shuffle, random_state)
    columns = (curve.grow if exploit_incremental_learning else curve.refit)(error_score)
    return (curve.sizes, *columns[: 4 if return_times else 2])


class _Curve:
    """Both ways to draw it give training scores, test scores, fit times and score times."""

    def __init__(self, arguments: Arguments, sizes: Any, shuffle: bool, random_state: Any) -> None:
        self._arguments = arguments
        self._proposer = sizes, shuffle, random_state
        self.sizes = sizes

    def refit(self, error_score: float | str) -> list[NDArray[Any]]:
        with self._arguments.evaluator(
            *self._proposer, error_score=error_score, train_scores=True
        ) as evaluator:
            folds = evaluator.folds(
                lambda: (
                    (train[:size], test) for train, test in self._splits() for size in self.sizes
                )
            )
            sizes, count = len(self.sizes), len(folds.value)
            proposal = Proposal(
                [None] * sizes,
                folds,
                pairs=[(size, fold) for size in range(sizes) for fold in range(size, count, sizes)],
                splits=[fold // sizes for fold in range(count)],
                labels={"train_size": self.sizes.tolist()},
            )
            tasks = results_of(evaluator.evaluate(proposal))
            settle_failures(tasks, error_score)
        return _columns(
            tasks, ("train_scores", "test_scores", "fit_time", "score_time"), (sizes, -1)
        )

    def grow(self, error_score: float | str) -> list[NDArray[Any]]:
        arguments = self._arguments
        classes = np.unique(arguments.y) if is_classifier(arguments.estimator) else None
        fixed = {"classes": classes, "return_times": True, "error_score": error_score}

        def sequences() -> list[dict[str, Any]]:
            splits = self._splits()
            return [dict(train=train, test=test, train_sizes=self.sizes) for train, test in splits]  # noqa: C408

        fixed |= {"y": arguments.y}
        curves = run_sequences(
            arguments, _incremental_fit_estimator, fixed, sequences, self._proposer
        )
        return list(np.transpose(curves))

    def _splits(self) -> list[tuple[Any, Any]]:
        sizes, shuffle, random_state = self._proposer
        splits = list(self._arguments.splits())
        self.sizes = _translate_train_sizes(sizes, len(splits[0][0]))
        if self._arguments.verbose > 0:
            print(f"[learning_curve] Training set sizes: {self.sizes}")
        if not shuffle:
            return splits
        generator = check_random_state(random_state)
        return [(generator.permutation(train), test) for train, test in splits]


def _columns(tasks: list[dict[str, Any]], names: Any, shape: Any) -> list[NDArray[Any]]:
    return [np.reshape([task[name] for task in tasks], shape) for name in names]
