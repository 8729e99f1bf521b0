"""Watches running code for the files and environment variables that its result depends on."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import takewhile
from operator import is_not
from types import FrameType
from typing import Any, Self

from gridrun.keys import events, hooks, retention
from gridrun.keys.files import (
    ABSENT,
    FOLDER,
    UNKNOWN,
    file_digest,
    files_called,
    folder_contents,
    is_broad,
)
from gridrun.keys.findings import family, folder_state, merge, state_of
from gridrun.keys.hooks import active, thread, unwatched

_INPUTS = ("file", "named", "listing", "exists")


class _Log:
    """What one watch saw. Most watches see nothing, and never make one."""

    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self.read: dict[str, str] = {}  # the part of `found` that a cache may have kept
        self.snapshot = retention.Snapshot()
        self.folders: dict[str, dict[str, str]] = {}
        self.written: set[str] = set()  # absolute, as is `created`
        self.created: set[str] = set()
        self.left: set[str] = set()
        self.assigned: set[str] = set()  # variables, whose earlier values no longer matter

    def cover(self, names: list[str]) -> None:
        """Take the state of what parameters name, since a C library's reads cannot be seen."""
        paths = [os.path.expanduser(name) for name in names]
        for path in paths:
            if events.is_ignored(path):
                continue
            state = file_digest(path)
            if state != FOLDER:
                self.found[f"named:{path}"] = state
            elif not is_broad(path):
                self.folders[path] = folder_contents(path)
            else:  # too much to cover, but the code may join it to another name
                paths += [file for name in names for file in files_called(path, name)]

    def note(self, action: str, name: str, frames: list[FrameType], own_thread: bool) -> None:
        if action in ("create", "write"):
            self.left.add(name)
            if own_thread:  # another thread may be a stranger that rewrites an input
                self.written.add(os.path.abspath(name))
                self.created.update([os.path.abspath(name)] * (action == "create"))
        elif action == "import":
            retention.retain(imported := {name: state_of(name)})
            merge(self.found, imported)
        elif action == "assignment":
            self.assigned.update([name] * own_thread)
        elif not self._is_own_making(action, name):
            self.snapshot.add(frames)
            if (key := f"{action}:{name}") not in self.read:
                self.read[key] = state_of(key)
                merge(self.found, {key: self.read[key]})

    def share_retained(self) -> None:
        if self.read and self.snapshot.changed():
            retention.retain({k: v for k, v in list(self.read.items()) if self._counts(k, v)})

    def finish(self) -> dict[str, str]:
        self.share_retained()
        found = {key: state for key, state in list(self.found.items()) if self._counts(key, state)}
        for folder, contents in self.folders.items():
            inside = os.path.join(os.path.abspath(folder), "")
            outputs = {family(it[len(inside) :]) for it in self.written if it.startswith(inside)}
            found[f"folder:{folder}|{','.join(sorted(outputs))}"] = folder_state(contents, outputs)
        found.update((f"left:{it}", "True") for it in list(self.left) if os.path.lexists(it))
        return found

    def _is_own_making(self, action: str, name: str) -> bool:
        return name in self.assigned if action == "variable" else _is_within(name, self.created)

    def _counts(self, key: str, state: str) -> bool:
        kind, _, name = key.partition(":")
        if kind not in _INPUTS:
            return True
        if kind == "named" and os.path.abspath(name) in self.written:
            return False
        is_gone = state != ABSENT and not os.path.lexists(name)
        return not (is_gone and _is_within(name, {tempfile.gettempdir()}) and kind != "named")


def _is_within(path: str, places: set[str]) -> bool:
    full = os.path.abspath(path)
    return full in places or any(full.startswith(place + os.sep) for place in list(places))


class Reads:
    """A context that finds what the code inside reads. Pass it a `Fingerprint`'s `paths`.

    Afterwards `found` holds digests for `ReadChecker`, and has gone to the enclosing `Reads` too.
    """

    __slots__ = ("_depth", "_entry", "_log", "_paths", "_retained", "found")
    _installed = False

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._paths = paths
        self._depth = 0
        self._log: _Log | None = None
        self.found: dict[str, str] = {}

    def __enter__(self) -> Self:
        if not Reads._installed:
            hooks.install(_on_event)
            Reads._installed = True
        self._depth += 1
        if self._depth == 1:
            entry: FrameType | None = sys._getframe(1)
            while entry and entry.f_code.co_name in ("__enter__", "enter_context"):
                entry = entry.f_back
            self._entry = entry  # code from here outwards is not the task's
            self._retained: list[dict[str, str]] = []
            if self._paths:
                self._cover()
        thread.watches.append(self)
        active.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        watches = thread.watches
        watches.pop()
        self._depth -= 1
        if not self._depth:
            self._entry = None
            if self._log or len(active) > 1 or any(self._retained):
                with unwatched():
                    self._finish(watches[:-1])
        active.remove(self)

    @property
    def log(self) -> _Log:
        if self._log is None:
            self._log = _Log()
        return self._log

    def _cover(self) -> None:
        names = []
        for path in self._paths:
            if isinstance(path, str) and path[:1] == retention.SCOPE_MARK:
                self._retained.append(retention.scope(path))
            else:
                names.append(os.fsdecode(path))
        if names:
            with unwatched():
                self.log.cover(names)

    def _finish(self, enclosing: list[Any]) -> None:
        others = [watch for watch in list(active) if watch is not self and watch not in enclosing]
        for other in others:
            if other._log:  # a task in another thread may have filled a cache that this one used
                other._log.share_retained()
        log, self._log = self._log, None
        if log:
            merge(self.found, log.finish())
        for retained in self._retained:
            merge(self.found, dict(retained))
        if not self.found:
            return
        if enclosing and enclosing[-1]:
            merge(enclosing[-1].log.found, self.found)
        elif not enclosing and threading.current_thread() is not threading.main_thread():
            for other in others:  # any of them may have started this thread
                merge(other.log.found, self.found)


def note_reads(found: Mapping[str, str]) -> None:
    """Add the findings of reused work to the enclosing `Reads`, if there is one."""
    if found:
        for watch in _audience(thread.watches):
            merge(watch.log.found, found)


def _audience(watches: list[Any]) -> list[Reads]:
    """A thread's watches, as far out as is not hidden. Without any, it may work for any watch."""
    if watches or threading.current_thread() is threading.main_thread():
        return list(takewhile(bool, reversed(watches)))
    return list(active)


def _on_event(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    own = thread.watches[:-1]  # the last hides this function's own I/O
    audience = _audience(own)
    try:
        for action, name in events.interpret(event, arguments, frame) if audience else ():
            for watch in audience:
                frames = list(takewhile(partial(is_not, watch._entry), events.stack(frame)))
                watch.log.note(action, name, frames, own_thread=bool(own))
    except Exception as error:  # must not reach the watched code; the task will run again instead
        for watch in audience:
            watch.log.found[f"file:<unseen, after {type(error).__name__}>"] = UNKNOWN
