"""The interface of a sharing rule.

A rule is another way to fit one step. Tasks still run one by one; a rule shares work by keeping it
on the worker, and the plan puts the tasks of one family side by side so that it is found there.
Rules are tried only where scorers need nothing of a model but its predictions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeVar

T = TypeVar("T")

# How long `keep` holds a value: until the worker turns to another family, until it turns to other
# training rows (another fold, or another prefix), or for the whole call.
Scope = Literal["family", "rows", "call"]


class StandDown(Exception):
    """This task must start again and share nothing."""


class Part(Protocol):
    """The rows of one side of the fold, after the earlier steps' `transform`."""

    @property
    def side(self) -> str: ...

    @property
    def X(self) -> Any: ...


class Inner(Protocol):
    """A transformer within a step, as `Rule.inner` named it."""

    @property
    def key(self) -> str:
        """Equal for equal transformers on equal columns."""

    @property
    def is_common(self) -> bool:
        """Another step on these rows holds it too."""

    @property
    def has_rules(self) -> bool: ...

    def fit(self, estimator: Any, X: Any, y: Any, by_rules: bool = True) -> "Fitted": ...


class Step(Protocol):
    """One step to fit. A rule never writes into dense `X` or `y`, here or in a `Part`."""

    @property
    def estimator(self) -> Any:
        """New and unfitted, with parameters that have passed scikit-learn's validation."""

    @property
    def X(self) -> Any: ...

    @property
    def y(self) -> Any: ...

    @property
    def params(self) -> dict[str, Any]:
        """The step's fit parameters."""

    @property
    def kin(self) -> Sequence[Any]:
        """The valid estimators of this family that are missing on these rows. Not for fitting."""

    def keep(self, key: Hashable, make: Callable[[], T], scope: Scope = "family") -> T:
        """`make()`, or what it gave before, with its warnings and its time."""


class OuterStep(Step, Protocol):
    """The step of a rule that has `Rule.inner`."""

    @property
    def inner(self) -> Mapping[Any, Inner]: ...


@dataclass(slots=True)
class Fitted:
    estimator: Any  # for its `classes_`, tags and methods; really fitted unless `respond` is set
    respond: Callable[[str, Part], Any] | None = None  # stands for `getattr(estimator, method)`
    output: Any = None  # of `fit_transform`, where the step is not the last
    seconds: float | None = None  # that the fit would take alone; None adds up what was kept


class Rule(ABC):
    name: ClassVar[str]
    shares: ClassVar[str]  # completes "shares ..." in a plan
    classes: ClassVar[frozenset[str]]  # exact, as "sklearn.Ridge"
    transforms: ClassVar[bool] = False  # it is for steps before the last, else for the last
    inseparable: ClassVar[bool] = False  # a family comes out of one fit, so one worker takes it
    smallest_family: ClassVar[int] = 2  # below which the rule does not pay
    allows_user_code: ClassVar[bool] = False  # in parameters; `Step.X` is then a copy

    def objection(self, estimator: Any) -> str | None:
        """Why the rule does not cover these settings, which have not been validated yet."""
        return None

    @abstractmethod
    def family(self, estimator: Any) -> Any:
        """A value that is equal, by fingerprint, for the estimators that can share."""

    def branch(self, estimator: Any) -> tuple[Hashable, ...]:
        """Parts of a last step's family, widest first. Only the narrowest is `inseparable`."""
        return ()

    def inner(self, estimator: Any) -> dict[Any, tuple[Any, Any]]:
        """By any name, the transformers within, each with what selects its input."""
        return {}

    def order(self, estimator: Any) -> float:
        """Within a family, the lowest is fitted first."""
        return 0.0

    @abstractmethod
    def fit(self, step: Step) -> Fitted | None:
        """None leaves the step to the next rule, and must come before any random draw.

        Any exception makes the task start again unshared, so errors are scikit-learn's own. One
        from within `keep` also ends the rule for that family on these rows.
        """


def settings(estimator: Any, *without: str) -> dict[str, Any]:
    """An estimator's class and state, less some parameters: the usual `family`."""
    state = {name: value for name, value in vars(estimator).items() if name not in without}
    return state | {"__class__": type(estimator)}


def sklearn_classes(names: str) -> frozenset[str]:
    return frozenset(f"sklearn.{name}" for name in names.split())
