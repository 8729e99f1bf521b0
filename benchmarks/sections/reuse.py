"""Searches that find some or all of their tasks in the cache."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import workloads
from benchmarks.rows import GRIDRUN, SKLEARN, Row, Section, computed_tasks
from benchmarks.searches import prepare_search, search_row
from benchmarks.workloads import Builder, Workload


def second_search(first: Builder, second: Builder) -> Row:
    return search_row(
        first,
        primer=partial(prepare_search, first, refit=False),
        prepare=partial(prepare_search, second, refit=False),
        contenders=(GRIDRUN, SKLEARN),
        figures=computed_tasks,
    )


def widened(build: Builder, axis: str, value: Any, folder: Path | None) -> Workload:
    workload = build(folder)
    return replace(workload, grid=workload.grid | {axis: [*workload.grid[axis], value]})


WARM = Section(
    "warm",
    "Each workload again in a new process, with `refit=False`.",
    [second_search(build, build) for build in workloads.WORKLOADS],
    means=("speed-up",),
)
WIDEN = Section(
    "widen",
    "A finished search again with one more value on one axis, with `refit=False`.",
    [
        second_search(build, partial(widened, build, axis, value))
        for build, axis, value in [
            (workloads.svc, "model__gamma", 0.03),
            (workloads.text, "model__C", 1000),
            (workloads.forest, "max_depth", 3),
        ]
    ],
)
