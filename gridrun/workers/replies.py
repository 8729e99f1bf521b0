"""Pickling of what a worker sends back."""

import io
import pickle
import sys
import traceback
from contextlib import suppress
from functools import reduce
from typing import Any

import cloudpickle


class RemoteTraceback(Exception):
    """The traceback of an exception, as it was in the worker."""


class _ReplyPickler(cloudpickle.Pickler):
    """Maps a script's classes back to the caller's own, so that `except` and `isinstance` work."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type):
            if obj.__module__ != "__main__" and _named(obj.__module__, obj.__qualname__) is obj:
                return NotImplemented
            if obj.__module__ != "builtins":
                return _callers_class, (obj.__module__, obj.__qualname__, id(obj), _by_value(obj))
        return super().reducer_override(obj)


def dump_reply(reply: Any) -> bytes:
    stream = io.BytesIO()
    _ReplyPickler(stream, protocol=5).dump(reply)
    return stream.getvalue()


class Portable:
    """An exception that arrives with its traceback, even if its class cannot be unpickled."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        text = "".join(traceback.format_exception(self.error))
        try:
            pickled = dump_reply(self.error)
        except Exception:  # its text still arrives
            pickled = b""
        return _rebuild_error, (pickled, f"{type(self.error).__name__}: {self.error}", text)


def _rebuild_error(pickled: bytes, summary: str, text: str) -> Portable:
    try:
        error = pickle.loads(pickled)
    except Exception:  # an exception whose constructor does not take its own `args`
        error = RuntimeError(summary)
    error.__cause__ = RemoteTraceback(f"\n{text}")
    return Portable(error)


def _named(module: str, qualname: str) -> Any:
    return reduce(
        lambda owner, name: getattr(owner, name, None), qualname.split("."), sys.modules.get(module)
    )


def _by_value(cls: type) -> bytes:
    with suppress(Exception):  # needed only for a class that the caller does not have
        return bytes(cloudpickle.dumps(cls))
    return b""


def _callers_class(module: str, qualname: str, address: int, by_value: bytes) -> Any:
    if (named := _named(module, qualname)) is not None:
        return named
    # A class defined in a function: a forked worker has it at the caller's address.
    namesakes = [c for c in subclasses(object) if c.__qualname__ == qualname]
    inherited = next((c for c in namesakes if id(c) == address), None)
    return inherited or pickle.loads(by_value)


def subclasses(base: type) -> set[type]:
    """`base` and every loaded class that derives from it."""
    found, frontier = {base}, [base]
    while frontier:
        children: set[type] = set(type.__subclasses__(frontier.pop())) - found
        found |= children
        frontier += children
    return found
