"""Workers that share the caller's memory: the calling thread itself, or more threads."""

import _signal  # type: ignore[import-not-found]  # `signal` makes each call ten times slower
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from gridrun.workers.contract import Event, Job, Signal, report
from gridrun.workers.replies import Portable


class InProcess:
    """One slot, whose job advances by a step each time that it is polled."""

    def __init__(self) -> None:
        self._scratch: dict[str, Any] = {}
        self._signals: Iterator[tuple[Signal, Any]] = iter(())

    def slots(self) -> Sequence[int]:
        return (0,)

    def submit(self, slot: int, job: Job) -> None:
        self._signals = report(job, self._scratch)

    def poll(self, patience: float) -> list[Event]:
        with _unswallowed_interrupts():
            step = next(self._signals, None)
        return [Event(0, *step)] if step else []

    def stop(self, slot: int) -> None:
        self._signals = iter(())

    def close(self, reusable: bool) -> None:
        self.stop(0)
        self._scratch.clear()


@contextmanager
def _unswallowed_interrupts() -> Iterator[None]:
    """`MLPClassifier`, for one, catches Ctrl-C and returns half trained. That is no result."""
    handler = _signal.getsignal(_signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    raised: list[KeyboardInterrupt] = []

    def note(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    try:
        _signal.signal(_signal.SIGINT, note)
        yield
    finally:
        if (latest := _signal.signal(_signal.SIGINT, handler)) is not note:  # a fit set its own
            _signal.signal(_signal.SIGINT, latest)
    if raised:
        raise raised[0]


class Threads:
    """A thread for each job. An abandoned job still runs its current task to the end."""

    def __init__(self, size: int) -> None:
        self._scratch: list[dict[str, Any]] = [{} for _ in range(size)]
        self._jobs: dict[int, Job] = {}
        self._events: queue.SimpleQueue[tuple[Job, Event]] = queue.SimpleQueue()

    def slots(self) -> Sequence[int]:
        return range(len(self._scratch))

    def submit(self, slot: int, job: Job) -> None:
        self._jobs[slot] = job
        threading.Thread(target=self._run, args=(slot, job), daemon=True).start()

    def poll(self, patience: float) -> list[Event]:
        try:
            job, event = self._events.get(timeout=patience)
        except queue.Empty:
            return []
        return [event] if self._jobs.get(event.slot) is job else []

    def stop(self, slot: int) -> None:
        self._jobs.pop(slot, None)
        self._scratch[slot] = {}

    def close(self, reusable: bool) -> None:
        for slot in self.slots():
            self.stop(slot)

    def _run(self, slot: int, job: Job) -> None:
        try:
            for step in report(job, self._scratch[slot]):
                if self._jobs.get(slot) is not job:
                    return
                self._events.put((job, Event(slot, *step)))
        except BaseException as error:
            self._events.put((job, Event(slot, Signal.RAISED, Portable(error))))
