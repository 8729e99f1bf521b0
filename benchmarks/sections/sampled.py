"""Random searches over continuous ranges: no two candidates are alike, but their prefixes are."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from scipy.stats import loguniform

from benchmarks import workloads
from benchmarks.rows import Section
from benchmarks.searches import prepare_search, search_row
from benchmarks.workloads import Builder, Workload


def with_continuous_c(build: Builder, folder: Path | None) -> Workload:
    return replace(build(folder), grid={"model__C": loguniform(0.01, 100)})


prepare_random = partial(prepare_search, search="RandomizedSearchCV", n_iter=10, random_state=0)

RANDOM = Section(
    "random",
    "`RandomizedSearchCV`: ten log-uniform draws of `C` at the end of a pipeline.",
    [
        search_row(build, prepare=partial(prepare_random, partial(with_continuous_c, build)))
        for build in (workloads.text, workloads.columns)
    ],
)
