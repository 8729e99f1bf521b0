"""Signals, crashes and hangs, in real scripts."""

import signal
import sys
import time

import pytest

import gridrun
from tests.programs import STARTS, Program, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

MODEL = """
    import ctypes, subprocess

    X, y = np.random.default_rng(0).random((3000, 8)), np.arange(3000) % 2

    def misbehave(fault):
        say("fault", fault)
        match fault:
            case "segfault":
                ctypes.string_at(0)
            case "exit":
                os._exit(3)
            case "sys.exit":
                sys.exit(4)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "sleep":
                time.sleep(999)
            case "hold the GIL":
                while True:
                    ctypes.PyDLL(None).sleep(999)
            case "subprocess":
                subprocess.run(["sleep", "999"])

    class Model(BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            if isinstance(self.a, str):
                misbehave(self.a)
            say("fitted", self.a)
            self.mean_ = X.mean()
            return self

        def transform(self, X):
            return X + self.a

        def score(self, X, y):
            return self.a + self.mean_

    def search(model, grid, **options):
        options = {"cv": 2, "n_jobs": 2, "refit": False, "error_score": -1} | options
        with warnings.catch_warnings(action="ignore"):
            return gridrun.GridSearchCV(model, grid, **options).fit(X, y)

    def check(search, sound, causes):
        '''The candidates of the grid `sound` have scikit-learn's scores, and the rest fail.'''
        theirs = model_selection.GridSearchCV(search.estimator, sound, cv=2, refit=False).fit(X, y)
        right = list(zip(theirs.cv_results_["params"], theirs.cv_results_["mean_test_score"]))
        for params, score in zip(*map(search.cv_results_.get, ["params", "mean_test_score"])):
            assert score == next((s for p, s in right if p == params), -1), (params, score)
        errors = search.run_.tasks()["error"].dropna().tolist()
        assert len(errors) == 2 * len(causes), errors
        assert all(cause in error for cause, error in zip(np.repeat(causes, 2), errors)), errors
"""
# An ensemble whose sixth member misbehaves, and so only the sizes from six on.
LADDER = """
    from sklearn.ensemble import GradientBoostingRegressor

    def ladder(fault):
        model = GradientBoostingRegressor(n_estimators=1, max_depth=2, random_state=0).fit(X, y)

        def spy(frame, event, argument):
            if event == "call" and frame.f_code.co_name == "_fit_stage":
                if frame.f_locals["i"] == 5 and len(frame.f_locals["X"]) == len(X) // 2:
                    misbehave(fault)

        # From outside, since no ladder is built over a user's own code.
        os.register_at_fork(after_in_child=lambda: sys.setprofile(spy))
        plan = gridrun.GridSearchCV(model, {"n_estimators": [2, 4, 8]}).plan(X, y)
        assert "ladder: shares" in str(plan), plan
        return model
"""


@pytest.mark.parametrize(
    ("name", "to_group", "n_jobs", "start", "fault"),
    [
        ("SIGKILL", False, 1, "fork", "hold the GIL"),
        ("SIGKILL", False, 2, "fork", "hold the GIL"),
        ("SIGKILL", False, 2, "spawn", "hold the GIL"),
        ("SIGKILL", True, 2, "fork", "sleep"),
        ("SIGTERM", False, 1, "fork", "sleep"),
        ("SIGTERM", False, 2, "fork", "hold the GIL"),
        ("SIGTERM", True, 2, "fork", "hold the GIL"),
        ("SIGINT", False, 1, "fork", "sleep"),
        ("SIGINT", False, 2, "fork", "subprocess"),
        ("SIGINT", True, 2, "fork", "hold the GIL"),
        ("SIGINT", True, 2, "thread", "hold the GIL"),
    ],
)
def test_a_signal_keeps_results_and_leaves_nothing(tmp_path, name, to_group, n_jobs, start, fault):
    # With a time budget, candidates run in the order given.
    call = f"search(Model(), {{'a': [1, 2, 3, {fault!r}]}}, n_jobs={n_jobs}, time_budget=999)"
    with Program(tmp_path, STARTS[start], MODEL, call) as program:
        program.wait_for("fault", n_jobs)
        time.sleep(1)
        program.send(signal.Signals[name], to_group)
        program.finish(-signal.Signals[name])
    assert gridrun.load_run().counts.computed == len(program.said("fitted")) == 6
    assert list(gridrun.list_runs()["status"]) == ["interrupted" if name == "SIGINT" else "killed"]
    if name == "SIGINT":
        assert "6 of 8 tasks are saved" in program.stderr
        assert program.stderr.count("Traceback") == 1


def test_a_killed_search_resumes(tmp_path):
    script = """
        class Patient(Model):
            def fit(self, X, y):
                while self.a == 3 and not os.path.exists("go"):
                    misbehave("sleep")
                return super().fit(X, y) if self.a < 3 else setattr(self, "mean_", 0)
        say("counts", vars(search(Patient(), {"a": [1, 2, 3]}, time_budget=999).run_.counts))
    """
    with Program(tmp_path, MODEL, script) as program:
        program.wait_for("fault", 2)
        time.sleep(1)
        program.send(signal.SIGKILL)
        program.finish(-signal.SIGKILL)
    (tmp_path / "go").touch()
    again = run(tmp_path, MODEL, script)
    assert again.said("counts") == [{"total": 6, "cached": 4, "computed": 2, "failed": 0}]
    assert not again.said("fitted")


