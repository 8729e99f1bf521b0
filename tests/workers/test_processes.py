"""Worker processes run the caller's code on the caller's data, as joblib's would."""

import sys

import pytest

from tests.programs import STARTS, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the scripts use POSIX signals")
either_start = pytest.mark.parametrize("start", ["fork", "spawn"])

DATA = """
    import psutil, pytest

    X, y = np.random.default_rng(0).random((3000, 8)), np.arange(3000) % 2

    class Model(BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            self.pid_ = os.getpid()
            return self

        def score(self, X, y):
            return self.a
"""
MODULE = """
from sklearn.base import BaseEstimator

def bonus():
    return {}

class Local(BaseEstimator):
    def fit(self, X, y):
        return self

    def score(self, X, y):
        return bonus()
"""


@either_start
def test_workers_run_the_module_as_it_is_loaded(tmp_path, start):
    (tmp_path / "local.py").write_text(MODULE.format(1))
    script = f"""
        import importlib, pathlib, local

        def edit(bonus):
            pathlib.Path(local.__file__).write_text({MODULE!r}.format(bonus))

        def scores(cv):
            return set(gridrun.cross_val_score(local.Local(), X, y, cv=cv, n_jobs=2))

        edit(22)
        assert scores(2) == {{1}}  # new workers, and a file that is not what was loaded
        importlib.reload(local)
        assert scores(2) == {{22}}
        edit(333)
        assert scores(3) == {{22}}
    """
    run(tmp_path, STARTS[start], DATA, script)


@either_start
def test_a_script_s_own_definitions_go_out_and_come_back(tmp_path, start):
    script = """
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        say("started")  # once, though the script has no `__main__` guard

        def scorer(model, X, y):
            return model[0].transform(X).mean() + model[-1].a

        pipeline = make_pipeline(FunctionTransformer(lambda X: X * 3), Model())
        for cached in (0, 10):
            found = check_search(pipeline, {"model__a": [1, 2]}, X, y, scoring=scorer, n_jobs=2)
            assert found.run_.counts.cached == cached

        def define():
            class Inner(Model):
                def predict(self, X):
                    return X
            return Inner

        class Refusal(Exception):
            pass

        class Refuser(Model):
            def fit(self, X, y):
                raise Refusal("no")

        first = Model
        class Model(Model):  # as when a notebook's cell is run again
            pass

        for cls in (first, Model, define()):
            before = dict(vars(cls))
            found = gridrun.cross_validate(cls(), X, y, n_jobs=2, return_estimator=True)
            assert {type(model) for model in found["estimator"]} == {cls}
            assert os.getpid() not in {model.pid_ for model in found["estimator"]}
            assert all(vars(cls)[name] is value for name, value in before.items())
        with pytest.raises(Refusal) as caught:
            gridrun.cross_val_score(Refuser(), X, y, n_jobs=2, error_score="raise")
        assert "in fit" in str(caught.value.__cause__)
    """
    assert len(run(tmp_path, STARTS[start], DATA, script).said("started")) == 1


@either_start
def test_awkward_data_arrives_intact(tmp_path, start):
    script = """
        import pandas as pd
        from scipy import sparse
        from sklearn.compose import make_column_transformer
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        def mapped(name, array):
            np.save(name, array)
            return np.load(f"{name}.npy", mmap_mode="r")

        def check(model, X, y):
            ours = gridrun.cross_val_score(model, X, y, cv=2, n_jobs=2)
            assert_same(ours, model_selection.cross_val_score(model, X, y, cv=2))
            assert ours.min() > 0.9

        y, rows = X @ np.arange(8), sparse.csr_matrix(X)
        check(Ridge(), pd.DataFrame(mapped("X", X), copy=False), y)
        check(Ridge(), mapped("XT", X.T.copy()).T[::-1], y[::-1])
        parts = [mapped(name, getattr(rows, name)) for name in ("data", "indices", "indptr")]
        check(Ridge(), sparse.csr_matrix(tuple(parts), rows.shape, copy=False), y)

        codes = np.random.default_rng(0).integers(20, size=200_000)
        frame = pd.DataFrame({"text": pd.Series([f"é {c}" for c in codes], dtype=object), "x": 1.0})
        encoder = make_column_transformer((OneHotEncoder(), ["text"]))
        check(make_pipeline(encoder, Ridge()), frame, codes)
    """
    run(tmp_path, STARTS[start], DATA, script, env={"OPENBLAS_NUM_THREADS": "1"})


