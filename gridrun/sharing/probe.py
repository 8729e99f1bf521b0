"""Rules that lean on private API or on the platform's arithmetic first prove themselves here."""

import logging
import time
import warnings
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec

import numpy as np
from sklearn import config_context

P = ParamSpec("P")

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

    return proven


def clock() -> float:
    """Seconds on a clock that does not count probes."""
    return time.perf_counter() - sum(_durations)


def same_bits(ours: Any, theirs: Any) -> bool:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    alike = (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return alike and ours.tobytes() == theirs.tobytes()
