import os
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gridrun
from gridrun import sweep


def simulate(scale, seed, data=(1.0,)):
    noise = np.random.default_rng(seed).normal()
    return {
        "loss": scale * np.sum(data) + noise,
        "name": f"run {seed}",
        "trace": np.arange(3) * scale,
    }


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_means_over_seeds_and_only_new_calls_run(n_jobs):
    fixed = {"data": np.ones(200_000)}
    first = sweep(simulate, {"scale": [1, 2]}, fixed=fixed, seeds=3, n_jobs=n_jobs)
    expected = [np.mean([simulate(s, seed, **fixed)["loss"] for seed in range(3)]) for s in (1, 2)]
    assert list(first.table().sort_index()["mean_loss"]) == pytest.approx(expected, rel=1e-15)
    wider = sweep(simulate, {"scale": [1, 2, 3]}, fixed=fixed, seeds=[0, 1, 2, 9])
    assert (wider.counts.cached, wider.counts.computed) == (6, 6)
    tasks = gridrun.load_run().tasks()
    assert_array_equal(tasks["trace"].iloc[4], [0, 2, 4])
    assert tasks["name"].iloc[3] == "run 9"


def test_a_call_cannot_change_what_the_next_one_gets():
    def grow(items, n):
        items.append(n)
        return len(items)

    run = sweep(grow, {"n": [1, 2, 3]}, fixed={"items": []})
    assert set(run.table()["mean_value"]) == {1}


def troubled(kind):
    if kind == "exit":
        os._exit(3)
    time.sleep(60 * (kind == "hang"))
    return 1 / (kind != "raise")


def test_crashes_hangs_and_errors_fail_alone():
    with pytest.warns(UserWarning, match="3 of 4 calls failed"):
        run = sweep(troubled, {"kind": ["exit", "hang", "raise", "fine"]}, timeout=1)
    assert (run.counts.failed, run.counts.computed) == (3, 1)
    with pytest.raises(ZeroDivisionError):
        sweep(troubled, {"kind": ["raise"]}, on_error="raise")


def test_a_result_that_cannot_be_stored_stops_the_first_call(tmp_path):
    def bad(n):
        (tmp_path / str(n)).touch()
        return {"fine": 1, "model": object()}

    with pytest.raises(TypeError, match=r"'model' cannot be stored.*type object"):
        sweep(bad, {"n": [1, 2]})
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"grid": {"size": [1]}, "seeds": 1}, r"parameters are \['scale', 'seed', 'data'\]"),
        ({"grid": {"scale": [1]}, "fixed": {"scale": 1}}, "given twice"),
        ({"grid": {"scale": [1]}, "seeds": [1, 1]}, "different whole numbers"),
        ({"grid": []}, "grid is empty"),
        ({"grid": {}, "on_error": "skip"}, "'warn' or 'raise'"),
    ],
)
def test_bad_arguments(arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        sweep(simulate, **arguments)


def test_files_and_variables_that_it_reads_or_leaves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def step(n):
        with open("in.txt") as source, open("out.txt", "w") as sink:
            return sink.write(source.read() + os.environ.get("SUFFIX", ""))

    def run():
        result = sweep(step, {"n": [0]})
        return result.counts.computed, result.table()["mean_value"].item()

    (tmp_path / "in.txt").write_text("ab")
    assert [run(), run()] == [(1, 2), (0, 2)]
    (tmp_path / "in.txt").write_text("abc")
    assert run() == (1, 3)
    monkeypatch.setenv("SUFFIX", "de")
    assert [run(), run()] == [(1, 5), (0, 5)]
    (tmp_path / "out.txt").unlink()
    assert run() == (1, 5)


def test_n_jobs_is_checked():
    with pytest.raises(ValueError, match="n_jobs must be a whole number"):
        sweep(lambda size: size, {"size": [1]}, n_jobs="all")
