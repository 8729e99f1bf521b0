"""The commonest metrics without their input checks, which take nearly all of their time.

Each is used only on input that those checks are bound to pass, and after a probe.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin

from gridrun.fitting.scoring import Scoring, is_own_score
from gridrun.sharing.probe import probe

Formula = Callable[[Any, Any], float]

_FEWEST_ROWS_TO_DOUBT = 21  # from here on, many classes bring a warning


def _accuracy(y: Any, predicted: Any) -> float:
    return int(np.count_nonzero(y == predicted)) / len(y)


def _squared_error(y: Any, predicted: Any) -> float:
    return float(np.square(y - predicted).sum() / len(y))


def _r2(y: Any, predicted: Any) -> float:
    spread = np.square(y - y.mean()).sum()
    return float(1 - np.square(y - predicted).sum() / spread) if spread else math.nan


_FORMULAS: dict[Any, Formula] = {
    metrics.accuracy_score: _accuracy,
    metrics.r2_score: _r2,
    metrics.mean_squared_error: _squared_error,
    metrics.root_mean_squared_error: lambda y, predicted: math.sqrt(_squared_error(y, predicted)),
    metrics.mean_absolute_error: lambda y, predicted: float(np.abs(predicted - y).sum() / len(y)),
}
_OWN_METRICS = {
    ClassifierMixin.score: metrics.accuracy_score,
    RegressorMixin.score: metrics.r2_score,
}


@probe
def _agrees(metric: Any) -> bool:
    generator = np.random.default_rng(0)
    counts = metric is metrics.accuracy_score  # so the order of its sum cannot matter
    for rows in (150,) if counts else (7, 150, 9001):
        pair = generator.normal(3, 2, (2, rows))
        y, predicted = (pair > 3).astype(int) if counts else pair
        if _FORMULAS[metric](y, predicted) != metric(y, predicted):
            return False
    return True


class QuickMetrics:
    """For one side of one fold."""

    def __init__(self, scoring: Scoring, y: Any) -> None:
        self._scoring = scoring
        try:
            self._y = np.asarray(y) if getattr(y, "ndim", 1) == 1 else np.empty(0)
        except ValueError:  # sequences of several lengths
            self._y = np.empty(0)
        self._checked: dict[bool, Any] = {}

    def scores(self, own_score: Any, predicted: Any) -> dict[str, float] | None:
        """Every scorer's score, or None if any needs the real metric."""
        if (
            self._y.ndim != 1
            or type(predicted) is not np.ndarray
            or predicted.shape != self._y.shape
        ):
            return None
        scores = {}
        for name, scorer in self._scoring.scorers.items():
            if is_own_score(scorer):
                metric, sign = _OWN_METRICS.get(own_score), 1
            else:
                is_plain = not scorer._kwargs and scorer._response_method == "predict"
                metric, sign = is_plain and scorer._score_func, scorer._sign
            if not any(metric is each for each in _FORMULAS):
                return None
            y = self._targets(metric is metrics.accuracy_score, predicted)
            if y is None or not _agrees(metric):
                return None
            with np.errstate(all="ignore"):
                score = scores[self._scoring.keys[name]] = sign * _FORMULAS[metric](y, predicted)
            if not math.isfinite(score):  # the real metric has an error, a warning or a rule
                return None
        return scores

    def _targets(self, are_classes: bool, predicted: Any) -> Any:
        y = self._y
        if are_classes not in self._checked:
            numbers = y.astype(np.float64) if y.dtype.kind in "iuf" and len(y) > 1 else None
            self._checked[are_classes] = _label_type(y) if are_classes else numbers
        checked = self._checked[are_classes]
        if are_classes:
            return y if checked and checked is _label_type(predicted) else None
        return checked if predicted.dtype == np.float64 else None


def _label_type(labels: Any) -> type | None:
    """The one type of the labels, if they are beyond doubt classes."""
    if labels.dtype.kind not in "biufUO":
        return None
    try:
        distinct = set(
            (labels if labels.dtype.hasobject or len(labels) < 200 else np.unique(labels)).tolist()
        )
    except TypeError:  # rows of several labels
        return None
    kinds = set(map(type, distinct))
    if len(kinds) != 1 or (
        len(labels) >= _FEWEST_ROWS_TO_DOUBT and 2 * len(distinct) > len(labels)
    ):
        return None
    kind = kinds.pop()
    if kind is float and not all(label.is_integer() and abs(label) < 2**31 for label in distinct):
        return None
    return kind if kind is str or not labels.dtype.hasobject else None
