"""Describes functions, classes and modules: a library's by name, the user's by what they hold."""

from __future__ import annotations

import functools
import re
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from gridrun.keys import lru, modules
from gridrun.keys.bytecode import Summary, summarise
from gridrun.keys.digests import Unfingerprintable, digest
from gridrun.keys.libraries import PYTHON, owner_of, owner_of_name
from gridrun.keys.modules import find, label

if TYPE_CHECKING:
    from gridrun.keys.values import Walker

# Documentation, locations, and caches that Python fills as it goes.
_INCIDENTAL = {
    *("__doc__", "__annotations__", "__annotate__", "__annotate_func__", "__signature__"),
    *("__module__", "__firstlineno__", "__dict__", "__weakref__", "__static_attributes__"),
    *("__slotnames__", "_abc_impl", "__annotations_cache__", "__classdictcell__"),
}
_ANY_GLOBAL = {"globals", "eval", "exec"}
_ANY_MODULE = {"import_module", "__import__"}
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_SLOTS = (
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
)
_WRAPPED: dict[Any, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    **dict.fromkeys(_SLOTS, ("__objclass__", "__name__")),
}


def describer(cls: type) -> Callable[[Walker, Any], Any] | None:
    if issubclass(cls, type):
        return _class
    if issubclass(cls, modules.MODULES):
        return modules.describe_whole
    if cls is types.FunctionType:
        return _function
    if cls is types.CodeType:
        return lambda walker, code: ("code", summarise(code).digest)
    if cls is lru.Wrapper:
        return _cached_function
    if cls.__module__.startswith("numba.") and callable(cls) and hasattr(cls, "disable_compile"):
        return _compiled_function
    for base, names in _WRAPPED.items():
        if issubclass(cls, base):
            return functools.partial(_wrapper, names)
    return None


def is_users(cls: type) -> bool:
    return owner_of_name(cls.__module__) is None


def describe_global(walker: Walker, value: Any, name: str) -> Any:
    """An object that pickles as its name, such as a function written in C."""
    if type(value).__module__ in ("typing", "typing_extensions"):  # such as a TypeVar
        return (type(value).__name__, name)
    home = getattr(value, "__module__", None) or type(value).__module__
    if find(home, name.split(".")) is not value:
        homes = [
            key
            for key, module in list(sys.modules.items())
            if modules.is_extension(namespace := getattr(module, "__dict__", {}))
            and namespace.get(name) is value
        ]
        if not homes:
            raise Unfingerprintable(f"`{name}`, which no module defines")
        home = min(homes)
    if owner := owner_of_name(home):
        return (home, name, walker.library(owner))
    namespace = vars(sys.modules[home])
    if modules.is_extension(namespace):
        return (name, walker.describe(sys.modules[home]))
    walker.references[home, (home, name)] = label(name, namespace)
    return (name, walker.describe(type(value)))


def by_name(walker: Walker, value: Any) -> Any:
    """A library's own function or class, if that is what `value` is."""
    home, name = getattr(value, "__module__", None), getattr(value, "__qualname__", "")
    if home in sys.modules and (owner := owner_of_name(home)):
        found = find(home, name.split("."))
        if found is value or getattr(found, "__func__", None) is value:
            return (home, name, walker.library(owner))
    return None


def _wrapper(names: tuple[str, ...], walker: Walker, value: Any) -> Any:
    state = dict(getattr(value, "__dict__", {})) if isinstance(value, property) else {}
    state.update((name, getattr(value, name)) for name in names)
    state.pop("__doc__", None)
    return (walker.describe(type(value)), walker.named(state.items(), type(value).__name__))


def _cached_function(walker: Walker, function: Any) -> Any:
    if named := by_name(walker, function):
        return named
    # What it returns now may come from a file or a global that has changed since.
    parts = (function.__wrapped__, function.cache_parameters())
    description = ("cached", walker.describe(parts), walker.unordered(lru.entries(function)))
    walker.definitions[id(function)] = function
    return description


def _compiled_function(walker: Walker, function: Any) -> Any:
    fixed = [] if function._can_compile else sorted(map(str, function.signatures))
    options = (function.targetoptions, {name: str(it) for name, it in function.locals.items()})
    return (fixed, walker.describe((type(function), function.py_func, options)))


def _function(walker: Walker, function: types.FunctionType) -> Any:
    namespace = function.__globals__
    owner = owner_of(namespace)
    if owner and (named := by_name(walker, function)):
        return named
    description: Any
    if owner == PYTHON and hasattr(function, "registry"):  # singledispatch, without its cache
        description = ("dispatch", walker.describe(function.registry))
    elif owner:  # made by a library at run time, as by a decorator
        summary = summarise(function.__code__)
        description = (summary.digest, _bindings(walker, function, summary), walker.library(owner))
    else:
        return _user_function(walker, function)
    if owner_of_name(function.__module__ or "") is None:
        walker.definitions[id(function)] = function
    return description