def test_ctrl_c_while_workers_start_is_quiet(tmp_path):
    with Program(tmp_path, STARTS["spawn"], MODEL, "search(Model(), {'a': ['sleep']})") as program:
        while len(program.processes()) < 5:  # the script, two resource trackers and two workers
            assert program.process.poll() is None, program.stderr
            time.sleep(0.02)
        time.sleep(0.3)
        program.send(signal.SIGINT, to_group=True)
        program.finish(-signal.SIGINT)
    assert program.stderr.count("Traceback") == 1


def test_a_fit_that_swallows_ctrl_c_stores_nothing(tmp_path):
    script = """
        from sklearn.neural_network import MLPClassifier
        endless = MLPClassifier(max_iter=10**9, n_iter_no_change=10**9, verbose=1, random_state=0)
        import builtins
        builtins.print, show = lambda *a, **k: show(*a, **k) if k else say("epoch"), print
        search(endless, {}, n_jobs=1)
    """
    with Program(tmp_path, MODEL, script) as program:
        program.wait_for("epoch")
        program.send(signal.SIGINT)
        program.finish(-signal.SIGINT)
    assert gridrun.load_run().counts.computed == 0


def test_a_crash_fails_its_task_alone(tmp_path):
    script = """
        from sklearn.pipeline import Pipeline

        grid = {"a": [1, "segfault", 2, "exit", "sys.exit", "kill", 3]}
        for cached in (0, 6):  # a failed task is tried again
            found = search(Model(), grid)
            check(found, {"a": [1, 2, 3]}, ["SIGSEGV", "status 3", "status 4", "SIGKILL"])
            assert found.run_.counts.cached == cached

        pipeline = Pipeline([("first", Model()), ("last", Model())])
        for fault, cause in {"segfault": "SIGSEGV", "exit": "status 3", "kill": "SIGKILL"}.items():
            grid = {"first__a": [fault, 1], "last__a": [1, fault, 2]}
            found = search(pipeline, grid, cache=False)
            check(found, {"first__a": [1], "last__a": [1, 2]}, [cause] * 4)
        for fault, cause in {"segfault": "SIGSEGV", "kill": "SIGKILL"}.items():
            found = search(ladder(fault), {"n_estimators": [2, 8, 4]}, cache=False)
            check(found, {"n_estimators": [2, 4]}, [cause])

        try:
            search(Model(), {"a": [1, "segfault"]}, error_score="raise")
        except RuntimeError as error:
            say("raised", str(error))
    """
    [raised] = run(tmp_path, MODEL, LADDER, script).said("raised")
    assert "SIGSEGV" in raised


def test_loky_workers_survive_a_crash_and_a_hang(tmp_path):
    script = """
        found = search(Model(), {"a": [1, "segfault", "hold the GIL", 2]}, timeout=1)
        check(found, {"a": [1, 2]}, ["SIGSEGV", "timed out"])
    """
    run(tmp_path, STARTS["spawn"], MODEL, script)


def test_a_hang_fails_alone_and_is_tried_again_only_under_a_larger_timeout(tmp_path):
    script = """
        grid = {"a": [1, "sleep", "hold the GIL", "subprocess", 2]}
        for timeout, n_jobs in [(0.6, 2), (0.6, 2), (0.5, 1)]:
            found = search(Model(), grid, timeout=timeout, n_jobs=n_jobs)
            check(found, {"a": [1, 2]}, ["timed out"] * 3)
        check(search(Model(), {"a": [1, "sleep"]}, timeout=0.7, n_jobs=1), {"a": [1]}, ["0.7 sec"])
    """
    faults = run(tmp_path, MODEL, script).said("fault")
    assert sorted(faults) == ["hold the GIL"] * 2 + ["sleep"] * 4 + ["subprocess"] * 2


def test_sharing_times_out_no_candidate_that_would_finish_alone(tmp_path):
    script = """
        from sklearn.pipeline import Pipeline

        class Unshareable(Model):
            '''Found to be so only by fitting it, after which it is fitted again.'''
            def fit_transform(self, X, y):
                time.sleep(1.1)
                return memoryview(X)

        class Last(Model):
            def fit(self, X, y):
                return super().fit(np.asarray(X), y)

        pipeline = Pipeline([("first", Unshareable()), ("last", Last())])
        assert search(pipeline, {"last__a": [1, 2]}, timeout=2).run_.counts.computed == 4

        found = search(ladder("sleep"), {"n_estimators": [2, 8, 4]}, timeout=1.5)
        check(found, {"n_estimators": [2, 4]}, ["timed out"])
    """
    run(tmp_path, MODEL, LADDER, script)


def test_time_spent_suspended_is_no_timeout(tmp_path):
    script = """
        class Steady(Model):
            def fit(self, X, y):
                for _ in range(10):
                    say("step")
                    time.sleep(0.06)
                return super().fit(X, y)

        assert search(Steady(), {}, timeout=2).run_.counts.computed == 2
    """
    with Program(tmp_path, MODEL, script) as program:
        program.wait_for("step", 6)
        program.send(signal.SIGSTOP, to_group=True)
        time.sleep(2.2)
        program.send(signal.SIGCONT, to_group=True)
        program.finish()


def test_workers_that_cannot_start_are_a_clear_error(tmp_path):
    script = """
        import multiprocessing, pytest

        def in_a_pool():
            with pytest.raises(ValueError, match="daemonic.*Leave out `timeout`"):
                search(Model(), {}, timeout=9)

        daemon = multiprocessing.get_context("fork").Process(target=in_a_pool, daemon=True)
        daemon.start()
        daemon.join()
        assert daemon.exitcode == 0

        os.register_at_fork(after_in_child=lambda: os._exit(5))
        with pytest.raises(RuntimeError, match="keep dying.*status 5"):
            search(Model(), {})
    """
    run(tmp_path, MODEL, script)
