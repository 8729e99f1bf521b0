"""Starting and ending one worker process.

A fork takes milliseconds where a new interpreter takes seconds, but is safe only in a process with
no other threads: the child would wait for ever on their locks. Elsewhere loky starts the worker.
"""

import multiprocessing
import multiprocessing.util
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.externals.loky.backend.context import get_context

from gridrun.workers.contract import Code
from gridrun.workers.parcels import live_parcels
from gridrun.workers.serve import Birth, flush, serve

_FORK_AWARE_THREADS = {"jemalloc_bg_thd"}
_THREAD_EXIT_CHECKS = 10
_KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


@dataclass
class Child:
    process: Any
    connection: Connection
    forked: bool
    holds: set[str] = field(default_factory=set)  # tokens of parcels

    def kill(self) -> None:
        _kill(self.process)
        self.connection.close()

    def kill_with_descendants(self) -> None:
        """For a fit that is cut short, and so cannot end the programs that it has started."""
        descendants = _descendants(self.process.pid) if self.process.is_alive() else []
        self.kill()
        for pid in descendants:
            with suppress(ProcessLookupError, PermissionError):  # gone, or another user's
                os.kill(pid, _KILL)

    def cause_of_death(self) -> str:
        # It may be a moment from its exit, or may only have closed its pipe.
        patience = time.monotonic() + 1
        while self.process.is_alive() and time.monotonic() < patience:
            time.sleep(0.001)
        self.kill()
        self.process.join()
        code = self.process.exitcode
        if code is None or code >= 0:
            return f"its process exited with status {code}"
        name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
        hint = ", as it is when memory runs out" if name == "SIGKILL" else ""
        return f"its process was ended by {name} ({signal.strsignal(-code)}){hint}"


def launch(environment: dict[str, str], code: Code) -> Child:
    if code.may_fork and can_fork():
        flush(code.outputs)
        child = _start(environment, forked=True, outputs=code.outputs)
        if _alone_after_fork():
            return child
        child.kill()
        child.process.join()
    return _start(environment, forked=False)


def can_fork() -> bool:
    """Whether a fork is worth trying. A program that asked for `spawn` gets none."""
    asked = multiprocessing.get_start_method(allow_none=True)
    if sys.platform != "linux" or asked == "spawn" or threading.active_count() > 1:
        return False
    with suppress(KeyError, AttributeError, ValueError):  # numba has compiled no parallel loop
        if sys.modules["numba"].threading_layer() == "omp":  # which ends a fork that runs one
            return False
    # OpenBLAS's threads, which stop for a fork, carry the process's name. So do OpenMP's.
    return len(set(_thread_names())) == 1


def _alone_after_fork() -> bool:
    for _ in range(_THREAD_EXIT_CHECKS):
        if len(_thread_names()) == 1:
            return True
        time.sleep(0.001)
    return False


def _thread_names() -> list[str]:
    names = []
    for task in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has just ended
            names.append((task / "comm").read_text(errors="replace").strip())
    return [name for name in names if name not in _FORK_AWARE_THREADS]


def _start(environment: dict[str, str], forked: bool, outputs: Sequence[Any] = ()) -> Child:
    ours, theirs = multiprocessing.Pipe()
    arguments = (theirs, Birth(os.getpid(), forked, environment, outputs))
    process: Any
    if forked:
        process = multiprocessing.get_context("fork").Process(target=serve, args=arguments)
    else:
        process = get_context("loky").Process(target=serve, args=arguments, env=environment)
    child = Child(process, ours, forked, set(live_parcels()) if forked else set())
    with _interrupts_held(forked), theirs, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")  # of other threads, which `launch` checks for
        process.start()
        # multiprocessing joins its children at exit, after the finalizers that have a priority.
        multiprocessing.util.Finalize(child, _kill, (process,), exitpriority=10)
    return child


@contextmanager
def _interrupts_held(forked: bool) -> Iterator[None]:
    """The worker inherits this, so a Ctrl-C during its imports prints no traceback."""
    if sys.platform == "win32":
        yield
        return
    if not forked:  # loky needs both, and starting either would unblock the signal
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _kill(process: Any) -> None:
    if process.is_alive():
        with suppress(ProcessLookupError):
            os.kill(process.pid, _KILL)


def _descendants(pid: int) -> list[int]:
    """Empty where the system has no /proc."""
    found = []
    with suppress(OSError):  # it has just ended
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                found += [child, *_descendants(child)]
    return found
