"""One contract, on each kind of workers."""

import os
import random
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gridrun
from tests.api.test_twins import NAMES, draw_case
from tests.oracle import assert_same, twin

X, y = load_iris(return_X_y=True)


@contextmanager
def local_cluster(workers=2, threads=1):
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=workers, threads_per_worker=threads, **settings)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2, timeout=60)
    with parallel_config(backend="dask"):
        yield client


@pytest.fixture(params=["in process", "threads", "processes", "cluster"])
def workers(request):
    with ExitStack() as stack:
        if request.param == "cluster":
            request.getfixturevalue("on_cluster")
        elif request.param != "in process":
            backend = "threading" if request.param == "threads" else "loky"
            stack.enter_context(parallel_config(backend, n_jobs=2))
        yield request.param


def test_shared_work_gives_scikit_learns_scores_and_replays_anywhere(workers):
    pipeline = make_pipeline(StandardScaler(), AdaBoostClassifier(random_state=0))
    grid = {"adaboostclassifier__n_estimators": [2, 3, 5]}
    ours = gridrun.GridSearchCV(pipeline, grid).fit(X, y)
    with parallel_config("sequential"):
        assert_same(ours, model_selection.GridSearchCV(pipeline, grid).fit(X, y))
        assert gridrun.GridSearchCV(pipeline, grid).fit(X, y).run_.counts.cached == 15


def test_warnings_and_errors_reach_the_caller(workers):
    with pytest.warns(ConvergenceWarning):
        gridrun.cross_val_score(make_pipeline(LogisticRegression(max_iter=1)), X, y)
    with pytest.raises(ZeroDivisionError):
        gridrun.sweep(lambda n: 1 / n, {"n": [1, 0]}, on_error="raise")


class Counted:
    """Leaves a line in a file each time that it is unpickled for a worker."""

    def __init__(self, path):
        self.path = path

    def __deepcopy__(self, memo):
        return self

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.path, "a") as file:
            print(os.getpid(), file=file)


def test_data_reaches_each_worker_once(workers, tmp_path):
    log = tmp_path / "log"
    log.touch()
    fixed = {"data": Counted(str(log))}
    run = gridrun.sweep(
        lambda data, n: time.sleep(0.03) or n, {"n": range(30)}, fixed=fixed, cache=False
    )
    assert run.counts.computed == 30
    arrivals = log.read_text().split()
    assert len(arrivals) == len(set(arrivals)) <= 2


@pytest.mark.filterwarnings("ignore:1 of 12 calls failed")
def test_a_task_that_kills_workers_fails_alone(workers):
    if workers in ("in process", "threads"):
        pytest.skip("they share the caller's fate")
    run = gridrun.sweep(lambda n: os._exit(1) if n == 7 else n, {"n": range(12)})
    assert run.table()["mean_value"].sort_index().isna().tolist() == [n == 7 for n in range(12)]


@pytest.mark.filterwarnings("ignore")
def test_every_name_runs_on_a_cluster(on_cluster):
    for name in NAMES.split():
        call = draw_case(name, 0)
        ours = call(getattr(gridrun, name))
        with parallel_config("sequential"):
            assert_same(ours, call(twin(name)))
    grid, model = {"C": [0.1, 1, 10]}, LogisticRegression(max_iter=999)
    for search in (gridrun.RaceSearchCV, gridrun.BayesSearchCV):
        result = gridrun.nested_cv(search(model, grid, n_iter=3, cv=3, random_state=0), X, y, cv=2)
        assert result.scores.min() > 0.9


def test_timeout_is_refused_on_a_cluster(on_cluster):
    with pytest.raises(ValueError, match="does not work on a dask cluster"):
        gridrun.cross_val_score(LogisticRegression(), X, y, timeout=1)


def test_a_lost_worker_costs_nothing_but_time(on_cluster, tmp_path):
    def once(n):
        if n == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return n

    run = gridrun.sweep(once, {"n": range(8)}, cache=False)
    assert list(run.table()["mean_value"].sort_index()) == list(range(8))


def test_a_worker_that_joins_gets_work_and_a_killer_spares_other_threads(tmp_path):
    def meet(n):
        """Returns only once two processes have had a task."""
        (tmp_path / str(os.getpid())).touch()
        patience = time.monotonic() + 60
        while len(os.listdir(tmp_path)) < 2 and time.monotonic() < patience:
            time.sleep(0.05)
        return os.getpid()

    def kill(n):
        time.sleep(0.2)
        return os._exit(1) if n == 0 else n

    with local_cluster(workers=1, threads=2) as client, parallel_config(backend="dask"):
        client.cluster.scale(2)
        assert (
            gridrun.sweep(meet, {"n": range(6)}, cache=False).table()["mean_value"].nunique() == 2
        )
        with pytest.warns(UserWarning, match="1 of 6 calls failed"):
            values = gridrun.sweep(kill, {"n": range(6)}).table()["mean_value"].sort_index()
    assert np.isnan(values[0])


def test_a_long_task_on_a_cluster_is_undisturbed_replayed_and_logs_no_error(on_cluster, caplog):
    def experiment(seeded):
        if seeded:
            random.seed(0)
        time.sleep(1.2)  # longer than dask's heartbeat
        return random.random() if seeded else 0.5

    run = gridrun.sweep(experiment, {"seeded": [False, True]})
    assert sorted(run.tasks()["value"]) == [0.5, random.Random(0).random()]
    assert gridrun.sweep(experiment, {"seeded": [False, True]}).counts.cached == 2
    assert "queue_get" not in caplog.text
