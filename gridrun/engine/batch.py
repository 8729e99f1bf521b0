"""What the engine needs to know about a batch of tasks, whatever they compute."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

from gridrun.engine.jobs import Outcome, Work
from gridrun.engine.plan import Placement, Task
from gridrun.store.ledger import Listing
from gridrun.store.records import Record
from gridrun.workers.parcels import Parcel

MOST_TASKS = 10_000_000


class Arrangement(NamedTuple):
    work: Work
    parcels: Sequence[Parcel[Any]]  # those that `work` refers to
    placements: Sequence[Placement]  # of each candidate
    in_order: bool = False  # tasks must start in the order that they were listed
    quick: bool = False  # known to be small and safe, so the caller may run it without a worker


class Batch(Protocol):
    listing: Listing
    unkeyed: Collection[int]  # candidates that could not be fingerprinted
    must_run: bool  # the caller needs more than a record can hold

    def serves(self, record: Record, candidate: int) -> bool:
        """Whether a stored record of the task holds all that is asked now."""

    def stream(self, candidate: int, fold: int) -> str:
        """Tasks with equal streams see the same unseeded random numbers, and so can share work."""

    def arrange(self, missing: Sequence[Task]) -> Arrangement: ...

    def receive(self, task: int, outcome: Outcome) -> None:
        """Called for each task as it is found or finishes."""

    def how_to_seed(self, candidate: int) -> str: ...


def refuse_if_too_large(tasks: int, remedy: str) -> None:
    if tasks > MOST_TASKS:
        raise ValueError(
            f"This would run {tasks:,} tasks, and gridrun's limit is {MOST_TASKS:,}. {remedy}"
        )