def test_threaded_xgboost_with_workers_and_refit_twice(tmp_path):
    pytest.importorskip("xgboost")
    script = """
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=3, n_jobs=2)
        for depths in ([1, 2], [3, 4]):
            found = check_search(model, {"max_depth": depths}, X, y, cv=2, n_jobs=2)
            assert found.run_.counts.computed == 4
    """
    run(tmp_path, DATA, script)


def test_data_is_pickled_once_and_stored_work_starts_no_worker(tmp_path):
    script = """
        class Counted(np.ndarray):
            def __reduce_ex__(self, protocol):
                if sys._getframe(1).f_globals["__name__"].startswith("cloudpickle"):
                    say("pickled")
                return np.asarray(self).__reduce_ex__(protocol)

        gridrun.GridSearchCV(Model(), {"a": range(20)}, n_jobs=2).fit(X.view(Counted), y)
        say("children", len(psutil.Process().children()))
    """
    # Its workers would idle for five minutes, which is longer than `run` waits for the exit.
    cold = run(tmp_path, STARTS["spawn"], DATA, script)
    assert len(cold.said("pickled")) == 1
    assert cold.said("children")[0] >= 2
    stored = run(tmp_path, STARTS["spawn"], DATA, script)
    assert (stored.said("pickled"), stored.said("children")) == ([], [0])


def test_many_rounds_pile_up_no_open_files_and_need_no_room_for_temporary_ones(tmp_path):
    pytest.importorskip("optuna")
    script = """
        import resource
        from scipy.stats import uniform

        class Bulky(Model):
            def __init__(self, a=0, table=None):
                self.a, self.table = a, table

            def score(self, X, y):
                return psutil.Process().num_fds() + psutil.Process().parent().num_fds()

        gridrun.set_config(cache=False)
        bulky, space = Bulky(table=np.ones(20_000)), {"a": uniform()}
        search = gridrun.BayesSearchCV(bulky, space, n_iter=60, cv=2, n_jobs=2, random_state=0)
        assert np.ptp(search.fit(X, y).cv_results_["mean_test_score"]) < 40

        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        check_search(Model(), {"a": [1, 2]}, X, y, n_jobs=2)
    """
    run(tmp_path, STARTS["spawn"], DATA, script)


@either_start
def test_thread_limits_and_nested_loops_are_joblib_s(tmp_path, start):
    script = """
        import joblib, multiprocessing, sklearn.ensemble, threadpoolctl

        def look(model, X, y):
            import sklearn.ensemble

            pools = threadpoolctl.threadpool_info()
            pids = joblib.Parallel(2)(joblib.delayed(os.getpid)() for _ in range(4))
            return {pool["user_api"]: pool["num_threads"] for pool in pools} | {
                "variable": int(os.environ["OMP_NUM_THREADS"]),
                "nested processes": len(set(pids) - {os.getpid()}),
                "default jobs": joblib.effective_n_jobs(None),
                "all jobs": joblib.effective_n_jobs(-1),
            }

        def seen(module, settings):
            with joblib.parallel_config(**settings):
                found = module.cross_validate(Model(), X, y, cv=2, scoring=look, n_jobs=2)
            return {name: set(found[name]) for name in found if name.startswith("test_")}

        gridrun.set_config(cache=False)
        settings = [{"n_jobs": 2}]
        if multiprocessing.get_start_method(allow_none=True) != "spawn":  # a fork sets its own
            settings += [{"backend": "loky", "inner_max_num_threads": os.cpu_count() + 1}]
        ours = [seen(gridrun, each) for each in settings]
        theirs = [seen(model_selection, each) for each in settings]
        assert ours == theirs, (ours, theirs)
    """
    run(tmp_path, STARTS[start], DATA, script)


@either_start
def test_later_rounds_know_the_classes_in_the_data(tmp_path, start):
    script = """
        import enum

        Kind = enum.Enum("Kind", "A B")

        class Row:
            kind = Kind.A

        def scorer(model, X, y):
            return np.mean([isinstance(row, Row) and row.kind is Kind.A for row in X])

        for cache in (True, False):
            search = gridrun.HalvingGridSearchCV(
                Model(), {"a": range(9)}, scoring=scorer, cv=2, n_jobs=2, cache=cache
            )
            search.fit([Row() for _ in range(90)], np.arange(90.0))
            assert set(search.cv_results_["mean_test_score"]) == {1}
    """
    run(tmp_path, STARTS[start], DATA, script)


