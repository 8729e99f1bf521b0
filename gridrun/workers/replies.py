"""Pickling of what a worker sends back."""

import io
import pickle
import sys
import traceback
from contextlib import suppress
from functools import reduce
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_CLASS as _TRACKING_IDS
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID as _TRACKED_CLASSES


class RemoteTraceback(Exception):
    """The traceback of an exception, as it was in the worker."""


class _ReplyPickler(cloudpickle.Pickler):
    """Maps a script's classes back to the caller's own, so that `except` and `isinstance` work."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type):
            named = _named(obj.__module__, obj.__qualname__) is obj
            if obj.__module__ == "builtins" or (named and obj.__module__ != "__main__"):
                return super().reducer_override(obj)
            by_value = b"" if named else _by_value(obj)  # it drags along the globals that it uses
            name = obj.__module__, obj.__qualname__
            return _callers_class, (*name, id(obj), _TRACKING_IDS.get(obj), by_value)
        return super().reducer_override(obj)


def dump_reply(reply: Any) -> bytes:
    with suppress(Exception):  # the usual reply holds only classes that both sides can import
        if b"__main__" not in (pickled := pickle.dumps(reply, protocol=5)):
            return pickled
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


def _callers_class(
    module: str, qualname: str, address: int, tracking_id: str | None, by_value: bytes
) -> Any:
    # Unpickling a class that was sent would find it too, but put copies in place of its methods.
    if (sent := _TRACKED_CLASSES.get(tracking_id)) is not None:
        return sent
    # A forked worker has it at the caller's address, even if its name has passed to another.
    named = _named(module, qualname)
    for cls in (named,) if id(named) == address else subclasses(object):
        if id(cls) == address and cls.__qualname__ == qualname:
            return cls
    return pickle.loads(by_value) if named is None else named


def subclasses(base: type) -> set[type]:
    """`base` and every loaded class that derives from it."""
    found, frontier = {base}, [base]
    while frontier:
        children: set[type] = set(type.__subclasses__(frontier.pop())) - found
        found |= children
        frontier += children
    return found
