"""Unfitted, configured estimators, made and copied without paying for `clone` each time."""

from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

_NUMPY_NUMBERS = {np.float64, np.float32, np.int64, np.int32, np.bool_, np.str_}
ATOMS = frozenset(
    {NoneType, bool, int, float, str, bytes, type, FunctionType, BuiltinFunctionType, np.ufunc}
    | _NUMPY_NUMBERS
)


def class_name(cls: type) -> str:
    """As "sklearn.Ridge". A subclass has another name, and matching needs no import."""
    return f"{cls.__module__.partition('.')[0]}.{cls.__qualname__}"


def is_estimator(value: Any) -> bool:
    """Whether `clone` builds it anew from its parameters. A frozen one is not, nor a search."""
    cls = type(value)
    usual = BaseEstimator.__sklearn_clone__
    return hasattr(cls, "get_params") and getattr(cls, "__sklearn_clone__", usual) is usual


def contents(value: Any) -> Any:
    """The values directly inside an estimator or container, or None for anything else."""
    if type(value) in (list, tuple):
        return value
    if type(value) is dict:
        return value.values()
    return getattr(value, "__dict__", {}).values() if is_estimator(value) else None


def walk(value: Any) -> Iterator[Any]:
    """`value` and everything within it that is not an atom. A thing held twice comes twice."""
    stack, opened = [value], set()
    while stack:
        value = stack.pop()
        yield value
        if id(value) not in opened:
            opened.add(id(value))
            stack += [item for item in contents(value) or () if type(item) not in ATOMS]


def last_step(estimator: Any) -> Any:
    """What makes a pipeline's predictions. Anything else makes its own."""
    match getattr(estimator, "steps", None):
        case [*_, (_, last)]:
            return last
    return estimator


def is_replicable(template: Any) -> bool:
    """Whether it is a tree of estimators, containers and atoms, and so has no hidden state."""
    mutable = set()
    for part in walk(template):
        if contents(part) is None or id(part) in mutable or hasattr(part, "_skl_callbacks"):
            return False
        if is_estimator(part) and not _keeps_state_in_dict(type(part)):
            return False
        if type(part) is not tuple:
            mutable.add(id(part))
    return True


def _keeps_state_in_dict(cls: type) -> bool:
    slotted = any(getattr(base, "__slots__", None) for base in cls.__mro__)
    return not slotted and cls.__new__ is object.__new__  # type: ignore[comparison-overlap]


def replicate(value: Any) -> Any:
    """A deep copy of what `is_replicable`."""
    kind = type(value)
    if kind is list or kind is tuple:
        return kind([item if type(item) in ATOMS else replicate(item) for item in value])
    if kind is dict:
        return {k: item if type(item) in ATOMS else replicate(item) for k, item in value.items()}
    copy = object.__new__(kind)
    copy.__dict__.update(replicate(vars(value)))
    return copy


def build_as_sklearn_does(base: Any, params: dict[str, Any] | None) -> Any:
    estimator = clone(base)
    return estimator if params is None else estimator.set_params(**clone(params, safe=False))


class Templates:
    """Configures candidates. Pipelines hold the same step object wherever its settings agree."""

    def __init__(self, estimator: Any) -> None:
        self.base = clone(estimator)
        self._steps: dict[tuple[Any, ...], tuple[Any, Any]] = {}
        self._settable: dict[int, tuple[frozenset[str], Any]] = {}

    def configure(self, params: dict[str, Any] | None) -> Any:
        return self._configure(self.base, params) if params else self.base

    def _configure(self, template: Any, params: dict[str, Any]) -> Any:
        if type(template) is Pipeline and (by_step := _by_step(template, params)):
            pipeline = object.__new__(Pipeline)
            steps = [(name, self._step(step, by_step.get(name))) for name, step in template.steps]
            vars(pipeline).update(vars(template), steps=steps)
            return pipeline
        if params.keys() <= self._settable_names(template):
            estimator = replicate(template)
            for name, value in params.items():
                vars(estimator)[name] = value if type(value) in ATOMS else clone(value, safe=False)
            return estimator
        return build_as_sklearn_does(template, params)

    def _step(self, step: Any, params: dict[str, Any] | None) -> Any:
        if not params:
            return step
        key = (id(step), *((name, id(value)) for name, value in params.items()))
        if key not in self._steps:
            settings = dict(params)
            chosen = clone(settings.pop(""), safe=False) if "" in settings else step
            if settings and not hasattr(chosen, "get_params"):
                chosen.set_params(**settings)  # raises as scikit-learn does
            configured = self._configure(chosen, settings) if settings else chosen
            self._steps[key] = configured, params  # the values must outlive their ids here
        return self._steps[key][0]

    def _settable_names(self, template: Any) -> frozenset[str]:
        """The parameters for which `set_params` only sets an attribute."""
        if id(template) not in self._settable:
            cls, names = type(template), frozenset[str]()
            methods = ("set_params", "get_params", "__setattr__")
            is_usual = all(getattr(cls, m, None) is getattr(BaseEstimator, m) for m in methods)
            if is_usual and is_replicable(template):
                names = frozenset(n for n in cls._get_param_names() if not hasattr(cls, n))
            self._settable[id(template)] = names, template
        return self._settable[id(template)][0]


def _by_step(pipeline: Any, params: dict[str, Any]) -> dict[str, dict[str, Any]] | None:
    """Each step's parameters, with "" for the step itself; None if any is not a step's."""
    steps = pipeline.steps
    if type(steps) is not list or not all(type(s) is tuple and len(s) == 2 for s in steps):
        return None
    names = [name for name, _ in steps]
    by_step: dict[str, dict[str, Any]] = {}
    for key, value in params.items():
        name, separator, rest = key.partition("__")
        if names.count(name) != 1 or (separator and not rest):
            return None
        by_step.setdefault(name, {})[rest] = value
    return by_step
