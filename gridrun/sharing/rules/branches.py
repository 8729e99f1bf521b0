"""Column transformers and feature unions: fit once each branch that candidates have in common.

The real transformer still checks, slices and stacks. Only its branches are stood in for.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gridrun.engine.stream import peek
from gridrun.fitting.templates import is_estimator
from gridrun.sharing.copies import faithful_copy, size_in_bytes
from gridrun.sharing.rule import Fitted, Inner, OuterStep, Part, Rule, Step, sklearn_classes

_MOST_BYTES = 64_000_000  # of the branches' outputs for one fold's training rows


class Branches(Rule):
    name = "branches"
    shares = "the branches that transformers have in common"
    classes = sklearn_classes("ColumnTransformer FeatureUnion")
    transforms = True
    smallest_family = 1  # a rule within a branch may gain from fold to fold

    def objection(self, estimator: Any) -> str | None:
        if estimator.verbose or estimator.n_jobs not in (None, 1):
            return "it is verbose or has workers of its own"
        return None

    def family(self, estimator: Any) -> Any:
        return type(estimator)

    def inner(self, estimator: Any) -> dict[Any, tuple[Any, Any]]:
        steps = {}
        for name, branch, *columns in getattr(estimator, _list_name(estimator)):
            if _is_transformer(branch):
                steps[name, "whole"] = branch, columns
                if _has_first_step(branch):
                    steps[name, "first"] = branch.steps[0][1], columns
        return steps

    def fit(self, step: Step) -> Fitted | None:
        step = cast(OuterStep, step)
        whole, inner = step.estimator, step.inner
        # A branch may sort a sparse matrix in place, which the next one would see.
        if step.params or not inner or sparse.issparse(step.X):
            return None
        fitting = _Fitting(step, step.keep("ledger", _Ledger, "rows"), _generator())
        branches = [
            (name, _StandIn(branch, partial(fitting.fit, name), fitting.ledger), *columns)
            if (name, "whole") in inner
            else (name, branch, *columns)
            for name, branch, *columns in getattr(whole, _list_name(whole))
        ]
        vars(whole).update({_list_name(whole): branches, "n_jobs": 1})

        def respond(method: str, part: Part) -> Any:
            fitting.ledger.side = part.side
            return whole.transform(part.X)

        return Fitted(whole, respond, whole.fit_transform(step.X, step.y))


@dataclass
class _Ledger:
    """For one fold's rows."""

    side: str = ""  # that is being transformed
    size: int = 0
    kept: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)


class _Rows(NamedTuple):
    side: str
    X: Any


class _StandIn:
    """Takes a transformer's place, and has it fitted by other means."""

    def __init__(self, estimator: Any, fit: Callable[..., Fitted], ledger: _Ledger) -> None:
        self._fitted, self._fits, self._ledger = Fitted(estimator), [fit], ledger

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        fitted = self._fits.pop()(self._fitted.estimator, X, y)
        self._fitted = Fitted(fitted.estimator, fitted.respond)
        return fitted.output

    def transform(self, X: Any) -> Any:
        return _transform(self._fitted, _Rows(self._ledger.side, X))

    def __sklearn_clone__(self) -> "_StandIn":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return not self._fits

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fitted.estimator, name)


@dataclass
class _Fitting:
    step: OuterStep
    ledger: _Ledger
    generator: object  # as it was before the first branch

    def fit(self, name: str, branch: Any, X: Any, y: Any) -> Fitted:
        return self._once(
            self.step.inner[name, "whole"], partial(self._fit_afresh, name), branch, X, y
        )

    def _once(self, inner: Inner, fit: Callable[..., Fitted], *arguments: Any) -> Fitted:
        ledger, keep, make = self.ledger, self.step.keep, partial(fit, *arguments)
        if not inner.is_common or inner.key in ledger.refused:
            return make()
        before = _generator()
        fitted = keep(inner.key, make, "rows")  # which keeps nothing that draws
        if inner.key not in ledger.kept:
            size = size_in_bytes(fitted.output)
            if _generator() != before or ledger.size + size > _MOST_BYTES:
                ledger.refused.add(inner.key)
                output, fitted.output = fitted.output, None
                return Fitted(fitted.estimator, fitted.respond, output)
            ledger.kept.add(inner.key)
            ledger.size += size

        def respond(method: str, part: Part) -> Any:
            return _lend(keep((inner.key, part.side), lambda: _transform(fitted, part), "rows"))

        return Fitted(fitted.estimator, respond, _lend(fitted.output))

    def _fit_afresh(self, name: str, branch: Any, X: Any, y: Any) -> Fitted:
        branch, inner = clone(branch), self.step.inner
        whole, first = inner[name, "whole"], inner.get((name, "first"))
        # A rule replays draws as if from the same state, and may leave no names of features.
        named = vars(self.step.estimator).get("_sklearn_output_config")
        named = named or get_config()["transform_output"] != "default"
        by_rules = _generator() == self.generator and not named
        if by_rules and first and (first.has_rules or first.is_common):
            label, step = branch.steps[0]
            # Where the whole branch is kept, its first step's output would only take room.
            fit = first.fit if whole.is_common else partial(self._once, first, first.fit)
            branch.steps[0] = label, _StandIn(step, fit, self.ledger)
        return whole.fit(branch, X, y, by_rules)


def _transform(fitted: Fitted, part: Part) -> Any:
    if fitted.respond:
        return fitted.respond("transform", part)
    return fitted.estimator.transform(part.X)


def _lend(output: Any) -> Any:
    """Stacking copies an array, but may rename a frame's columns or sort a sparse matrix."""
    return output if type(output) is np.ndarray else faithful_copy(output)


def _generator() -> object:
    return peek(np.random.get_bit_generator())  # type: ignore[attr-defined]


def _list_name(estimator: Any) -> str:
    return "transformers" if hasattr(estimator, "transformers") else "transformer_list"


def _is_transformer(branch: Any) -> bool:
    return is_estimator(branch) and not isinstance(branch, type) and hasattr(branch, "transform")


def _has_first_step(branch: Any) -> bool:
    if type(branch) is not Pipeline or type(branch.steps) is not list or not branch.steps:
        return False
    is_plain = branch.memory is None and branch.transform_input is None
    return is_plain and _is_transformer(branch.steps[0][1])
