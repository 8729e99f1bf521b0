"""Cached loaders: what one task read and kept, later tasks use without reading it.

What a cache held when its code was fingerprinted is in the key. What it takes in afterwards is
charged to every later task of the calls under way: each such call is a scope.
"""

import gc
import logging
import os
import weakref
from collections.abc import Iterable, Mapping
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from gridrun.keys.findings import merge
from gridrun.keys.libraries import GRIDRUN, PYTHON, owner_of, owner_of_name
from gridrun.keys.modules import MODULES

SCOPE_MARK = "\0"  # no path starts with it
_DEPTH, _WIDTH, _BUDGET = 6, 200, 5000
_scopes: dict[str, dict[str, str]] = {}


def new_scope(holder: object) -> str:
    name = SCOPE_MARK + os.urandom(8).hex()
    _scopes[name] = {}
    weakref.finalize(holder, lambda: _scopes.get(name) or _scopes.pop(name, None))
    return name


def scope(name: str) -> dict[str, str]:
    return _scopes.setdefault(name, {})


def retain(found: Mapping[str, str]) -> None:
    for retained in list(_scopes.values()):
        merge(retained, found)


class Snapshot:
    """Where the code on a stack could keep what it is about to read."""

    def __init__(self) -> None:
        self._codes: set[CodeType] = set()
        self._variables: list[tuple[dict[str, Any], str, Any]] = []
        self._objects: dict[int, tuple[Any, list[Any] | int]] = {}

    def add(self, frames: list[FrameType]) -> None:
        # An estimator that is being fitted is a fresh clone, which no other task sees.
        fresh = [
            argument
            for frame in frames
            if frame.f_code.co_name in ("fit", "fit_transform", "fit_predict", "fit_resample")
            for argument in _arguments(frame)[:1]
        ]
        for frame in frames:
            code, owner = frame.f_code, owner_of(frame.f_globals)
            if code in self._codes or owner in (PYTHON, GRIDRUN):
                continue
            self._codes.add(code)
            roots = self._globals(frame.f_globals, {*code.co_names, code.co_qualname.split(".")[0]})
            roots += [frame.f_locals.get(name) for name in code.co_freevars]
            if owner is None:
                arguments = _arguments(frame)
                roots += [*arguments, *map(type, arguments)]
            self._descend(roots, _DEPTH if owner is None else 2, set(map(id, fresh)))

    def changed(self) -> bool:
        if len(self._objects) > _BUDGET:
            return True
        if any(namespace.get(name) is not was for namespace, name, was in self._variables):
            return True
        return any(not _same(was, _members(it)) for it, was in list(self._objects.values()))

    def _globals(self, namespace: dict[str, Any], names: set[str]) -> list[Any]:
        namespaces, values = [namespace], []
        for current in namespaces:
            for name in names:
                self._variables.append((current, name, value := current.get(name)))
                if not isinstance(value, MODULES):
                    values.append(value)
                elif owner_of(vars(value)) is None and all(
                    vars(value) is not n for n in namespaces
                ):
                    namespaces.append(vars(value))
        return values

    def _descend(self, level: Iterable[Any], depth: int, skipped: set[int]) -> None:
        for _ in range(depth):
            below: list[Any] = []
            for value in filter(_can_keep, level):
                key = id(value)
                if (
                    key not in self._objects
                    and key not in skipped
                    and len(self._objects) <= _BUDGET
                ):
                    members = _members(value)
                    self._objects[key] = (value, members)
                    below += members if isinstance(members, list) else ()
            level = below


def _arguments(frame: FrameType) -> list[Any]:
    code = frame.f_code
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return [frame.f_locals.get(name) for name in names]


def _can_keep(value: Any) -> bool:
    cls = type(value)
    if issubclass(cls, type):
        return owner_of_name(value.__module__) is None
    if cls.__module__.startswith(("pandas", "polars", "scipy", "numpy", "pathlib")):
        return False  # these fill private caches whenever they are used
    is_container = cls in (dict, tuple) or gc.is_tracked(value)
    return is_container and not issubclass(cls, ModuleType | logging.Logger | FrameType)


def _members(value: Any) -> list[Any] | int:
    """What an object holds, or just how much where that is a lot."""
    if issubclass(type(value), type):
        return [it for name, it in vars(value).items() if name != "__slotnames__"]
    if type(value) is FunctionType:
        return [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
    if type(value) in (dict, list, set, tuple) and len(value) > _WIDTH:
        return len(value)
    getattr(value, "__dict__", None)  # made on first use, which would pass for a change
    return gc.get_referents(value)


def _same(before: list[Any] | int, after: list[Any] | int) -> bool:
    if isinstance(before, int) or isinstance(after, int):
        return before == after
    return len(before) == len(after) and all(a is b for a, b in zip(before, after, strict=True))
