"""Which workers `n_jobs` and joblib's configuration ask for."""

import multiprocessing
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from gridrun.workers.contract import Code, Workers
from gridrun.workers.inline import InProcess, Threads
from gridrun.workers.processes import Processes


class Staffing:
    """A choice that is checked at once, though no worker starts until one is needed."""

    def __init__(self, n_jobs: int | None, must_kill: bool) -> None:
        self._backend: Any = get_active_backend()[0]
        self._must_kill = must_kill
        self._nested = bool(self._backend.nesting_level)
        self.on_cluster = type(self._backend).__name__ == "DaskDistributedBackend"
        self.on_cluster &= n_jobs != 1 and not self._nested
        if self.on_cluster and must_kill:
            raise ValueError(
                "`timeout` does not work on a dask cluster: dask cannot kill one task without "
                "killing its worker, and with it the work of others. Leave out `timeout`, or run "
                "on local workers."
            )
        if must_kill and multiprocessing.current_process().daemon:
            raise ValueError(
                "`timeout` needs a worker process, which a daemonic process, such as one of a "
                "multiprocessing.Pool, may not start. Leave out `timeout`, or use "
                "concurrent.futures.ProcessPoolExecutor."
            )
        self.environment: dict[str, str] = {}  # what worker processes get beyond this process's
        # The outer loop has taken the cores already.
        self.size = 1 if self._nested or self.on_cluster else effective_n_jobs(n_jobs)

    def hire(self, code: Code) -> Workers:
        if self.on_cluster:
            from gridrun.workers.cluster import Cluster

            return Cluster(self._backend.client, code.shipping)
        if not self._must_kill:
            if self.size == 1:
                return InProcess()
            if getattr(self._backend, "uses_threads", False):
                return Threads(self.size)
        # joblib's own limits, so that BLAS adds in the order that it does for scikit-learn.
        loky = LokyBackend(inner_max_num_threads=self._backend.inner_max_num_threads)
        self.environment = loky._prepare_worker_env(self.size) if self.size > 1 else {}
        return Processes(self.size, self.environment, code)
