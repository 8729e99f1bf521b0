"""Time and peak memory on many rows."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import mixed_frame
from benchmarks.rows import Row, Section
from benchmarks.searches import prepare_search
from benchmarks.workloads import Workload, encoded, scaled

GRID = {"model__C": [0.01, 1]}


def array(rows: int, folder: Path | None) -> Workload:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 30))
    y = X @ rng.normal(size=30) + rng.normal(scale=3, size=rows) > 0
    return Workload(scaled(LogisticRegression()), GRID, (X, y), cv=3)


def frame(rows: int, folder: Path | None) -> Workload:
    X, y = mixed_frame(rows, numbers=8, levels=(5, 12))
    return Workload(encoded(LogisticRegression(), X), GRID, (X, y), cv=3)


LARGE = Section(
    "large",
    "A pipeline on generated rows: 30 numbers, or 8 numbers and 2 text columns. "
    "Memory is the PSS of all processes, read every 50 ms.",
    [
        Row(
            f"{build.__name__}-{rows}",
            partial(prepare_search, partial(build, rows)),
            watch_memory=True,
        )
        for build in (array, frame)
        for rows in (100_000, 1_000_000)
    ],
)
