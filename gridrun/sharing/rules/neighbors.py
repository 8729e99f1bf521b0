"""Nearest neighbours: one query for the most neighbours serves every number, and both weights.

Which of several equally distant rows a query returns, and in what order, depends on how many it
was asked for. Where that could change a prediction, the query is made again.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from gridrun.sharing.probe import clock, probe, same_bits
from gridrun.sharing.rule import Fitted, Part, Rule, Step, settings, sklearn_classes

_METRICS = ("minkowski", "euclidean", "manhattan", "cityblock", "chebyshev", "cosine", "l1", "l2")
_MARGIN = 4  # further neighbours, to see where a run of equal distances ends
_SAMPLE = 24  # rows that show whether ties are everywhere


class Neighbors(Rule):
    name = "neighbors"
    shares = "one query between numbers of neighbours and weights"
    classes = sklearn_classes("KNeighborsClassifier KNeighborsRegressor")

    def objection(self, estimator: Any) -> str | None:
        if (
            estimator.metric not in _METRICS
            or estimator.metric_params
            or callable(estimator.weights)
        ):
            return "the metric or the weights are not among the usual ones"
        return None

    def family(self, estimator: Any) -> Any:
        return settings(estimator, "n_neighbors", "weights")

    def fit(self, step: Step) -> Fitted | None:
        k, weights = step.estimator.n_neighbors, step.estimator.weights
        if step.params or k is None or not _agrees():
            return None
        sizes = step.keep("sizes", lambda: _sizes(step))
        if k not in sizes or len(sizes) < 2:
            return None
        largest, seconds = step.keep("fit", lambda: _fit(step, max(sizes)))
        model = _variant(largest, n_neighbors=k, weights=weights)

        def respond(method: str, part: Part) -> Any:
            found = step.keep(part.side, lambda: _query_if_it_pays(largest, part.X, sizes))
            return _respond(model, method, part.X, found)

        return Fitted(model, respond, seconds=seconds)


@dataclass(frozen=True)
class Found:
    distances: Any
    indices: Any
    # For each place, whether it is in a run of equal distances whose order could matter.
    in_doubt: Any
    tied_with_next: Any

    def doubtful_rows(self, k: int, ordered: bool) -> Any:
        if ordered:
            return np.flatnonzero(self.in_doubt[:, :k].any(axis=1))
        return np.flatnonzero(self.in_doubt[:, k - 1] & self.tied_with_next[:, k - 1])


def _sizes(step: Step) -> list[int]:
    """Those below half of the rows, where `algorithm="auto"` chooses alike for all."""
    rows = step.X.shape[0] if hasattr(step.X, "shape") else len(step.X)
    limit = min(rows // 2, rows - _MARGIN)
    return [each.n_neighbors for each in step.kin if (each.n_neighbors or limit) < limit]


def _fit(step: Step, size: int) -> tuple[Any, float]:
    started = clock()
    return _variant(step.estimator, n_neighbors=size).fit(step.X, step.y), clock() - started


def _variant(model: Any, **changes: Any) -> Any:
    variant = copy.copy(model)
    vars(variant).update(changes)
    return variant


def _has_tree(model: Any) -> bool:
    return model._fit_method in ("kd_tree", "ball_tree")


def _query_if_it_pays(largest: Any, X: Any, sizes: list[int]) -> Found | None:
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if len(sizes) < 8 and rows > 4 * _SAMPLE:  # else one query too many is lost among the rest
        sample = _query(largest, _safe_indexing(X, np.arange(_SAMPLE)))
        doubts = [len(sample.doubtful_rows(k, ordered=True)) / _SAMPLE for k in sizes]
        repeated = sum(doubts) if _has_tree(largest) else np.count_nonzero(doubts)
        if repeated + 1.5 > len(sizes):
            return None
    return _query(largest, X)


def _query(model: Any, X: Any) -> Found:
    distances, indices = model.kneighbors(X, model.n_neighbors + _MARGIN)
    slack = 0.0
    if _has_tree(model):  # it prunes by rounded bounds, so it may take near ties either way
        span = np.ptp(model._fit_X.astype(float), axis=0).sum()
        slack = 1e-12 * (span + distances[:, -1:])
    with np.errstate(all="ignore"):
        gaps = np.diff(distances, axis=1, append=distances[:, -1:])
    tied = ~(gaps > slack)  # the last place counts as tied with those that were not asked for
    targets = model._y.reshape(len(model._y), -1)[indices]
    differs = np.ones_like(tied)
    differs[:, :-1] = (gaps[:, :-1] != 0) | (targets[:, 1:] != targets[:, :-1]).any(axis=2)
    starts = np.ones_like(tied)
    starts[:, 1:] = ~tied[:, :-1]
    runs = starts.cumsum().reshape(tied.shape)
    mixed = np.zeros(runs.size + 1, dtype=bool)
    mixed[runs[tied & differs]] = True
    return Found(distances, indices, mixed[runs], tied)


def _respond(model: Any, method: str, X: Any, found: Found | None) -> Any:
    k, counts_votes = model.n_neighbors, is_classifier(model) and model.weights != "distance"
    rows = found.doubtful_rows(k, ordered=not counts_votes) if found else ()
    # A tree answers each row by itself. Brute force depends on the rows that come with it.
    if found is None or (len(rows) and not _has_tree(model)):
        return getattr(model, method)(X)
    distances, indices = found.distances[:, :k].copy(), found.indices[:, :k].copy()
    if len(rows):
        distances[rows], indices[rows] = model.kneighbors(_safe_indexing(X, rows))

    def kneighbors(X: Any, return_distance: bool = True) -> Any:
        return (distances, indices) if return_distance else indices

    # With brute force, `predict` may find the neighbours without calling `kneighbors`.
    answered = _variant(model, kneighbors=kneighbors, _fit_method="kd_tree")
    if counts_votes and method == "predict" and not model.outputs_2d_:
        return model.classes_[answered.predict_proba(X).argmax(axis=1)]  # quicker than the mode
    return getattr(answered, method)(X)


@probe
def _agrees() -> bool:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.integers(3, size=40)
    trials = [
        (KNeighborsClassifier(algorithm="kd_tree"), X.round(), "predict"),
        (KNeighborsClassifier(algorithm="brute", p=1), X, "predict_proba"),
        (KNeighborsRegressor(algorithm="ball_tree", weights="distance"), X.round(1), "predict"),
    ]
    for largest, rows, method in trials:
        found = _query(largest.fit(rows[:40], y), rows[40:])
        model = _variant(largest, n_neighbors=4)
        if not same_bits(*(_respond(model, method, rows[40:], each) for each in (found, None))):
            return False
    return True
