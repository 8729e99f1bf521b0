"""What the scheduler may ask of any kind of workers."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from gridrun.workers.parcels import Parcel

Shipping = Callable[[], AbstractContextManager[None]]  # entered while a parcel is pickled


class Code(NamedTuple):
    """What workers need to know about the user's code."""

    shipping: Shipping
    modules: Hashable  # differs when the user's modules do, and a worker cannot be used again
    may_fork: bool  # it holds no open file or connection, which forked workers would share
    outputs: Sequence[Any]  # files that it writes to, whose buffers a fork copies


class Job(Protocol):
    alone: bool  # one task, run to find out whether it is the one that kills workers

    @property
    def parcels(self) -> Sequence[Parcel[Any]]:
        """What a worker must hold before it can unpickle the job."""

    def run(self, scratch: dict[str, Any]) -> Iterator[Any]:
        """Yield each result as it is ready. `scratch` lasts between a slot's jobs, or is lost."""


class Signal(IntEnum):
    STARTED = 1  # the worker has all that the job needs
    RESULT = 2  # with what the job yielded
    FINISHED = 3
    LOST = 4  # the worker died, with its `Death`; the slot is free again
    RAISED = 5  # with the exception that ended the job


class Death(NamedTuple):
    cause: str
    certain: bool = True  # it came during the first task that the job had not reported


class Event(NamedTuple):
    slot: int
    signal: Signal
    payload: Any = None


class Workers(Protocol):
    """Slots that each run one job at a time, and report on it in order."""

    def slots(self) -> Sequence[int]:
        """The slots that exist now. A cluster's may come and go."""

    def submit(self, slot: int, job: Job) -> None: ...

    def poll(self, patience: float) -> list[Event]:
        """What has happened, after waiting up to `patience` seconds for something to."""

    def stop(self, slot: int) -> None:
        """Abandon the slot's job, killing it where that is possible. It reports nothing more."""

    def close(self, reusable: bool) -> None:
        """Stop every job. Idle workers may stay for the next call if they are `reusable`."""


def report(job: Job, scratch: dict[str, Any]) -> Iterator[tuple[Signal, Any]]:
    """Run a job, as the signals that its worker sends."""
    yield Signal.STARTED, None
    for result in job.run(scratch):
        yield Signal.RESULT, result
    yield Signal.FINISHED, None
