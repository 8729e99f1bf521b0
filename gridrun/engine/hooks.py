"""Process-wide hooks that are installed only while some task is running."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_callers = threading.local()


def mark_caller() -> None:
    """This thread runs a search of its own, so what it does is no other thread's task's doing."""
    _callers.marked = True


class Hook(Generic[T]):
    """Keeps the listeners of each thread. `install` returns the function that undoes it."""

    def __init__(self, install: Callable[[], Callable[[], object]]) -> None:
        self._install = install
        self._uninstall: Callable[[], object] | None = None
        self._stacks: dict[int, list[T]] = {}
        self._lock = threading.Lock()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._forget)

    def push(self, listener: T) -> None:
        with self._lock:
            if not self._stacks:
                self._uninstall = self._install()
            self._stacks.setdefault(threading.get_ident(), []).append(listener)

    def pop(self) -> None:
        with self._lock:
            stack = self._stacks[threading.get_ident()]
            stack.pop()
            if not stack:
                del self._stacks[threading.get_ident()]
            if not self._stacks and self._uninstall:
                self._uninstall()

    def own(self) -> T | None:
        stack = self._stacks.get(threading.get_ident())
        return stack[-1] if stack else None

    def listeners(self) -> list[T]:
        """This thread's innermost listener. A thread with none may have been started by any."""
        if own := self.own():
            return [own]
        if threading.current_thread() is threading.main_thread() or hasattr(_callers, "marked"):
            return []
        return [top for stack in list(self._stacks.values()) for top in stack[-1:]]

    @property
    def held_by_others(self) -> bool:
        return bool(self._stacks) and not self.own()

    def _forget(self) -> None:
        if self._stacks and self._uninstall:
            self._uninstall()
        self._stacks, self._lock = {}, threading.Lock()
