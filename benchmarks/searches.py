"""One workload as each contender would search it."""

from functools import partial
from importlib import import_module
from typing import Any

from benchmarks.rows import DASK_ML, GRIDRUN, MEMORY, SKLEARN, Row, Setting, Work
from benchmarks.workloads import FROM_FILES, PIPELINES, Builder


def public_name(contender: str, name: str) -> Any:
    """The contender's class or function of that name. No other contender is imported."""
    if contender == GRIDRUN:
        return getattr(import_module("gridrun"), name)
    if contender == DASK_ML:
        # By default dask-ml weights the folds. Its default scheduler, threads, is left alone.
        return partial(getattr(import_module("dask_ml.model_selection"), name), iid=False)
    if name.startswith("Halving"):
        import_module("sklearn.experimental.enable_halving_search_cv")
    return getattr(import_module("sklearn.model_selection"), name)


def prepare_search(
    build: Builder, setting: Setting, *, search: str = "GridSearchCV", **options: Any
) -> Work:
    workload = build(setting.data)
    if setting.contender == MEMORY:
        workload.estimator.set_params(memory=str(setting.scratch / "memory"))
    options = {"cv": workload.cv, "n_jobs": setting.n_jobs, **options}
    searcher = public_name(setting.contender, search)(workload.estimator, workload.grid, **options)
    return partial(searcher.fit, *workload.data)


def search_row(build: Builder, **fields: Any) -> Row:
    """A grid search against every peer that applies, unless `fields` says otherwise."""
    peers = (SKLEARN, MEMORY, DASK_ML) if build in PIPELINES else (SKLEARN, DASK_ML)
    defaults: dict[str, Any] = {
        "name": build.__name__,
        "prepare": partial(prepare_search, build),
        "contenders": (GRIDRUN, *peers),
        "needs_files": build in FROM_FILES,
    }
    return Row(**(defaults | fields))
