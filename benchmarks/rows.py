"""What a section of the benchmark is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

GRIDRUN = "gridrun"
SKLEARN = "scikit-learn"
MEMORY = "Pipeline(memory=)"
DASK_ML = "dask-ml"

Work = Callable[[], Any]
Figures = dict[str, float]


@dataclass(frozen=True)
class Setting:
    """What one process is asked to run with."""

    contender: str
    n_jobs: int
    data: Path | None
    scratch: Path


def scores_of(result: Any) -> Any:
    """The scores in a fitted search, or in what a model selection function returns."""
    if hasattr(result, "cv_results_"):
        columns = result.cv_results_
        splits = range(result.n_splits_)
        return np.column_stack([columns[f"split{split}_test_score"] for split in splits])
    if isinstance(result, dict):
        return result["test_score"]
    if isinstance(result, tuple | list):
        return np.concatenate([np.ravel(scores_of(part)) for part in result])
    return getattr(result, "scores", result)


@dataclass(frozen=True)
class Row:
    """One thing to time. Only the call that `prepare` returns is on the clock."""

    name: str
    prepare: Callable[[Setting], Work]
    contenders: tuple[str, ...] = (GRIDRUN, SKLEARN)
    #: Fills the cache beforehand, in another process, for the contenders in `primed`.
    primer: Callable[[Setting], Work] | None = None
    primed: tuple[str, ...] = (GRIDRUN,)
    #: What must equal scikit-learn's; `None` where scikit-learn has no twin.
    scores: Callable[[Any], Any] | None = scores_of
    figures: Callable[[Any], Figures] | None = None
    tasks: int | None = None
    needs_files: bool = False
    watch_memory: bool = False
    #: Its figures are the same every time, so it is not repeated.
    once: bool = False


@dataclass(frozen=True)
class Section:
    """One table."""

    name: str
    title: str
    rows: list[Row] = field(default_factory=list)
    #: The columns whose geometric mean stands under the table.
    means: tuple[str, ...] = ()


def computed_tasks(result: Any) -> Figures:
    """How much of a gridrun search was not in the cache."""
    run = getattr(result, "run_", result)
    if not hasattr(run, "counts"):
        return {}
    return {"tasks": run.counts.total, "computed": run.counts.computed}
