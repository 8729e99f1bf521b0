"""The plan: which missing tasks run together, and in which order. A value that fits nothing."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple


class Task(NamedTuple):
    index: int  # type: ignore[assignment]
    candidate: int
    fold: int


@dataclass(frozen=True)
class Placement:
    """What a candidate has in common with others."""

    path: tuple[Hashable, ...] = ()  # names of the shared work that it needs, first to last
    inseparable: bool = False  # equal paths come out of one fit, so splitting them gains nothing
    speculative: bool = False  # its shared work may outlast, or crash unlike, its own fit
    order: float = 0.0  # among equal paths
    weight: float = 1.0  # a guess at its relative cost, until that has been measured


@dataclass(frozen=True)
class Unit:
    """Tasks of one fold that one worker runs in a row."""

    tasks: tuple[int, ...]
    kind: int  # equal for the same candidates on other folds, which cost about the same
    weight: float
    bond: int  # how much it shares with the unit before: 0 nothing, 1 the fold, then path steps


@dataclass(frozen=True)
class Plan:
    units: tuple[Unit, ...]
    in_order: bool  # whole candidates must finish first, so workers all take from the front


def make_plan(tasks: Sequence[Task], placements: Sequence[Placement], in_order: bool) -> Plan:
    """Put side by side the tasks that share work: by fold, then along their paths."""
    ranks: dict[tuple[Hashable, ...], int] = {}
    positions, groups = {}, {}
    for candidate in sorted({task.candidate for task in tasks}):
        placement = placements[candidate]
        steps = (placement.path[:length] for length in range(1, len(placement.path) + 1))
        route = [ranks.setdefault(step, candidate) for step in steps]
        positions[candidate] = (route or [candidate], placement.order, candidate)
        groups[candidate] = route[-1] if placement.inseparable else candidate
    kinds: dict[int, int] = {}
    places = {}
    for place, candidate in enumerate(sorted(positions, key=positions.__getitem__)):
        places[candidate] = (kinds.setdefault(groups[candidate], len(kinds)), place)

    # In order, a candidate's folds follow one another, or else those of its family do.
    families: dict[Hashable, int] = {}
    turns = dict.fromkeys(places, 0)
    for candidate in places if in_order else ():
        family = placements[candidate].path if placements[candidate].speculative else candidate
        turns[candidate] = families.setdefault(family, len(families))

    def sort_key(task: Task) -> tuple[int, int, int, int]:
        return turns[task.candidate], task.fold, *places[task.candidate]

    units: list[Unit] = []
    previous: Task | None = None
    for _, grouped in groupby(sorted(tasks, key=sort_key), lambda task: sort_key(task)[:3]):
        members = list(grouped)
        first = members[0]
        bond = 0
        if previous and previous.fold == first.fold:
            paths = placements[previous.candidate].path, placements[first.candidate].path
            bond = 1 + _common_length(*paths)
        weight = max(placements[task.candidate].weight for task in members)
        indices = tuple(task.index for task in members)
        units.append(Unit(indices, places[first.candidate][0], weight, bond))
        previous = members[-1]
    return Plan(tuple(units), in_order)


def _common_length(one: Sequence[Hashable], other: Sequence[Hashable]) -> int:
    for length, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return length
    return min(len(one), len(other))
