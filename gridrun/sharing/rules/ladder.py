"""Ensembles that differ only in their size: fit the largest, and use its first members.

A booster's fit also serves other limits on its trees, if no tree reached either.
"""

import copy
import itertools
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from sklearn import config_context

from gridrun.fitting.templates import class_name
from gridrun.sharing.probe import clock
from gridrun.sharing.rule import Fitted, Part, Rule, StandDown, Step, sklearn_classes
from gridrun.sharing.rules import boosters
from gridrun.sharing.rules.boosters import GRADIENT, HISTOGRAMS, LIGHTGBM, XGBOOST, Extent

_AVERAGES = sklearn_classes(
    """RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor
    BaggingClassifier BaggingRegressor AdaBoostClassifier AdaBoostRegressor"""
)
# What scikit-learn's ensembles hold for each member, and predict from.
_PER_MEMBER = ("estimators_", "estimators_features_", "estimator_weights_", "_predictors")
_MOST_HELD = 3  # fits whose limits were not reached, besides the one in use
_MOST_STAGED = 2_000_000  # predicted values that are held for later sizes


def size_name(estimator: Any) -> str:
    return "max_iter" if class_name(type(estimator)) in HISTOGRAMS else "n_estimators"


def _size(estimator: Any) -> Any:
    return getattr(estimator, size_name(estimator))


@dataclass
class _Largest:
    number: int
    size: int
    limits: Extent
    model: Any = None
    seconds: float = 0.0
    extents: Iterable[Extent] = ()
    stages: dict[Hashable, dict[int, Any]] = field(default_factory=dict)  # responses, by size

    def serves(self, size: int, limits: Extent) -> bool:
        lower = {n: min(own, limits[n]) for n, own in self.limits.items() if own != limits[n]}
        if size > self.size or not lower:
            return size <= self.size
        return all(tree[name] < limit for tree in self._trees() for name, limit in lower.items())

    def may_serve_others(self) -> bool:
        first = next(self._trees(), None) if self.limits else None
        return first is not None and any(first[name] < own for name, own in self.limits.items())

    def _trees(self) -> Iterator[Extent]:
        self.extents, trees = itertools.tee(self.extents)  # each tree is measured once
        return trees


class Ladder(Rule):
    name = "ladder"
    shares = "one fit of the largest ensemble between its sizes and unreached limits"
    classes = GRADIENT | _AVERAGES
    inseparable = True

    def objection(self, estimator: Any) -> str | None:
        name, size = class_name(type(estimator)), _size(estimator)
        if not isinstance(size, Integral) or isinstance(size, bool) or size < 1:
            return "the size is not a positive whole number"
        if name in XGBOOST | LIGHTGBM:
            if not boosters.is_plain(estimator):
                return "only plain tree boosting is the same when cut short"
        elif getattr(estimator, "oob_score", False) or getattr(estimator, "verbose", 0):
            return "it reports on the whole ensemble"
        return None

    def family(self, estimator: Any) -> Any:
        free = size_name(estimator), *boosters.limits(estimator), *boosters.ignored(estimator)
        return boosters.state(estimator, *free)

    def branch(self, estimator: Any) -> tuple[Hashable, ...]:
        return tuple(boosters.limits(estimator).values())

    def fit(self, step: Step) -> Fitted | None:
        if step.params.keys() - {"sample_weight"}:
            return None
        estimator, size = step.estimator, _size(step.estimator)
        name, limits = class_name(type(estimator)), boosters.limits(estimator)
        sizes = {_size(each) for each in step.kin if boosters.limits(each) == limits}
        largest = _find_or_fit(self, step, max(sizes), limits)
        model = largest.model
        if name in XGBOOST | LIGHTGBM:
            limit = boosters.first_rounds(model, size)

            def respond(method: str, part: Part) -> Any:
                return getattr(model, method)(part.X, **limit)

            return Fitted(model, respond, seconds=largest.seconds * size / largest.size)
        own = {key: getattr(estimator, key) for key in ("random_state", size_name(model), *limits)}
        vars(estimator).update(vars(model) | own)
        for attribute in vars(estimator).keys() & _PER_MEMBER:
            setattr(estimator, attribute, getattr(model, attribute)[:size])
        grown = getattr(model, "n_iter_", 0) or len(model.estimators_)
        fitted = Fitted(estimator, seconds=largest.seconds * min(1, size / grown))
        if name in HISTOGRAMS and estimator.n_iter_ != min(size, grown):
            raise StandDown  # it does not keep its trees where they were cut
        stops = frozenset(min(each, grown) for each in sizes)
        if name in HISTOGRAMS and _staging_pays(model, stops, len(step.y)):
            stop = min(size, grown)  # a copy of its response, since a metric may write into it
            fitted.respond = lambda *asked: _staged(step, largest, stops, *asked)[stop].copy("K")
        return fitted

    def fit_model(self, step: Step, model: Any) -> tuple[Any, float]:
        """The fitted model, and the seconds of its fit that other fits did for it."""
        # Gradient boosting checks the same settings again for each of its trees.
        is_checked = class_name(type(model)) in GRADIENT and model.init is None
        with config_context(skip_parameter_validation=is_checked or None):
            return model.fit(step.X, step.y, **step.params), 0.0


def _find_or_fit(rule: Ladder, step: Step, size: int, limits: Extent) -> _Largest:
    held: list[_Largest] = step.keep("held", list)
    largest = next((each for each in reversed(held) if each.serves(size, limits)), None)
    if largest is None:
        largest = _Largest(next(step.keep("numbers", itertools.count)), size, limits)
        held[:] = [*filter(_Largest.may_serve_others, held)][-_MOST_HELD:]
    # What is kept is the fit's warnings and draws. The model is in `held`, which can drop it.
    step.keep(largest.number, lambda: held.append(_fit(rule, step, largest)))
    return largest


def _fit(rule: Ladder, step: Step, largest: _Largest) -> _Largest:
    model = copy.deepcopy(step.estimator).set_params(**{size_name(step.estimator): largest.size})
    started = clock()
    with _strict_arithmetic():
        largest.model, spared = rule.fit_model(step, model)
    largest.seconds = clock() - started + spared
    largest.extents = boosters.extents(model)
    return largest


def _staging_pays(model: Any, stops: frozenset[int], rows: int) -> bool:
    values = len(stops) * rows * model.n_trees_per_iteration_
    return bool(sum(stops) > 1.5 * model.n_iter_ and values <= _MOST_STAGED)


def _staged(
    step: Step, largest: _Largest, stops: frozenset[int], method: str, part: Part
) -> dict[int, Any]:
    """The responses at each of `stops`, from one walk through the trees."""
    key = largest.number, stops, method, part.side

    def walk() -> None:
        stages = getattr(largest.model, f"staged_{method}")(part.X)
        with _strict_arithmetic():
            largest.stages[key] = {n: each for n, each in enumerate(stages, 1) if n in stops}

    step.keep(key, walk)
    return largest.stages[key]


def _strict_arithmetic() -> AbstractContextManager[Any]:
    """Arithmetic may go wrong only late, in members that a smaller ensemble does not have."""
    return warnings.catch_warnings(action="error", category=RuntimeWarning)
