"""Sorts the events that matter to a result from those of Python's and libraries' machinery."""

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from gridrun.keys.libraries import GRIDRUN, PYTHON, owner_of, owner_of_file

_SYSTEM = ("/proc/", "/sys/", "/dev/")
_IMPORTERS = (
    *("importlib._bootstrap", "_frozen_importlib", "zipimport"),
    *("importlib.metadata", "importlib_metadata"),  # a search for plugins lists all of sys.path
)
_MACHINERY = (
    *("multiprocessing", "ctypes.util", "inspect", "traceback", "warnings"),
    *("_py_warnings", "threadpoolctl", "joblib.memory", "joblib._store_backends", "joblib.disk"),
    *("joblib.externals", "joblib._memmapping_reducer", "numba.core.caching", "coverage"),
)
_PLUMBING = ("joblib", "threadpoolctl", "numba", "coverage")
_LISTINGS = ("os.listdir", "os.scandir")
_RUNNERS = ("worker", "mapstar", "starmapstar")  # of a thread pool, which runs the user's calls
_HOUSEKEEPING = ("rmtree", "_rmtree", "makedirs", "mkdir", "_get_default_tempdir")


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def interpret(event: str, arguments: tuple[Any, ...], frame: FrameType) -> list[tuple[str, str]]:
    """An event as (action, name) pairs; none if it cannot matter."""
    if event in ("variable", "assignment"):
        return [(event, arguments[0])] if _user_asks(frame) else []
    if event == "exec":
        return _imported(arguments[0])
    if not isinstance(arguments[0], str | bytes | os.PathLike | None):
        return []  # a descriptor, whose opening was seen
    path = os.fsdecode(arguments[0] or ".")
    if _is_machinery(frame, event) or is_ignored(path):
        return []
    if event == "open":
        return [(action, path) for action in _opening(path, arguments[2])]
    if event == "os.rename":
        target = os.fsdecode(arguments[1])
        return [("file", path), ("write" if os.path.isdir(path) else "create", target)]
    if event == "os.mkdir":
        return [] if os.path.exists(path) else [("create", path)]
    if event == "sqlite3.connect":
        path = path.removeprefix("file:").partition("?")[0]
        return [] if path in (":memory:", ".") else [("file", path), ("file", f"{path}-wal")]
    if event == "expansion":
        return [("named", path)] * os.path.isfile(path)
    if event == "stat":
        return [("exists", path)] + [("named", path)] * os.path.isfile(path)
    return [("listing" if event in _LISTINGS else "file", path)]


def is_ignored(path: str) -> bool:
    full = os.path.abspath(path)
    if full.startswith(_SYSTEM) and not full.startswith("/dev/shm/"):
        return True
    return "__pycache__" in full or owner_of_file(full) is not None


def _opening(path: str, flags: int) -> list[str]:
    if os.path.isdir(path):  # as tempfile does on its way to a new file
        return []
    if flags & os.O_EXCL and os.path.lexists(path):
        return ["exists"]
    if flags & (os.O_TRUNC | os.O_EXCL):
        return ["create"]
    if flags & os.O_WRONLY:
        return ["write"]
    return ["file", "write"] if flags & os.O_RDWR else ["file"]


def _imported(code: Any) -> list[tuple[str, str]]:
    if getattr(code, "co_name", "") != "<module>" or not os.path.isfile(file := code.co_filename):
        return []
    owner = owner_of_file(file)
    if owner is None:
        return [("import", f"file:{file}")]
    is_top = getattr(sys.modules.get(owner.name), "__dict__", {}).get("__file__") == file
    return [("import", f"library:{owner.name}")] if is_top and owner != GRIDRUN else []


def _user_asks(start: FrameType) -> bool:
    """Whether user code uses a variable, directly or through the likes of `os.getenv`."""
    for frame in stack(start):
        owner = owner_of(frame.f_globals)
        if owner != PYTHON:
            return owner is None
        name = frame.f_globals.get("__name__")
        if name not in (
            "os",
            "collections.abc",
            "_collections_abc",
            "posixpath",
            "ntpath",
            "string",
        ):
            return False
        if frame.f_code.co_name in ("get_exec_path", "__repr__"):
            return False
    return False


def _is_machinery(start: FrameType, event: str) -> bool:
    direct = True  # no library with purposes of its own stands between
    for frame in stack(start):
        owner, name = owner_of(frame.f_globals), frame.f_globals.get("__name__", "")
        if owner is None or owner == GRIDRUN:
            return False
        if name in _IMPORTERS:
            return True
        direct = direct and (owner == PYTHON or owner.name in _PLUMBING)
        if direct and name.startswith(_MACHINERY) and frame.f_code.co_name not in _RUNNERS:
            return True
        if direct and event == "stat" and name == "shutil":
            return True
        if direct and event != "os.mkdir" and frame.f_code.co_name.startswith(_HOUSEKEEPING):
            return True
    return False
