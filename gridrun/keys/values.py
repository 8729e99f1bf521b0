"""Describes any value: containers and instances here, code and data through their own modules."""

import copyreg
import io
import logging
import os
import random
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from types import BuiltinFunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from gridrun.keys import code, data
from gridrun.keys.bytecode import Chain
from gridrun.keys.digests import SCALARS, Unfingerprintable, digest
from gridrun.keys.files import PathFinder
from gridrun.keys.graph import Graph
from gridrun.keys.libraries import PYTHON, Owner, builds

LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
WEAK_DICTS = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary)
_INERT = (logging.Logger, logging.Handler, *LOCKS)
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_SINGLETONS = {
    id(np.random.mtrand._rand): "numpy's global generator",
    id(random.random.__self__): "Python's global generator",  # type: ignore[attr-defined]
    id(os.environ): "the environment",  # its variables are watched as they are read
    id(sys.modules): "the loaded modules",
}
_QUIET = SCALARS - {str}  # need no second look
_MANY = 32
_RUN = 2048  # values at a time, which stay in the processor's cache through several passes


class Walker(Graph):
    """Turns values into descriptions, and keeps an account of the code that they reach."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: defaultdict[str, set[str]] = defaultdict(set)
        self.libraries: dict[Owner, dict[str, str]] = {}
        self.user_modules: dict[str, ModuleType] = {}
        self.definitions: dict[int, object] = {}  # user code that can travel by value
        self.attributes: defaultdict[int, dict[str, Any]] = defaultdict(dict)  # of user modules
        # Labels of what cannot, by the module to import and a chain that starts at a module.
        self.references: dict[tuple[str, Chain], str] = {}
        self.settings: dict[tuple[str, str], str] = {}  # digests, by library module and name
        self.outputs: dict[int, Any] = {}  # streams and files that code may write to
        self._builds: dict[Owner, str] = {}
        self._finder = PathFinder()
        self._paths: dict[str, str | None] = {}
        self._open: list[tuple[object, int]] = []
        self._describers: dict[type, Callable[[Any], Any]] = {}

    def describe(self, value: Any) -> Any:
        cls = type(value)
        if cls in SCALARS:
            if cls is str:
                self.note_text(value)
            return value
        if cls not in self._describers:
            self._describers[cls] = self._describer(cls)
        return self._describers[cls](value)

    def named(self, items: Iterable[tuple[str, Any]], where: str) -> list[Any]:
        """Attributes or variables, whose order does not matter."""
        described = []
        for name, value in sorted(items):
            try:
                described.append((name, value if type(value) in _QUIET else self.describe(value)))
            except Unfingerprintable as error:
                error.route.append(f"`{name}` of {where}")
                raise
        return described

    def unordered(self, items: Iterable[Any]) -> Any:
        edges, described = self.current.edges, []
        for item in items:
            start = len(edges)
            described.append((digest(self.describe(item)), edges[start:]))
            del edges[start:]
        described.sort(key=lambda pair: pair[0])
        edges += [edge for _, own_edges in described for edge in own_edges]
        return ("set", [item for item, _ in described])

    def cells(self, items: Sequence[Any]) -> Any:
        """A run of values, at C speed where they are scalars or flat records."""
        if len(items) < _MANY:
            return [self.describe(item) for item in items]
        if len(items) > _RUN:
            return ("runs", [self.cells(items[n : n + _RUN]) for n in range(0, len(items), _RUN)])
        kinds = set(map(type, items))
        if kinds <= SCALARS:
            if str in kinds:
                self.note_cells(items if len(kinds) == 1 else [c for c in items if type(c) is str])
            return digest(items)
        if kinds in ({dict}, {list}, {tuple}):
            values = map(dict.values, items) if kinds == {dict} else ()
            flat = [*chain.from_iterable(items), *chain.from_iterable(values)]
            if set(map(type, flat)) <= SCALARS:
                return (kinds.pop().__name__, list(map(len, items)), self.cells(flat))
        return [self.describe(item) for item in items]

    def labels(self, value: Any) -> Any:
        """Names of columns, which name no files even where a folder is called the same."""
        before = set(self.current.facts)
        description = self.describe(value)
        self.current.facts -= {fact for fact in self.current.facts - before if fact[0] == "path"}
        return description

    def note_text(self, text: str) -> None:
        if text not in self._paths:
            self._paths[text] = self._finder.possible(text)
        if path := self._paths[text]:
            self.current.facts.add(("path", path))

    def note_cells(self, texts: Sequence[str]) -> None:
        self.current.facts.update(("path", path) for path in self._finder.existing(texts))

    def library(self, owner: Owner) -> str:
        if owner not in self.libraries:
            self.libraries[owner] = builds(owner)
            self._builds[owner] = digest(sorted(self.libraries[owner].items()))
        if owner != PYTHON:
            self.current.facts.add(("library", owner.name))
        return self._builds[owner]

    def _describer(self, cls: type) -> Callable[[Any], Any]:
        if cls in (list, tuple, dict, MappingProxyType):
            return self._container
        if cls in (set, frozenset):
            return lambda items: (cls.__name__, self.unordered(items))
        if issubclass(cls, _INERT):
            return lambda _: ("inert",)
        if describe := code.describer(cls):
            return partial(self.link, describe=partial(describe, self), keep=True)
        if describe := data.describer(cls):
            return partial(self.link, describe=partial(describe, self), keep=False)
        ignored = _ignored_attributes(cls)
        instance = partial(self._plain, ignored) if _is_plain(cls) else self._reduced
        return partial(self.link, describe=instance, keep=hasattr(cls, "get_params"))

    def _container(self, value: Any) -> Any:
        if value is sys.modules:
            return (_SINGLETONS[id(value)],)
        mark = (self.current, id(value))
        if mark in self._open:
            return ("enclosing", len(self._open) - self._open.index(mark))
        self._open.append(mark)
        try:
            if isinstance(value, list | tuple):
                return (type(value).__name__, self.cells(value))
            return ("dict", self.cells(list(value)), self.cells(list(value.values())))
        finally:
            self._open.pop()

    def _plain(self, ignored: tuple[str, ...], value: Any) -> Any:
        cls, state = type(value), value.__dict__
        if ignored:
            state = {name: item for name, item in state.items() if name not in ignored}
        if "memory" in state and _caches_steps(value):
            state = {**state, "memory": True}
        return (self.describe(cls), self.named(state.items(), cls.__name__))

    def _reduced(self, value: Any) -> Any:
        """An object with state outside its `__dict__`, as pickle would rebuild it."""
        cls = type(value)
        if id(value) in _SINGLETONS:
            return (_SINGLETONS[id(value)],)
        if is_output(value):
            self.outputs[id(value)] = value
            return ("inert",)
        if isinstance(value, os.PathLike):
            self.current.facts.add(("path", os.fsdecode(value)))
        if isinstance(value, _GENERATORS):
            self.current.facts.add(("generator", value))
        if isinstance(value, weakref.ref):
            return ("weak", self.describe(value()))
        if isinstance(value, WEAK_DICTS):
            return (self.describe(cls), self.describe(dict(value)))
        if isinstance(value, threading.local):
            return self._plain((), value)
        if isinstance(value, BuiltinFunctionType) and (named := code.by_name(self, value)):
            return named
        recipe = _reduce(value)
        # What user code leaves out of a pickle still acts in this process.
        own = getattr(value, "__dict__", {}) if code.is_users(cls) else {}
        if isinstance(recipe, str):
            return (code.describe_global(self, value, recipe), self.named(own.items(), recipe))
        build, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        ignored = _ignored_attributes(cls)
        if type(state) is dict and all(type(name) is str for name in state):
            state = self.named([it for it in state.items() if it[0] not in ignored], cls.__name__)
        else:
            state = self.describe(state)
        attributes = self.named([it for it in own.items() if it[0] not in ignored], cls.__name__)
        if isinstance(value, set | frozenset):
            arguments = set(value)
        rest = (cls, build, arguments, list(items or ()), list(pairs or ()))
        return (attributes, state, [self.describe(part) for part in rest])


class _Plain:
    pass


def is_output(value: object) -> bool:
    """A standard stream, or a file that can only be written."""
    if any(value is it for it in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)):
        return True
    return isinstance(value, io.IOBase) and (value.closed or not value.readable())


def _is_plain(cls: type) -> bool:
    """Whether an instance's `__dict__` is all of its state, and all of it counts."""
    for base in cls.__mro__[:-1]:
        members = vars(base)
        custom = {"__reduce__", "__reduce_ex__", "__getstate__", "__fspath__"} & members.keys()
        if (custom and base.__module__ != "sklearn.base") or members.get("__slots__"):
            return False
        if "__new__" in members and not isinstance(members["__new__"], staticmethod):
            return False
    if issubclass(cls, (os._Environ, io.IOBase, *WEAK_DICTS)):
        return False
    return cls.__dictoffset__ != 0 and cls.__basicsize__ <= _Plain.__basicsize__


def _ignored_attributes(cls: type) -> tuple[str, ...]:
    if cls.__module__ == "sklearn.utils._metadata_requests":
        return ("owner",)  # only for error messages, and possibly the fitted original
    return tuple(getattr(cls, "_unkeyed", ()))


def _caches_steps(value: Any) -> bool:
    """A pipeline with `memory`: where it keeps fitted steps changes no result."""
    is_pipeline = type(value).__module__ in ("sklearn.pipeline", "imblearn.pipeline")
    return is_pipeline and type(value.memory).__name__ in ("str", "Memory")


def _reduce(value: Any) -> Any:
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        return reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        name = f"{type(value).__module__}.{type(value).__qualname__}"
        raise Unfingerprintable(f"a `{name}` object ({error})") from error
