"""Recording the warnings of a task, and giving them again in the caller."""

import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

from gridrun.engine.hooks import Hook
from gridrun.store.records import Warned
from gridrun.workers.replies import subclasses

Filter = tuple[Any, ...]
_MOST_REPEATS = 10  # of one warning in one task


def raising_filters() -> list[Filter]:
    """The caller's filters, reduced to whether each raises: only that can change a result."""
    filters = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    reduced = [("error" if action == "error" else "always", *rest) for action, *rest in filters]
    while reduced and reduced[-1][0] != "error":
        reduced.pop()
    return reduced


def describe(filters: list[Filter]) -> list[Any]:
    return [
        [_name(part) if isinstance(part, type) else getattr(part, "pattern", part) for part in each]
        for each in filters
    ]


class Recorder:
    """Keeps every warning that does not raise, since a later caller may not ignore the same."""

    def __init__(self, filters: list[Filter]) -> None:
        self._filters = filters
        self.seen: list[Warned] = []

    def __enter__(self) -> None:
        _hook.push(self)
        self._outer = warnings.filters[:]
        _set_filters([*self._filters, ("always", None, Warning, None, 0)])

    def __exit__(self, *exception: object) -> None:
        _set_filters(self._outer)
        _hook.pop()

    def add(self, warned: Warned) -> None:
        if self.seen.count(warned) < _MOST_REPEATS:
            self.seen.append(warned)


def replay(seen: list[Warned]) -> None:
    """Give the warnings, or hold them back while another thread's task has the filters."""
    _held_back.append(seen)
    if _hook.held_by_others:
        return
    tasks, _held_back[:] = _held_back[:], []
    for task in tasks:
        registry: dict[Any, Any] = {}  # as in scikit-learn, "once" starts anew in each task
        for warned in task:
            message = _rebuild(warned)
            place = warned.filename, warned.lineno, warned.module or warned.filename
            warnings.warn_explicit(message, type(message), *place, registry)


def _set_filters(filters: Any) -> None:
    warnings.resetwarnings()  # which also forgets the warnings that were shown already
    getattr(warnings, "_get_filters", lambda: warnings.filters)().extend(filters)  # type: ignore[union-attr]


def _record(message: Any, category: type, filename: str, lineno: int, *where: Any) -> None:
    if issubclass(category, ResourceWarning):  # comes whenever garbage is collected
        return
    categories = [_name(base) for base in category.__mro__ if issubclass(base, Warning)]
    warned = Warned(categories, str(message), filename, lineno, _module_at(filename))
    recorders = _hook.listeners()
    for recorder in recorders:
        recorder.add(warned)
    if not recorders:
        _held_back.append([warned])


def _install() -> Callable[[], object]:
    caught = warnings.catch_warnings()
    caught.__enter__()
    warnings.showwarning = _record  # type: ignore[assignment]
    return lambda: caught.__exit__(None, None, None)


_hook: Hook[Recorder] = Hook(_install)
_categories: dict[str, type] = {}
_held_back: list[list[Warned]] = []


def _name(category: type) -> str:
    return f"{category.__module__}.{category.__qualname__}"


@cache
def _module_at(filename: str) -> str | None:
    modules = list(sys.modules.items())
    files = ((name, getattr(module, "__dict__", {}).get("__file__")) for name, module in modules)
    return next((name for name, file in files if file == filename), None)


def _rebuild(warned: Warned) -> Warning:
    """An instance of the nearest class that is loaded here: a stored name imports nothing."""
    own = warned.categories[0]
    if own not in _categories or own.startswith("__main__") or "<locals>" in own:
        _categories.update((_name(category), category) for category in subclasses(Warning))
    for name in warned.categories:
        category: Any = _categories.get(name)
        if category and category.__str__ is Warning.__str__:
            message: Warning = Warning.__new__(category, warned.message)
            return message
    return Warning(warned.message)
