"""The options that every entry point takes, and their configured defaults."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

Cache = bool | str | os.PathLike[str]
ProgressMode = bool | Literal["auto"]


@dataclass(frozen=True)
class Options:
    """The options of one call, checked, with none left to the configuration."""

    cache: Cache = True
    share: bool = True
    timeout: float | None = None
    time_budget: float | None = None
    progress: ProgressMode = "auto"
    keep_predictions: bool = False

    def __post_init__(self) -> None:
        is_path = isinstance(self.cache, str | os.PathLike) and self.cache != ""
        self._require("cache", is_path or isinstance(self.cache, bool), "True, False or a folder")
        for name in ("share", "keep_predictions"):
            self._require(name, isinstance(getattr(self, name), bool | np.bool_), "True or False")
        for name in ("timeout", "time_budget"):
            seconds: Any = getattr(self, name)
            is_number = isinstance(seconds, Real) and not isinstance(seconds, bool)
            self._require(name, seconds is None or (is_number and seconds > 0), "seconds above 0")
        is_mode = isinstance(self.progress, bool) or self.progress == "auto"
        self._require("progress", is_mode, "True, False or 'auto'")

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise ValueError(
                f"The {name!r} option must be {expected}. Got {getattr(self, name)!r} instead."
            )


OPTION_NAMES = tuple(field.name for field in fields(Options))


@dataclass
class _Scope:
    options: Options


_process_scope = _Scope(Options())
_scope: ContextVar[_Scope] = ContextVar("gridrun_options", default=_process_scope)


def resolve(**given: Any) -> Options:
    """The configured options, overridden by those in `given` that are not None."""
    chosen = {name: value for name, value in given.items() if value is not None}
    return replace(_scope.get().options, **chosen)


def configure_context(options: Options) -> Token[_Scope]:
    """Make `options` the configured ones in the current `contextvars` context only."""
    return _scope.set(_Scope(options))


def _changed(changes: dict[str, Any]) -> Options:
    if unknown := sorted(changes.keys() - set(OPTION_NAMES)):
        raise TypeError(f"Unknown option {unknown[0]!r}. The options are {list(OPTION_NAMES)}.")
    factory = Options()
    values = {k: getattr(factory, k) if value is None else value for k, value in changes.items()}
    return replace(_scope.get().options, **values)


def get_config() -> dict[str, Any]:
    """Return the configured value of each option."""
    return dict(vars(_scope.get().options))


def set_config(**options: Any) -> None:
    """Set what an option means where a call leaves it at `None`.

    Passing `None` here restores gridrun's own default.

    Parameters
    ----------
    **options
        - `cache` (True): True for the folder in `GRIDRUN_CACHE`, else the user's cache folder; a
          path for that folder; False to read and write nothing.
        - `share` (True): do once the work that candidates have in common.
        - `timeout` (none): seconds that one fit and its scoring may take before it is killed.
        - `time_budget` (none): seconds for a whole search, without its refit.
        - `progress` ("auto"): True, False, or "auto" to show it for long work only.
        - `keep_predictions` (False): store the out-of-fold predictions and the test targets.
    """
    _scope.get().options = _changed(options)


@contextmanager
def config_context(**options: Any) -> Iterator[None]:
    """Like `set_config`, for one `with` block in this thread."""
    token = configure_context(_changed(options))
    try:
        yield
    finally:
        _scope.reset(token)
