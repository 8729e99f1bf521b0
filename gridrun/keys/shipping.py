"""Makes cloudpickle send the very code that was fingerprinted, not a name to import."""

import importlib
import os
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any, TypeVar

import cloudpickle

from gridrun.keys import lru
from gridrun.keys.bytecode import summarise
from gridrun.keys.code import computed_globals
from gridrun.keys.libraries import owner_of, owner_of_name
from gridrun.keys.modules import MODULES, ShippedModule, find, is_extension
from gridrun.keys.values import LOCKS, WEAK_DICTS, Walker, is_output

_RUN = uuid.uuid4().hex
_ORDINARY = cloudpickle.Pickler.reducer_override
_lock = threading.Lock()
_shipping: list[Walker] = []


def _process() -> str:
    return f"{_RUN} {os.getpid()}"


@contextmanager
def shipping(walker: Walker) -> Iterator[None]:
    # cloudpickle's own switch is per module, and sends all of a module, picklable or not.
    with _lock:
        _shipping.append(walker)
        cloudpickle.Pickler.reducer_override = _reduce
    try:
        yield
    finally:
        with _lock:
            _shipping.remove(walker)
            if not _shipping:
                cloudpickle.Pickler.reducer_override = _ORDINARY


def track_classes(walker: Walker) -> None:
    """Have a process that is forked from now on take a class that it is sent for its own copy.

    Otherwise the objects that it inherited would be no instances of the class that its code names.
    """
    for definition in walker.definitions.values():
        if isinstance(definition, type):
            cloudpickle.cloudpickle._get_or_create_tracker_id(definition)


def _reduce(pickler: Any, value: Any) -> Any:
    cls, key, walkers = type(value), id(value), list(_shipping)
    if any(key in walker.definitions and key in walker.nodes for walker in walkers):
        return _reduce_definition(pickler, value)
    if issubclass(cls, MODULES) and not owner_of(vars(value)) and not is_extension(vars(value)):
        used = [walker.attributes[key] for walker in walkers if key in walker.attributes]
        if used:
            return _reduce_module(pickler, value, {k: v for it in used for k, v in it.items()})
    if cls is TypeVar and not owner_of_name(value.__module__):
        return (partial(TypeVar, bound=value.__bound__), (value.__name__, *value.__constraints__))
    if cls in LOCKS:
        return (_new_lock, (cls.__name__,))
    if cls in WEAK_DICTS:
        return (cls, (dict(value),))
    if cls is threading.local:
        return (cls, (), vars(value))
    if is_output(value):
        return _reduce_output(value)
    return _ORDINARY(pickler, value)


def _reduce_definition(pickler: Any, value: Any) -> Any:
    if type(value) is lru.Wrapper:
        recipe = lru.reduce(value)
    elif type(value) is FunctionType:
        recipe = pickler._dynamic_function_reduce(value)
        if owner_of(namespace := value.__globals__) is None:
            summary = summarise(value.__code__)  # cloudpickle overlooks those of a nested class
            names = namespace.keys() & {*summary.globals, *computed_globals(namespace, summary)}
            recipe[2][1]["__globals__"].update((name, namespace[name]) for name in names)
    else:
        recipe = cloudpickle.cloudpickle._dynamic_class_reduce(value)
    home, name = value.__module__, getattr(value, "__qualname__", "")
    importable = home != "__main__" and find(home, [name]) is value
    place = (home, name) if importable else None
    return (*recipe[:5], partial(_restore, recipe[5], _process(), place, list(vars(value))))


def _restore(
    fill: Callable[[Any, Any], None],
    sender: str,
    home: tuple[str, str] | None,
    members: list[str],
    new: Any,
    state: Any,
) -> None:
    """Fill a definition in and give it its name here, so that plain pickle can find it too."""
    if sender == _process() and isinstance(new, type):
        return  # cloudpickle hands back the original class, which must keep its own methods
    for name in vars(new).keys() - members if isinstance(new, type) else ():
        if not name.startswith("__"):
            delattr(new, name)  # a kept worker has the class already, with what earlier calls left
    fill(new, state)
    if home and sender != _process():
        try:
            module = importlib.import_module(home[0])
        except Exception:  # not on this host, or broken since; the shipped code needs no module
            return
        setattr(module, home[1], new)


def _reduce_module(pickler: Any, module: Any, attributes: dict[str, Any]) -> Any:
    namespace = vars(module)
    shared = pickler.globals_ref.setdefault(id(namespace), {})
    names = ("__package__", "__name__", "__path__", "__file__")
    shared.update((name, namespace[name]) for name in names if name in namespace)
    return (ShippedModule, (shared,), attributes)


def _reduce_output(stream: Any) -> Any:
    for name in ("stdout", "stderr"):
        if stream is getattr(sys, name) or stream is getattr(sys, f"__{name}__"):
            return (getattr, (sys, name))
    if stream.closed or not isinstance(getattr(stream, "name", None), str):
        return NotImplemented
    stream.flush()  # or what it holds would later overwrite what workers append
    encoding = getattr(stream, "encoding", None)
    return (open, (stream.name, "a", 1, encoding) if encoding else (stream.name, "ab", 0))


def _new_lock(kind: str) -> Any:
    return next(create for cls, create in LOCKS.items() if cls.__name__ == kind)()
