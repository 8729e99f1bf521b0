"""Simulate many cores: replay measured task times through gridrun's real scheduler.

    python -m benchmarks.schedule [--data DIR] [WORKLOAD ...]

Each workload runs twice with one job, with sharing and without, to time its tasks. A simulated
worker pays a task's shared time if it has just run the task before it in the plan, and otherwise at
least the time of the task alone. Workers start one after another, 5 ms apart.
"""

import argparse
import heapq
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

from sklearn.model_selection import ShuffleSplit
from threadpoolctl import threadpool_limits

from benchmarks.workloads import WORKLOADS, Workload
from gridrun import GridSearchCV, config_context
from gridrun.engine import session
from gridrun.engine.backlog import SLICE_SECONDS, Backlog
from gridrun.engine.jobs import Outcome
from gridrun.engine.plan import Placement, Plan
from gridrun.engine.scheduler import Order, Scheduler
from gridrun.store.records import Record
from gridrun.workers.contract import Event, Signal

START_SECONDS = 0.005
CORES = (16, 64)


@dataclass
class Timings:
    plan: Plan
    shared: list[float]  # of each task, in one worker that follows the plan
    alone: list[float]


def measure(workload: Workload) -> Timings:
    def seconds(share: bool, cv: Any = workload.cv) -> list[float]:
        search = GridSearchCV(
            workload.estimator, workload.grid, cv=cv, refit=False, cache=False, share=share
        )
        with mock.patch.object(session.Session, "dismiss_workers", autospec=True) as ended:
            search.fit(*workload.data)
        return [record.spent for record in ended.call_args.args[0].ledger.records[0]]

    with (
        config_context(progress=False),
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        # First on a few rows, so that imports and probes are not scaled up with the fits.
        sample = ShuffleSplit(1, train_size=0.3, test_size=0.1, random_state=0)
        seconds(share=True, cv=sample)
        with mock.patch.object(session, "Backlog", wraps=Backlog) as backlog:
            shared = seconds(share=True)
        return Timings(backlog.call_args.args[0], shared, seconds(share=False))


@dataclass
class SimulatedWorkers:
    size: int
    timings: Timings
    now: float = 0.0
    busy_seconds: float = 0.0
    _events: list[tuple[float, int, Event]] = field(default_factory=list)
    _order: Any = field(default_factory=count)
    _last: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        tasks = [task for unit in self.timings.plan.units for task in unit.tasks]
        self._before = dict(zip(tasks, [None, *tasks], strict=False))

    def slots(self) -> Sequence[int]:
        return range(self.size)

    def submit(self, slot: int, job: Any) -> None:
        start = clock = max(self.now, slot * START_SECONDS)
        self._post(clock, Event(slot, Signal.STARTED))
        for unit in job.units:
            for task, _ in unit:
                seconds = self.timings.shared[task]
                if self._last.get(slot, -1) != self._before[task]:
                    seconds = max(seconds, self.timings.alone[task])
                clock += seconds
                self._last[slot] = task
                self._post(clock, Event(slot, Signal.RESULT, Outcome(Record(spent=seconds))))
            if clock - start > 2 * SLICE_SECONDS:
                break
        self.busy_seconds += clock - start
        self._post(clock, Event(slot, Signal.FINISHED))

    def poll(self, patience: float) -> list[Event]:
        self.now, _, event = heapq.heappop(self._events)
        return [event]

    def _post(self, time: float, event: Event) -> None:
        heapq.heappush(self._events, (time, next(self._order), event))


def simulate(timings: Timings, cores: int) -> SimulatedWorkers:
    workers, done = SimulatedWorkers(cores, timings), []
    scheduler = Scheduler(workers, timeout=None)
    seeds = dict.fromkeys(range(len(timings.shared)), 0)
    scheduler.add(
        Order(Backlog(timings.plan), [], seeds, lambda _: Placement(), lambda t, _: done.append(t))
    )
    while len(done) < len(seeds):
        scheduler.advance()
    return workers


def flat_makespan(alone: list[float], cores: int) -> float:
    """scikit-learn's schedule: each task in turn goes to the first free worker."""
    free = [slot * START_SECONDS for slot in range(cores)]
    end = 0.0
    for seconds in alone:
        end = max(end, free[0] + seconds)
        heapq.heapreplace(free, free[0] + seconds)
    return end


def scaled_up(timings: Timings, factor: float) -> Timings:
    return Timings(
        timings.plan, *([s * factor for s in each] for each in (timings.shared, timings.alone))
    )


def cells(timings: Timings, cores: int) -> list[str]:
    workers = simulate(timings, cores)
    longest = max(
        max(sum(timings.shared[task] for task in unit.tasks), timings.alone[unit.tasks[0]])
        for unit in timings.plan.units
    )
    allowed = min(1, workers.busy_seconds / cores / longest)
    return [
        f"{workers.busy_seconds / cores / workers.now:.0%} of {allowed:.0%}",
        f"{flat_makespan(timings.alone, cores) / workers.now:.2f}×",
    ]


def main() -> None:
    builders = {builder.__name__: builder for builder in WORKLOADS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(builders))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--scale", type=float, default=100, help="multiplies every task's time")
    arguments = parser.parse_args()
    heads = [f"{what}, {cores} cores" for cores in CORES for what in ("use", "against flat")]
    print("| simulated |", " | ".join(heads), "|\n|---|", "---:|" * len(heads))
    for name in arguments.workloads or builders:
        timings = scaled_up(measure(builders[name](arguments.data)), arguments.scale)
        row = [cell for cores in CORES for cell in cells(timings, cores)]
        print(f"| {name} |", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
