"""A candidate: its configured estimator, and what is known about it before any fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gridrun.fitting.data import is_pairwise
from gridrun.fitting.seeds import ignores_seed
from gridrun.fitting.templates import (
    build_as_sklearn_does,
    is_estimator,
    is_replicable,
    replicate,
    walk,
)
from gridrun.keys import Fingerprint

# These keep to scikit-learn's conventions: they write into their input only where a `copy`
# parameter allows it, and draw only from NumPy.
_KNOWN_LIBRARIES = {"sklearn", "numpy", "scipy", "pandas", "polars", "pyarrow", "gridrun"}
_KNOWN_LIBRARIES |= {"xgboost", "lightgbm", "imblearn"}


def is_foreign(fingerprint: Fingerprint | None) -> bool:
    return not fingerprint or fingerprint.user_code or not fingerprint.libraries <= _KNOWN_LIBRARIES


class Blueprint:
    """An unfitted estimator or step that is never fitted itself."""

    def __init__(self, template: Any, fingerprint: Fingerprint | None) -> None:
        self.template = template
        self.fingerprint = fingerprint
        self.foreign = is_foreign(fingerprint)

    @cached_property
    def replicable(self) -> bool:
        return is_replicable(self.template)

    @cached_property
    def _parts(self) -> list[Any]:
        return list(walk(self.template))

    @cached_property
    def harmless(self) -> bool:
        """It leaves its input as it found it, and transforms the same rows alike each time."""
        settings = (vars(p) if is_estimator(p) else p for p in self._parts)
        is_opaque = any(hasattr(p, "get_params") and not is_estimator(p) for p in self._parts)
        return not (self.foreign or is_opaque) and not any(
            (value is not True and isinstance(name, str) and "copy" in name)
            or (value is not False and name == "sample_posterior")
            for each in settings
            if type(each) is dict
            for name, value in each.items()
        )

    @cached_property
    def common_state(self) -> list[Any]:
        """Containers that refuse to be copied, through which one fit can affect the next."""
        return [
            p
            for p in self._parts
            if isinstance(p, list | dict | set) and hasattr(p, "__deepcopy__")
        ]

    @cached_property
    def needs_pins(self) -> bool:
        return any(ignores_seed(part) for part in self._parts)

    @cached_property
    def resamples(self) -> bool:
        return any(hasattr(type(part), "fit_resample") for part in self._parts)

    @cached_property
    def pairwise(self) -> bool:
        return is_pairwise(self.template)

    def build(self, otherwise: Callable[[], Any]) -> Any:
        return replicate(self.template) if self.replicable else otherwise()


@dataclass(eq=False)
class Candidate:
    base: Any
    params: dict[str, Any] | None
    blueprint: Blueprint

    def build(self) -> Any:
        return self.blueprint.build(lambda: build_as_sklearn_does(self.base, self.params))


def has_callbacks(estimator: Any) -> bool:
    return any(hasattr(part, "_skl_callbacks") for part in walk(estimator))
