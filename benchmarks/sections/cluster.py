"""Workloads on a dask cluster of local processes."""

import atexit
from functools import partial
from pathlib import Path
from typing import Any

from joblib import parallel_config

from benchmarks import workloads
from benchmarks.rows import DASK_ML, GRIDRUN, SKLEARN, Section, Setting, Work
from benchmarks.searches import prepare_search, search_row


def forest(folder: Path | None) -> workloads.Workload:
    """Left to joblib's dask backend, a forest adds up its trees in threads, in any order."""
    workload = workloads.forest(folder)
    workload.estimator.set_params(n_jobs=1)
    return workload


def prepare_on_cluster(build: workloads.Builder, setting: Setting) -> Work:
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=setting.n_jobs,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard the scheduler serves HTTP, by default on a fixed port.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(setting.scratch),
    )
    atexit.register(cluster.close)
    atexit.register(Client(cluster).close)
    fit = prepare_search(build, setting)
    if setting.contender == DASK_ML:
        return fit  # It uses the active client by itself.

    def fit_on_dask() -> Any:
        with parallel_config(backend="dask"):
            return fit()

    return fit_on_dask


CLUSTER = Section(
    "cluster",
    "A new `LocalCluster` of `n_jobs` one-thread processes, started before the clock. "
    "scikit-learn uses joblib's dask backend.",
    [
        search_row(
            build,
            prepare=partial(prepare_on_cluster, build),
            contenders=(GRIDRUN, SKLEARN, DASK_ML),
        )
        for build in (workloads.svc, workloads.text, forest)
    ],
    means=("speed-up",),
)