def _user_function(walker: Walker, function: types.FunctionType) -> Any:
    namespace, summary = function.__globals__, summarise(function.__code__)
    where = label(function.__code__.co_qualname, namespace)
    for text in summary.strings:
        walker.note_text(text)
    if summary.names & _ANY_MODULE or {"sys", "modules"} <= summary.names:
        walker.current.facts.add(("any module", None))
    try:
        bindings = _bindings(walker, function, summary)
        used = _globals(walker, namespace, summary)
        imported = [
            modules.describe_import(walker, it, summary, namespace) for it in summary.imports
        ]
    except Unfingerprintable as error:
        error.route.append(where)
        raise
    walker.parts[where].add(digest((summary.digest, _literals(bindings))))
    modules.note_user_code(walker, namespace)
    walker.definitions[id(function)] = function
    return (function.__name__, summary.digest, bindings, used, imported)


def _bindings(walker: Walker, function: types.FunctionType, summary: Summary) -> list[Any]:
    """Defaults, attributes and closure."""
    bound = {f".{name}": it for name, it in vars(function).items() if name not in _INCIDENTAL}
    bound.update((f"{name}=", it) for name, it in (function.__kwdefaults__ or {}).items())
    bound.update((f"default {n}", it) for n, it in enumerate(function.__defaults__ or ()))
    through_modules = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            bound[name] = cell.cell_contents
        if isinstance(bound.get(name), modules.MODULES):
            chains = summary.variables.get(name, {()})
            through_modules.append((name, modules.describe_uses(walker, bound.pop(name), chains)))
    return walker.named(bound.items(), f"`{function.__name__}`") + through_modules


def computed_globals(namespace: dict[str, Any], summary: Summary) -> list[str]:
    """Globals that code can reach without naming them in an instruction."""
    if _ANY_GLOBAL & summary.globals.keys() or {"sys", "modules"} <= summary.names:
        return modules.public_names(namespace)
    if summary.names & {"query", "eval"}:  # pandas looks up "@name"
        return [
            name for name in re.findall(r"@(\w+)", " ".join(summary.strings)) if name in namespace
        ]
    return []


def _globals(walker: Walker, namespace: dict[str, Any], summary: Summary) -> list[Any]:
    uses = dict(summary.globals)
    uses.update((name, {()}) for name in computed_globals(namespace, summary))
    builtins = vars(sys.modules["builtins"])
    described = []
    for name, chains in sorted(uses.items()):
        if name in namespace:
            described.append((name, modules.describe_variable(walker, namespace, name, chains)))
        elif not isinstance(builtins.get(name, len), type | types.BuiltinFunctionType):
            with suppress(Unfingerprintable):  # such as a notebook's `display`
                described.append((name, walker.describe(builtins[name])))
    return described


def _literals(described: list[Any]) -> list[Any]:
    """Without references to other objects, so that an edit shows under one label only."""
    return [(name, it) for name, it in described if not isinstance(it, tuple) or len(it) > 1]


def _class(walker: Walker, cls: type) -> Any:
    home = sys.modules.get(cls.__module__)
    namespace = getattr(home, "__dict__", {"__name__": cls.__module__})
    owner = owner_of(namespace)
    fixed = cls.__flags__ & _IMMUTABLE_TYPE or not cls.__flags__ & _HEAP_TYPE
    if fixed and (owner := owner or owner_of_name(cls.__module__)):
        return (cls.__module__, cls.__qualname__, walker.library(owner))
    bases = [walker.describe(base) for base in (type(cls), *cls.__bases__)]
    if owner and (named := by_name(walker, cls)):
        return (named, bases, _patches(walker, cls))
    if modules.is_extension(namespace):
        return (cls.__qualname__, bases, walker.describe(home))
    where = label(cls.__qualname__, namespace)
    members = walker.named([it for it in vars(cls).items() if it[0] not in _INCIDENTAL], where)
    if owner:
        return (cls.__name__, bases, members, walker.library(owner))
    walker.parts[where].add(digest(([base.__name__ for base in cls.__bases__], _literals(members))))
    modules.note_user_code(walker, namespace)
    walker.definitions[id(cls)] = cls
    return (cls.__name__, bases, members)


def _patches(walker: Walker, cls: type) -> list[Any]:
    """User functions that were set on a library's class."""
    patches = [(name, it) for name, it in vars(cls).items() if _is_patch(it)]
    if patches:
        chain = (cls.__module__, *cls.__qualname__.split("."))
        walker.references[cls.__module__, chain] = f"the patched class `{cls.__qualname__}`"
    return walker.named(patches, f"`{cls.__qualname__}`")


def _is_patch(member: Any, depth: int = 3) -> bool:
    if type(member) is types.FunctionType:
        namespace = member.__globals__
        if owner_of(namespace) is None:  # a library's generated code belongs to no module
            return "__file__" in namespace or namespace.get("__name__") in sys.modules
        member = vars(member).get("__wrapped__")
    elif type(member) in (staticmethod, classmethod):
        member = member.__func__
    elif type(member) is property:
        member = member.fget
    elif type(member) in (functools.partial, functools.partialmethod, functools.cached_property):
        member = member.func
    else:
        return False
    return depth > 0 and _is_patch(member, depth - 1)
