"""The cost of a task, from searches whose fits do nothing."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.models import NoOp
from benchmarks.rows import Row, Section
from benchmarks.searches import prepare_search
from benchmarks.workloads import Workload

FOLDS = 10


def no_op(candidates: int, folder: Path | None) -> Workload:
    grid = {"a": list(range(candidates // 20)), "b": list(range(20))}
    return Workload(NoOp(), grid, (np.zeros((100, 1)), np.linspace(0, 1, 100)), FOLDS)


MANY = Section(
    "many",
    "So many tasks that do nothing, on ten folds. gridrun stores each.",
    [
        Row(
            str(tasks),
            partial(prepare_search, partial(no_op, tasks // FOLDS)),
            tasks=tasks,
            watch_memory=True,
        )
        for tasks in (10_000, 100_000)
    ],
)
