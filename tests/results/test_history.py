import re

import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.svm import SVC

import gridrun
from tests.results.live import held_sweep


def search(*values, **options):
    grid = {"C": list(values)}
    return gridrun.GridSearchCV(SVC(), grid, cv=3, **options).fit(*load_iris(return_X_y=True)).run_


def test_a_loaded_run_equals_the_one_that_was_returned():
    first, second = search(1), search(1, 2)
    pd.testing.assert_frame_equal(gridrun.load_run().tasks(), second.tasks())
    pd.testing.assert_frame_equal(gridrun.load_run(first.id[:-1]).table(), first.table())
    runs = gridrun.list_runs()
    assert runs["id"].tolist() == [second.id, first.id]
    assert runs.loc[0, ["kind", "status", "total", "cached"]].tolist() == [
        *("GridSearchCV", "finished", 6, 3)
    ]


def test_a_wrong_id_gets_the_valid_ones():
    ids = search(1).id, search(2).id
    for wanted, complaint in [("nothing", "Unknown run"), ("2", "Several runs")]:
        with pytest.raises(ValueError, match=f"{complaint}.*{ids[1]}, {ids[0]}"):
            gridrun.load_run(wanted)


def test_reading_creates_nothing(cache, tmp_path):
    run = search(1, cache=tmp_path)
    assert gridrun.load_run(cache=tmp_path).id == run.id
    assert gridrun.list_runs().empty
    assert gridrun.list_runs(cache=False).empty
    with pytest.raises(ValueError, match="holds no run"):
        gridrun.load_run()
    assert not cache.exists()


def test_a_live_run_opens_from_another_process_and_so_does_a_killed_one(tmp_path):
    with held_sweep(tmp_path):
        run = gridrun.load_run()
        assert run.status == "running"
        assert run.tasks()["status"].tolist() == ["computed", "computed", "pending"]
        assert run.table()["n"].tolist() == [2, 1, 3]
    assert gridrun.load_run().status == "killed"
    assert gridrun.list_runs().loc[0, ["status", "computed"]].tolist() == ["killed", 2]


def test_an_unfinished_run_has_a_best_so_far():
    done = []

    def stop_after_five(n, seed):
        if len(done) == 5:
            raise KeyboardInterrupt
        done.append((n, 10 * n + seed))
        return done[-1][1]

    with pytest.raises(KeyboardInterrupt):
        gridrun.sweep(stop_after_five, {"n": [1, 2, 3]}, seeds=range(6))
    run = gridrun.load_run()
    expected = pd.DataFrame(done, columns=["n", "value"]).groupby("n")["value"]
    table = run.table().set_index("n")
    assert table["mean_value"].isna().all()
    assert table["so_far"].dropna().to_dict() == expected.mean().to_dict()
    assert table["n_done"].sum() == 5
    assert table.index[0] == expected.mean().idxmax()
    assert re.search(r"Best so far: value [\d.]+ on \d seeds? with n=", repr(run))