@either_start
def test_a_kept_worker_s_classes_hold_nothing_from_an_earlier_call(tmp_path, start):
    script = """
        class Lazy(Model):
            def score(self, X, y):
                if not hasattr(Lazy, "table"):
                    Lazy.table = FACTOR
                return Lazy.table

        for FACTOR in (1, 2, 3):
            assert set(gridrun.cross_val_score(Lazy(), X, y, n_jobs=2)) == {FACTOR}
    """
    run(tmp_path, STARTS[start], DATA, script)


def test_nothing_is_stored_by_workers_that_lack_a_setting_made_on_a_library(tmp_path):
    script = """
        import string

        def usual(a):
            return np.pi + len(sys.argv) + len(os.sep) + np.isnan(np.nan) + bool(np.newaxis)

        def changed(a):
            return len(string.digits)

        for cached in (0, 1):
            assert gridrun.sweep(usual, {"a": [1]}, n_jobs=2).counts.cached == cached
        string.digits = "01"
        with pytest.warns(gridrun.CacheWarning, match="string.digits"):
            gridrun.sweep(changed, {"a": [1]}, n_jobs=2)
        assert list(gridrun.sweep(changed, {"a": [1]}).tasks()["value"]) == [2]
    """
    run(tmp_path, STARTS["spawn"], DATA, script)


def test_forked_workers_read_an_open_file_each_at_its_own_place(tmp_path):
    script = """
        def read(handle, a):
            os.lseek(handle, a, os.SEEK_SET)
            time.sleep(0.05)
            return os.read(handle, 1)[0]

        with open("bytes", "wb") as file:
            file.write(bytes(range(8)))
        fixed = {"handle": os.open("bytes", os.O_RDONLY)}
        found = gridrun.sweep(read, {"a": range(8)}, fixed=fixed, n_jobs=2, on_error="raise")
        assert list(found.tasks()["value"]) == list(range(8))
    """
    run(tmp_path, script)


@either_start
def test_each_line_reaches_an_open_log_once(tmp_path, start):
    script = """
        def note(a):
            print(a, file=log, flush=a == 0)
            return a

        with open("log.txt", "w") as log:
            print("header", file=log)
            gridrun.sweep(note, {"a": range(4)}, n_jobs=2)
        header, *lines = open("log.txt").read().split()
        assert (header, sorted(lines)) == ("header", list("0123"))
    """
    run(tmp_path, STARTS[start], script)


def test_numba_s_parallel_loops_work_once_the_caller_has_compiled_one(tmp_path):
    pytest.importorskip("numba")
    script = """
        import numba

        @numba.njit("i8(i8)", parallel=True)
        def total(n):
            result = 0
            for i in numba.prange(n):
                result += i
            return result

        assert not gridrun.sweep(lambda n: total(n), {"n": [5]}, n_jobs=2).counts.failed
    """
    run(tmp_path, script)


@either_start
def test_the_limits_on_a_worker_s_threads_cause_no_miss(tmp_path, start):
    script = """
        def look(a):
            return len(os.environ.copy()) * 0

        def cached():
            return gridrun.sweep(look, {"a": range(3)}, n_jobs=2).counts.cached

        del os.environ["OMP_NUM_THREADS"]
        assert (cached(), cached()) == (0, 3)
        os.environ["OMP_NUM_THREADS"] = "1"
        assert (cached(), cached()) == (0, 3)
    """
    run(tmp_path, STARTS[start], script)


def test_a_task_that_timed_out_runs_again_when_a_file_that_it_names_changes(tmp_path):
    script = """
        from pathlib import Path

        def pause(path):
            say("tried")
            time.sleep(float(Path(path).read_text()))
            return 1

        for seconds, failed in [("99", 1), ("99", 1), ("0", 0)]:
            Path("seconds.txt").write_text(seconds)
            found = gridrun.sweep(pause, {"path": ["seconds.txt"]}, timeout=1)
            assert found.counts.failed == failed
    """
    assert len(run(tmp_path, script).said("tried")) == 2
