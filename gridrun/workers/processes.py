"""Worker processes, one for each slot, so that a death or a hang is pinned on one task."""

import os
import pickle
import select
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import send_handle
from typing import IO, Any

from gridrun.workers.contract import Code, Death, Event, Job, Signal
from gridrun.workers.launch import Child, can_fork, launch
from gridrun.workers.parcels import Parcel, live_parcels

_LARGEST_MESSAGE = 32_000  # a few fit a socket's buffer, so a starting worker holds nobody up
_ALIGNMENT = 64
_MOST_REPLIES_PER_POLL = 64
_FLOOD_SECONDS = 0.002
_SHORT_CALL = 1.0


class _Reserve(threading.local):
    """Idle workers between calls. A worker dies with the thread that started it, hence local."""

    def __init__(self) -> None:
        self.children: list[Child] = []
        self.surroundings: Hashable = None
        self.pid = os.getpid()

    def take(self, surroundings: Hashable) -> list[Child]:
        children, self.children = self.children if self.pid == os.getpid() else [], []
        if surroundings != self.surroundings:
            _bury(children)
            children = []
        self.surroundings, self.pid = surroundings, os.getpid()
        return [child for child in children if child.process.is_alive()]


_reserve = _Reserve()


class _Packed:
    """A pickled parcel. A large one lies in a nameless file, which every worker maps."""

    def __init__(self, pieces: list[memoryview]) -> None:
        self.file: IO[bytes] | None = None
        self.layout: list[Any] = []
        if sum(piece.nbytes for piece in pieces) > _LARGEST_MESSAGE and sys.platform != "win32":
            with suppress(OSError):  # no room for the file, so each worker is sent a copy
                self._write(pieces)
        if not self.file:
            self.layout = [bytearray(piece) for piece in pieces]

    def close(self) -> None:
        if self.file:
            self.file.close()

    def _write(self, pieces: list[memoryview]) -> None:
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            for piece in pieces:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                start = file.tell()
                self.layout.append((start, start + file.write(piece)))
            file.flush()
            on_failure.pop_all()
        self.file = file


class Processes:
    def __init__(self, size: int, environment: dict[str, str], code: Code) -> None:
        self._size = size
        self._environment = environment
        self._code = code
        settings = frozenset((os.environ | environment).items())
        self._spare = _reserve.take(
            (settings, os.getcwd(), tuple(sys.path), code.modules, code.may_fork)
        )
        self._children: dict[int, Child] = {}
        self._busy: set[int] = set()
        self._packed: dict[str, _Packed] = {}
        self._in_a_flood = False
        self._opened = time.monotonic()

    def slots(self) -> Sequence[int]:
        return range(self._size)

    def start_seconds(self) -> float:
        """Roughly how long the first result is away, beyond the work itself."""
        return 0.0 if self._spare else 0.05 if self._code.may_fork and can_fork() else 1.0

    def submit(self, slot: int, job: Job) -> None:
        if slot not in self._children:
            self._children[slot] = self._spare_or_new()
        child = self._children[slot]
        # A search that proposes in rounds would otherwise pile up a parcel for each.
        live = live_parcels().keys()
        for token in self._packed.keys() - live:
            self._packed.pop(token).close()
        expired = child.holds - live
        child.holds -= expired
        wanted = {p.token: self._pack(p) for p in job.parcels if p.token not in child.holds}
        child.holds |= wanted.keys()
        self._busy.add(slot)
        deliveries = [(token, packed.layout) for token, packed in wanted.items()]
        with suppress(ConnectionError):  # `poll` reports the death
            child.connection.send(("run", expired, deliveries, pickle.dumps(job)))
            for packed in wanted.values():
                if packed.file:
                    send_handle(child.connection, packed.file.fileno(), child.process.pid)

    def poll(self, patience: float) -> list[Event]:
        if self._in_a_flood:  # waking for each of many quick results costs more than they do
            time.sleep(min(patience, _FLOOD_SECONDS))
        started = time.monotonic()
        ready = wait([self._children[slot].connection for slot in self._busy], patience)
        at_once = time.monotonic() - started < _FLOOD_SECONDS / 4
        events: list[Event] = []
        for slot in list(self._busy):
            child = self._children[slot]
            if child.connection in ready:
                events += self._drain(slot)
            # A process that a fit has started can keep a dead worker's pipe open.
            elif not ready and not child.process.is_alive() and not child.connection.poll():
                events.append(self._lose(slot))
        only_results = all(event.signal == Signal.RESULT for event in events)
        self._in_a_flood = at_once and only_results and len(events) < _MOST_REPLIES_PER_POLL
        return events

    def stop(self, slot: int) -> None:
        self._busy.discard(slot)
        self._children[slot].kill_with_descendants()
        _bury([self._children.pop(slot)])

    def close(self, reusable: bool) -> None:
        soon_again = time.monotonic() - self._opened < _SHORT_CALL
        doomed = []
        for slot, child in self._children.items():
            if slot in self._busy:
                child.kill_with_descendants()
                doomed.append(child)
            elif reusable and (soon_again or not child.forked):
                with suppress(ConnectionError):  # it is dropped when next taken
                    child.connection.send(("forget",))
                child.holds.clear()
                self._spare.append(child)
            else:
                doomed.append(child)
        _bury(doomed)
        _reserve.children += self._spare
        self._children, self._spare, self._busy = {}, [], set()
        for packed in self._packed.values():
            packed.close()

    def _spare_or_new(self) -> Child:
        while self._spare:
            if (spare := self._spare.pop()).process.is_alive():
                return spare
        return launch(self._environment, self._code)

    def _pack(self, parcel: Parcel[Any]) -> _Packed:
        if parcel.token not in self._packed:
            self._packed[parcel.token] = _Packed(parcel.pack(self._code.shipping()))
        return self._packed[parcel.token]

    def _drain(self, slot: int) -> list[Event]:
        connection = self._children[slot].connection
        has_more = _readiness(connection)
        events: list[Event] = []
        for _ in range(_MOST_REPLIES_PER_POLL):
            try:
                reply = connection.recv_bytes()
            except (EOFError, OSError):
                return [*events, self._lose(slot)]
            signal, payload = pickle.loads(reply)
            events.append(Event(slot, Signal(signal), payload))
            if signal == Signal.FINISHED:
                self._busy.discard(slot)
            if signal in (Signal.FINISHED, Signal.RAISED) or not has_more():
                break
        return events

    def _lose(self, slot: int) -> Event:
        self._busy.discard(slot)
        return Event(slot, Signal.LOST, Death(self._children.pop(slot).cause_of_death()))


def _readiness(connection: Connection) -> Callable[[], object]:
    """As `connection.poll`, which builds a selector each time."""
    if sys.platform == "win32":
        return connection.poll
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return partial(poller.poll, 0)


def _bury(children: list[Child]) -> None:
    for child in children:
        child.kill()
    for child in children:
        child.process.join()
