"""Scoring from predictions: each is made once for all metrics, and equal ones scored once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import get_tags
from xxhash import xxh3_128_digest

from gridrun.engine.watch import Shared, Watch
from gridrun.fitting.candidates import Blueprint, is_foreign
from gridrun.fitting.data import Cut, Side
from gridrun.fitting.scoring import Scoring, is_own_score
from gridrun.fitting.templates import class_name
from gridrun.responses import RESPONSE_METHODS, Responder
from gridrun.sharing.metrics import QuickMetrics
from gridrun.sharing.rule import StandDown


def own_score(cls: type) -> Any:
    """The mixin's `score`, where that is all that the class's own comes to."""
    if class_name(cls) == "sklearn.KNeighborsClassifier":  # overridden only for its docstring
        return ClassifierMixin.score
    method = getattr(cls, "score", None)
    return method if method in (ClassifierMixin.score, RegressorMixin.score) else None


def scores_predictions_only(blueprint: Blueprint) -> bool:
    return own_score(type(blueprint.template)) is not None


def needed_methods(scoring: Scoring, estimator: Any) -> list[str] | None:
    """The methods that the scorers will call, or None if they need the estimator itself."""
    methods = []
    for scorer in scoring.scorers.values():
        if is_own_score(scorer) and not own_score(type(estimator)):
            return None
        choices = "predict" if is_own_score(scorer) else scorer._response_method
        choices = [choices] if isinstance(choices, str) else choices
        method = next((name for name in choices if hasattr(estimator, name)), None)
        if method is None:
            raise StandDown  # so that the error names the real estimator
        if method not in RESPONSE_METHODS:
            return None
        methods.append(method)
    return list(dict.fromkeys(methods))


class FoldScores:
    """The scores of one side of one fold."""

    def __init__(self, scoring: Scoring, cut: Cut, side: Side) -> None:
        self._scoring = scoring
        self._cut = cut
        self._side = side
        self._pure = not any(map(is_foreign, scoring.fingerprints))
        self._known: dict[Any, Shared[dict[str, Any]]] = {}
        self._quick = None if cut.score_params(side) else QuickMetrics(scoring, cut.y(side))

    def score(self, estimator: Any, responses: dict[str, Any], watch: Watch) -> dict[str, Any]:
        if self._quick and list(responses) == ["predict"]:
            scores = self._quick.scores(own_score(type(estimator)), responses["predict"])
            if scores is not None and self._takes_predictions_as_they_are(estimator):
                return scores
        classes = getattr(estimator, "classes_", None)
        real = partial(self._score, estimator, responses, classes)
        arrays = [*responses.values(), *([] if classes is None else [classes])]
        if not self._pure or not all(type(array) is np.ndarray for array in arrays):
            return real()
        kind = (type(estimator), *responses, *((a.dtype, a.shape, a.strides) for a in arrays))
        kind += (None if classes is None else _digest(classes),)
        key = (kind, *map(_digest, responses.values()))
        if key in self._known:
            return dict(watch.reuse(self._known[key]))
        known = self._known[key] = watch.share(real)
        return dict(known.value)

    def _takes_predictions_as_they_are(self, estimator: Any) -> bool:
        """A named scorer first looks at a classifier's `classes_`, which a user's may lack."""
        if all(map(is_own_score, self._scoring.scorers.values())):
            return True
        return type(getattr(estimator, "classes_", None)) is np.ndarray or is_regressor(estimator)

    def _score(self, estimator: Any, responses: dict[str, Any], classes: Any) -> dict[str, Any]:
        respond: Callable[[str], Any] = responses.__getitem__
        stand_in: Any = Responder(respond, responses, get_tags(estimator), classes)
        if mixin_score := own_score(type(estimator)):
            stand_in.score = partial(mixin_score, stand_in)
        y, params = self._cut.y(self._side), self._cut.score_params(self._side)
        return self._scoring.score(stand_in, None, y, params)


def _digest(array: Any) -> bytes:
    data = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return xxh3_128_digest(data)
