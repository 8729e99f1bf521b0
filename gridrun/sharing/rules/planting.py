"""What the rules for trees and forests have in common.

The real estimator is fitted once with nothing but a root, which checks the rows and the settings
and gives every warning. Trees are then grown, or taken from a candidate that had the same ones.
"""

import copy
import time
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from gridrun.sharing.probe import Trial, probe, same_bits
from gridrun.sharing.rule import Fitted, Rule, StandDown, Step, settings
from gridrun.sharing.rules.growing import UNLIMITED, Design, Limits, Nursery, Rows, resolve

_DESIGN = (
    "max_features",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_leaf_nodes",
    "min_impurity_decrease",
)
_FREE = (*_DESIGN, "max_depth", "min_samples_split", "ccp_alpha", "n_estimators")


@dataclass(slots=True)
class Bed:
    """All that one candidate's trees are grown from."""

    model: Any  # the real estimator, with only a root
    stump: Any  # its tree
    seconds: float  # that it took
    rows: Rows
    nursery: Nursery
    design: Design
    limits: Limits


class TreeRule(Rule):
    @abstractmethod
    def plant(self, step: Step, bed: Bed) -> Fitted | None:
        """Grow or find the candidate's trees."""

    def objection(self, estimator: Any) -> str | None:
        if not isinstance(estimator.criterion, str) or estimator.monotonic_cst is not None:
            return "it has a criterion of its own, or monotonic constraints"
        return None

    def family(self, estimator: Any) -> Any:
        criterion = {"log_loss": "entropy"}.get(estimator.criterion, estimator.criterion)
        return settings(estimator, *_FREE) | {"criterion": criterion}

    def branch(self, estimator: Any) -> tuple[Hashable, ...]:
        design = repr([getattr(estimator, name) for name in _DESIGN])
        return design, repr(estimator.min_samples_split), repr(estimator.max_depth)

    def fit(self, step: Step) -> Fitted | None:
        estimator = step.estimator
        weighted = bool(step.params) or getattr(estimator, "class_weight", None) is not None
        if step.params.keys() - {"sample_weight"} or not _agrees(self, type(estimator), weighted):
            return None
        return self.fit_unproven(step)

    def fit_unproven(self, step: Step) -> Fitted | None:
        estimator = step.estimator
        model, seconds = step.keep(("root", repr(estimator.max_features)), lambda: _fit_root(step))
        stump = getattr(model, "estimators_", [model])[0]
        if stump.n_outputs_ > 1 and hasattr(stump, "classes_"):
            return None
        rows, nursery = step.keep("rows", lambda: (Rows(step.X, step.y, stump), Nursery()))
        design, limits = resolve(estimator, stump, rows.count)
        if max(limits) > UNLIMITED:
            return None
        return self.plant(step, Bed(model, stump, seconds, rows, nursery, design, limits))


def _fit_root(step: Step) -> tuple[Any, float]:
    model, started = copy.copy(step.estimator), time.perf_counter()
    root_only = {"min_samples_split": UNLIMITED, "max_leaf_nodes": None, "ccp_alpha": 0.0}
    vars(model).update(root_only, random_state=0)
    if hasattr(model, "n_estimators"):
        vars(model).update(n_estimators=1, n_jobs=None)
    return model.fit(step.X, step.y, **step.params), time.perf_counter() - started


def response(model: Any, method: str, values: Any) -> Any:
    """What `model`'s method makes of the values of leaves, which `Tree.predict` gives."""
    if method not in ("predict", "predict_proba", "predict_log_proba") or not hasattr(
        model, method
    ):
        raise StandDown
    if not hasattr(model, "classes_"):
        return values[..., 0]
    if method == "predict":
        return model.classes_.take(values.argmax(axis=1), axis=0)
    return values if method == "predict_proba" else np.log(values)


@probe
def _agrees(rule: TreeRule, cls: type, weighted: bool) -> bool:
    random = np.random.default_rng(0)
    X, y = random.random((60, 5)), random.integers(3, size=60)
    params = {"sample_weight": random.random(60)} if weighted else {}
    first = cls(max_features=2, min_samples_leaf=2, random_state=0)
    if hasattr(first, "bootstrap"):
        first.set_params(n_estimators=2, bootstrap=True)
    if weighted and is_classifier(first):
        first.set_params(class_weight="balanced")
    second = clone(first).set_params(max_depth=4, min_samples_split=0.1, ccp_alpha=0.01)
    method = "predict_proba" if is_classifier(first) else "predict"
    trial = Trial(first, X, y, params, [first, second])
    for estimator in trial.kin:
        trial.estimator = estimator
        fitted = rule.fit_unproven(trial)
        expected = getattr(clone(estimator).fit(X, y, **params), method)(X)
        if not (fitted and fitted.respond and same_bits(fitted.respond(method, trial), expected)):
            return False
    return True
