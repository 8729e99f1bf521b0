"""Failed tasks, grouped by cause."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gridrun.store.ledger import Entry
from gridrun.store.records import Failure

# Messages that differ only in their numbers, such as "Got -1 instead", have one cause.
_NUMBER = re.compile(r"(?<![\w.])-?(?:0x[0-9a-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


class Cause(NamedTuple):
    stage: str
    error: str
    n_tasks: int
    candidates: list[int]
    traceback: str


def causes(entries: Iterable[Entry]) -> list[Cause]:
    """The commonest first, each with the message and traceback of its first task."""
    groups: dict[tuple[str, str], tuple[Failure, list[int]]] = {}
    for entry in entries:
        if entry.record and (failure := entry.record.failure):
            key = failure.stage, _NUMBER.sub("#", failure.summary)
            groups.setdefault(key, (failure, []))[1].append(entry.row)
    found = (
        Cause(first.stage, first.summary, len(rows), sorted(set(rows)), first.details)
        for first, rows in groups.values()
    )
    return sorted(found, key=lambda cause: -cause.n_tasks)
