"""The life of a worker process."""

import ctypes
import gc
import math
import mmap
import os
import pickle
import signal
import stat
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from gridrun.workers.contract import Signal, report
from gridrun.workers.parcels import Parcel, live_parcels, unpack
from gridrun.workers.replies import Portable, dump_reply

_PR_SET_PDEATHSIG = 1
_THREAD_VARIABLES = {
    "openmp": "OMP_NUM_THREADS",
    "openblas": "OPENBLAS_NUM_THREADS",
    "mkl": "MKL_NUM_THREADS",
    "blis": "BLIS_NUM_THREADS",
}
# A forked worker pins its parent's memory as it was, and is quick to make again.
_IDLE_SECONDS = {True: 2.0, False: 300.0}


@dataclass(frozen=True)
class Birth:
    parent: int
    forked: bool
    environment: dict[str, str]  # the limits on threads
    outputs: Sequence[Any]  # inherited files that the code writes to


def serve(connection: Connection, birth: Birth) -> None:
    _leave_interrupts_to_parent()
    _die_with(birth.parent)
    held = live_parcels()
    if birth.forked:
        _leave_parents_state(connection, birth.environment)
    scratch: dict[str, Any] = {}
    idle = False
    # As in joblib's own workers, nested parallel loops start no more processes.
    with (
        parallel_config("threading", n_jobs=None, nesting_level=1),
        suppress(EOFError, ConnectionError),
    ):
        while not idle or connection.poll(_IDLE_SECONDS[birth.forked]):
            order, *details = connection.recv()
            idle = order == "forget"
            if idle:
                held.clear()
                scratch.clear()
                continue
            expired, deliveries, job = details
            for token in expired:
                held.pop(token, None)
            pieces = {token: _receive(connection, layout) for token, layout in deliveries}
            _run(connection, job, pieces, held, scratch, birth.outputs)


def _run(
    connection: Connection,
    job: bytes,
    pieces: dict[str, list[Any]],
    held: dict[str, Parcel[Any]],
    scratch: dict[str, Any],
    outputs: Sequence[Any],
) -> None:
    try:
        for token in list(pieces):
            held[token] = unpack(token, pieces.pop(token))
        for reply in report(pickle.loads(job), scratch):
            flush(outputs)  # workers end by being killed, which would lose what a fit has printed
            connection.send_bytes(dump_reply((int(reply[0]), reply[1])))
    except (Exception, KeyboardInterrupt) as error:
        connection.send_bytes(dump_reply((Signal.RAISED, Portable(error))))


def flush(outputs: Sequence[Any]) -> None:
    for stream in (sys.stdout, sys.stderr, *outputs):
        if hasattr(stream, "flush") and not getattr(stream, "closed", False):
            stream.flush()


def _receive(connection: Connection, layout: list[Any]) -> list[Any]:
    """A parcel's pieces: as they were sent, or mapped from the file that follows the order."""
    if not isinstance(layout[0], tuple):
        return layout
    with open(recv_handle(connection), "rb") as file:
        memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return [memory[start:stop] for start, stop in layout]


def _leave_interrupts_to_parent() -> None:
    # Not SIG_IGN, which the programs that a fit starts would inherit.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, False)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _die_with(parent: int) -> None:
    if sys.platform == "linux":  # unlike a thread, this works while a fit holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    if sys.platform == "win32":
        import _winapi

        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
        _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
    os._exit(1)


def _leave_parents_state(connection: Connection, environment: dict[str, str]) -> None:
    """Make a forked worker behave as a newly started one."""
    gc.freeze()  # collecting would touch, and so copy, every page of the parent's objects
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    _detach_inherited(keep=connection.fileno())
    os.environ.update(environment)
    for library in ThreadpoolController().lib_controllers:
        limit = environment.get(_THREAD_VARIABLES.get(library.internal_api, "OMP_NUM_THREADS"), "")
        if limit.isdigit():
            # When OpenBLAS reads the variable itself, it takes no more threads than cores.
            cores = len(os.sched_getaffinity(0)) if library.internal_api == "openblas" else math.inf
            library.set_num_threads(min(int(limit), cores))
    if torch := sys.modules.get("torch"):
        torch.seed()


def _detach_inherited(keep: int) -> None:
    """Give up the parent's pipes and sockets, and its position in each file that it reads."""
    import fcntl

    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, keep}:
        with suppress(OSError):  # the listing's own descriptor
            mode = os.fstat(descriptor).st_mode
            access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                own = os.open(os.devnull, os.O_RDWR)  # the other end waits for every copy to close
            elif stat.S_ISREG(mode) and access == os.O_RDONLY:
                position = os.lseek(descriptor, 0, os.SEEK_CUR)
                own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
                os.lseek(own, position, os.SEEK_SET)
            else:
                continue
            os.dup2(own, descriptor, inheritable=False)
            os.close(own)
