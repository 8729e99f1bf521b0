"""Reports this process's use of files and environment variables, from the first watch on."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from types import FrameType
from typing import Any

Listener = Callable[[str, tuple[Any, ...], FrameType], None]

_EVENTS = frozenset(
    [
        "open",
        "os.listdir",
        "os.scandir",
        "os.mkdir",
        "os.rename",
        "exec",
        "sqlite3.connect",
        "ctypes.dlopen",
    ]
)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.watches: list[Any] = []  # innermost last; None hides what is before it


thread = _Thread()
active: list[Any] = []  # the watches of all threads
_listeners: list[Listener] = []
_lock = threading.Lock()


class unwatched:
    """A context in which this thread's I/O is hidden from enclosing `Reads`."""

    __slots__ = ()

    def __enter__(self) -> None:
        thread.watches.append(None)

    def __exit__(self, *error: object) -> None:
        thread.watches.pop()


def install(listener: Listener) -> None:
    with _lock:
        if _listeners:
            return
        _listeners.append(listener)
        sys.addaudithook(_audit)
        # Python audits neither the environment nor os.stat, on which existence checks rest.
        if type(os.environ) is os._Environ:
            os.environ.__class__ = _WatchedEnvironment
        _watch_stat()
        _watch_expansion()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and active:
        _report(event, arguments)


def _report(event: str, arguments: tuple[Any, ...]) -> None:
    watches = thread.watches
    if not watches or watches[-1] is not None:
        with unwatched():
            if frame := sys._getframe(1).f_back:
                _listeners[0](event, arguments, frame)


class _WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        if active and isinstance(name, str):
            _report("variable", (name,))
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        if active:
            _report("assignment", (name,))

    def __iter__(self) -> Iterator[str]:
        if active:
            _report("variable", ("",))
        return super().__iter__()


def _watch_stat() -> None:
    original = os.stat

    @wraps(original)
    def stat(path: Any, **options: Any) -> os.stat_result:
        if active and options.get("dir_fd") is None:
            _report("stat", (path,))
        return original(path, **options)

    stat.__module__ = "os"  # where pickle finds it
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(stat)
    os.stat = stat


def _watch_expansion() -> None:
    """polars and pyarrow expand a path in Python, and then read it out of Python's sight."""
    original = os.path.expanduser

    @wraps(original)
    def expanduser(path: Any) -> Any:
        expanded = original(path)
        if active:
            _report("expansion", (expanded,))
        return expanded

    os.path.expanduser = expanduser
