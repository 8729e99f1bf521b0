"""Workers that share the caller's memory: the calling thread itself, or more threads."""

import queue
import threading
from collections.abc import Iterator, Sequence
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
        step = next(self._signals, None)
        return [Event(0, *step)] if step else []

    def stop(self, slot: int) -> None:
        self._signals = iter(())

    def close(self, reusable: bool) -> None:
        self.stop(0)
        self._scratch.clear()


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
            for signal, payload in report(job, self._scratch[slot]):
                if self._jobs.get(slot) is not job:
                    return
                self._events.put((job, Event(slot, signal, payload)))
        except BaseException as error:
            self._events.put((job, Event(slot, Signal.RAISED, Portable(error))))
