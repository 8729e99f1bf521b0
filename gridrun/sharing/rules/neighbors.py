"""Nearest neighbours: one query for the most neighbours serves every number, and both weights."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import _num_samples

from gridrun.sharing.probe import clock, probe, same_bits
from gridrun.sharing.rule import Fitted, Part, Rule, Step, settings, sklearn_classes
from gridrun.sharing.ties import MARGIN, Found, has_tree

_METRICS = ("minkowski", "euclidean", "manhattan", "cityblock", "chebyshev", "cosine", "l1", "l2")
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
        if step.params or not _agrees():
            return None
        served = step.keep("served", lambda: _served(step))
        if _own(step.estimator) not in served or len(served) < 2:
            return None
        size = max(own["n_neighbors"] for own in served)
        largest, seconds = step.keep("fit", lambda: _fit(step, size))
        model = _variant(largest, **_own(step.estimator))
        if _needs_text_labels(model) and not _takes_text_labels():
            return Fitted(model, seconds=seconds)

        def respond(method: str, part: Part) -> Any:
            X = part.X
            found = step.keep(part.side, lambda: _query_if_it_pays(largest, method, X, served))
            return _respond(model, method, X, found)

        return Fitted(model, respond, seconds=seconds)


def _served(step: Step) -> list[dict[str, Any]]:
    """The kin that ask for under half of the rows, where `algorithm="auto"` chooses alike."""
    rows = _num_samples(step.X)
    limit = min(rows // 2, rows - MARGIN)
    return [_own(each) for each in step.kin if (each.n_neighbors or limit) < limit]


def _own(estimator: Any) -> dict[str, Any]:
    return {"n_neighbors": estimator.n_neighbors, "weights": estimator.weights}


def _fit(step: Step, size: int) -> tuple[Any, float]:
    started = clock()
    return _variant(step.estimator, n_neighbors=size).fit(step.X, step.y), clock() - started


def _variant(model: Any, **changes: Any) -> Any:
    variant = copy.copy(model)
    vars(variant).update(changes)
    return variant


def _query_if_it_pays(largest: Any, method: str, X: Any, served: list[Any]) -> Found | None:
    # Among many candidates, one query too many makes no difference.
    if len(served) < 20 and _num_samples(X) > 4 * _SAMPLE:
        sample = Found.by(largest, _safe_indexing(X, np.arange(_SAMPLE)))
        doubts = [len(sample.doubtful_rows(_variant(largest, **own), method)) for own in served]
        repeated = sum(doubts) / _SAMPLE if has_tree(largest) else np.count_nonzero(doubts)
        if repeated + 1.5 > len(served):
            return None
    return Found.by(largest, X)


def _respond(model: Any, method: str, X: Any, found: Found | None) -> Any:
    k, counts_votes = model.n_neighbors, is_classifier(model) and model.weights != "distance"
    rows = found.doubtful_rows(model, method) if found else ()
    # A tree answers each row by itself. Brute force depends on the rows that come with it.
    if found is None or (len(rows) and not has_tree(model)):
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


def _needs_text_labels(model: Any) -> bool:
    if not is_classifier(model) or model.outputs_2d_ or has_tree(model):
        return False
    is_own_path = model.weights == "uniform" and model.effective_metric_ != "euclidean"
    return is_own_path and model.classes_.dtype.kind not in "biuf"


@probe
def _takes_text_labels() -> bool:
    """Where scikit-learn's own path for brute force fails on them, as in 1.8, so must the task."""
    from sklearn.neighbors import KNeighborsClassifier

    model = KNeighborsClassifier(1, algorithm="brute", p=1).fit([[0.0], [1.0]], ["a", "b"])
    return bool(model.predict(np.ones((1, 1))) == ["b"])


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
        found = Found.by(largest.fit(rows[:40], y), rows[40:])
        model = _variant(largest, n_neighbors=4)
        if not same_bits(*(_respond(model, method, rows[40:], each) for each in (found, None))):
            return False
    return True
