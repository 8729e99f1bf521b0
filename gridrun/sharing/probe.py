"""Rules that lean on private API or on the platform's arithmetic first prove themselves here."""

import logging
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from sklearn import config_context

from gridrun.sharing.rule import Scope

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("gridrun")
_durations: list[float] = []


def probe(agrees: Callable[P, bool]) -> Callable[P, bool]:
    """Decorates a comparison of a shortcut with the public estimator, on a tiny seeded input.

    It runs once in a process for each set of arguments, and an error counts as a difference. Call
    it outside `Step.keep`, whose time is passed on to other tasks.
    """

    @cache
    @wraps(agrees)
    def proven(*args: Any, **kwargs: Any) -> bool:
        started, state = time.perf_counter(), np.random.get_state(legacy=False)
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                np.errstate(all="ignore"),
                config_context(transform_output="default", enable_metadata_routing=False),
            ):
                if agrees(*args, **kwargs):
                    return True
            _log.info("%s%s differs here, so its rule stands down", agrees.__qualname__, args)
        except Exception:
            _log.info("%s failed, so its rule stands down", agrees.__qualname__, exc_info=True)
        finally:
            np.random.set_state(state)
            _durations.append(time.perf_counter() - started)
        return False

    return cast(Callable[P, bool], proven)


@dataclass
class Trial:
    """A step, and its own test rows, for a probe to hand to a rule."""

    estimator: Any
    X: Any
    y: Any
    params: dict[str, Any]
    kin: Sequence[Any]
    side: str = "test"
    inner: dict[Any, Any] = field(default_factory=dict)
    held: dict[Hashable, Any] = field(default_factory=dict)

    def keep(self, key: Hashable, make: Callable[[], T], scope: Scope = "family") -> T:
        if key not in self.held:
            self.held[key] = make()
        value: T = self.held[key]
        return value


def clock() -> float:
    """Seconds on a clock that does not count probes."""
    return time.perf_counter() - sum(_durations)


def same_bits(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    alike = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return alike and ours.tobytes() == theirs.tobytes()
