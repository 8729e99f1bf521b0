"""Keeps the workers busy, and pins each death or time-out on the task that was running."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gridrun.engine.backlog import Backlog
from gridrun.engine.jobs import Outcome, Slice
from gridrun.engine.plan import Placement
from gridrun.store.records import Failure, Record
from gridrun.workers.contract import Event, Signal, Workers
from gridrun.workers.parcels import Parcel

POLL_SECONDS = 0.2
_SUSPENDED = 1.0  # seconds by which a poll overruns
_MOST_FALSE_STARTS = 8  # in a row, in one slot


@dataclass
class Order:
    """The missing tasks of one batch."""

    backlog: Backlog
    parcels: Sequence[Parcel[Any]]
    seeds: Mapping[int, int]
    placement: Callable[[int], Placement]
    deliver: Callable[[int, Outcome], None]
    leftovers: deque[tuple[list[int], bool]] = field(default_factory=deque)  # tasks, and if alone
    too_slow_shared: set[int] = field(default_factory=set)  # kinds of units


@dataclass
class _Running:
    order: Order
    units: deque[tuple[int | None, deque[int]]]  # each unit's number, and its unreported tasks
    alone: bool
    since: float | None = None  # when the current task started
    unit_seconds: float = 0.0


class Scheduler:
    def __init__(self, workers: Workers, timeout: float | None) -> None:
        self.workers = workers
        self._timeout = timeout
        self._orders: list[Order] = []
        self._running: dict[int, _Running] = {}
        self._false_starts: dict[int, int] = {}

    def add(self, order: Order) -> None:
        self._orders.append(order)

    def advance(self, patience: float = POLL_SECONDS) -> None:
        """Hand out work, then handle what happens within `patience` seconds."""
        slots = self.workers.slots()
        if len(self._running) < len(slots):
            self._dispatch(slots)
        asked = time.monotonic()
        events = self.workers.poll(min(patience, self._until_timeout()))
        if self._timeout and (waited := time.monotonic() - asked) > patience + _SUSPENDED:
            for running in self._running.values():  # after Ctrl-Z, which stops the workers too
                running.since = running.since and running.since + waited
        for event in events:
            self._handle(event)
        if self._timeout:
            self._enforce_timeout(self._timeout)

    def finish_reporting(self) -> None:
        """Let workers whose tasks are all done say so, which leaves them fit for another call."""
        while any(not running.units for running in self._running.values()):
            for event in self.workers.poll(POLL_SECONDS):
                self._handle(event)

    def replace_workers(self, workers: Workers) -> None:
        for slot in list(self._running):
            self.workers.stop(slot)
            self._requeue(slot, self._running.pop(slot))
        self.workers.close(reusable=True)
        self.workers = workers

    def seconds_left(self) -> float | None:
        estimates = []
        for order in self._orders:
            held = (r.units for r in self._running.values() if r.order is order)
            running = [number for units in held for number, _ in units if number is not None]
            estimates.append(order.backlog.seconds_left(running))
        known = [seconds for seconds in estimates if seconds is not None]
        return sum(known) / max(1, len(self.workers.slots())) if known else None

    def _dispatch(self, slots: Sequence[int]) -> None:
        active = [running.order for running in self._running.values()]
        self._orders = [
            order
            for order in self._orders
            if order.leftovers or order.backlog.left or any(order is each for each in active)
        ]
        for slot in slots:
            order = next((o for o in self._orders if o.leftovers or o.backlog.left), None)
            if order and slot not in self._running:
                self._start(slot, order, len(slots))

    def _start(self, slot: int, order: Order, workers: int) -> None:
        running = _Running(order, deque(), alone=False)
        units = order.backlog.plan.units
        for number in () if order.leftovers else order.backlog.take(slot, workers):
            if units[number].kind in order.too_slow_shared:
                order.leftovers += (([task], True) for task in units[number].tasks)
            else:
                running.units.append((number, deque(units[number].tasks)))
        if not running.units:
            tasks, running.alone = order.leftovers.popleft()
            running.units.append((None, deque(tasks)))
        self._running[slot] = running
        seeded = [[(task, order.seeds[task]) for task in tasks] for _, tasks in running.units]
        self.workers.submit(slot, Slice(order.parcels, seeded, running.alone))

    def _handle(self, event: Event) -> None:
        running = self._running[event.slot]
        match event.signal:
            case Signal.RESULT:
                self._collect(running, event.payload)
            case Signal.STARTED:
                running.since = time.monotonic()
                self._false_starts[event.slot] = 0
            case Signal.FINISHED:
                self._requeue(event.slot, self._running.pop(event.slot))
            case Signal.LOST:
                summary = f"The task crashed: {event.payload.cause}."
                self._blame(event.slot, Failure("crash", summary, summary), event.payload.certain)
            case Signal.RAISED:
                raise event.payload.error

    def _collect(self, running: _Running, outcome: Outcome) -> None:
        number, tasks = running.units[0]
        task = tasks.popleft()
        running.unit_seconds += outcome.record.spent
        if not tasks:
            running.units.popleft()
            if number is not None:
                running.order.backlog.observe(number, running.unit_seconds)
            running.unit_seconds = 0.0
        running.since = time.monotonic()
        running.order.deliver(task, outcome)

    def _until_timeout(self) -> float:
        if not self._timeout:
            return POLL_SECONDS
        now = time.monotonic()
        oldest = min((running.since or now for running in self._running.values()), default=now)
        return max(0.001, oldest + self._timeout - now)

    def _enforce_timeout(self, limit: float) -> None:
        def overdue() -> list[int]:
            started_by = time.monotonic() - limit
            busy = self._running.items()
            return [slot for slot, r in busy if r.units and r.since and r.since < started_by]

        if not overdue():
            return
        for event in self.workers.poll(0):  # this process may have been the slow one
            self._handle(event)
        summary = f"The task timed out: it was killed after {limit:g} seconds."
        for slot in overdue():
            self.workers.stop(slot)
            self._blame(slot, Failure("timeout", summary, summary, float(limit)))

    def _blame(self, slot: int, failure: Failure, certain: bool = True) -> None:
        running = self._running.pop(slot)
        if running.since is None:
            self._false_starts[slot] = self._false_starts.get(slot, 0) + 1
            if self._false_starts[slot] >= _MOST_FALSE_STARTS:
                raise RuntimeError(
                    f"Workers keep dying before they start any task. {failure.summary} The data "
                    "or the estimator may not survive pickling; n_jobs=1 needs no worker."
                )
        elif running.units:
            order, (number, (task, *others)) = running.order, running.units.popleft()
            placement = order.placement(task)
            # Even a plain prefix can cost more than it does alone: one that proves unshareable
            # is fitted twice.
            shared = placement.speculative or bool(placement.path)
            if shared and failure.limit and number is not None:
                order.too_slow_shared.add(order.backlog.plan.units[number].kind)
            order.leftovers += (([other], True) for other in others)
            if (shared or not certain) and not running.alone:
                order.leftovers.appendleft(([task], True))
            else:
                seconds = time.monotonic() - running.since
                order.deliver(
                    task, Outcome(Record(fit_time=seconds, spent=seconds, failure=failure))
                )
        self._requeue(slot, running)

    def _requeue(self, slot: int, running: _Running) -> None:
        units, untouched = running.order.backlog.plan.units, []
        for number, tasks in running.units:
            if number is not None and len(tasks) == len(units[number].tasks):
                untouched.append(number)
            else:
                running.order.leftovers.append((list(tasks), running.alone))
        running.order.backlog.give_back(slot, untouched)
