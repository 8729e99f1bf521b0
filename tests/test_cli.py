import csv
import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from typer.testing import CliRunner

import gridrun
from gridrun.cli import app
from tests.results import live


def cli(*arguments, answer=None, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), answer, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def python(*arguments, folder=None):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder)


def length(word):
    if word == "bad":
        raise ValueError("no \x1b[31m[bold]good")
    return -len(word)


def lengths(*words):
    return gridrun.sweep(length, {"word": list(words)})


def stored_ids():
    return gridrun.list_runs()["id"].tolist()


def test_the_light_commands_import_nothing_heavy():
    run = lengths("a")
    for command, expected in [("--help", "report"), ("runs", run.id)]:
        done = python("-X", "importtime", "-m", "gridrun", command)
        assert expected in done.stdout
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & {"sklearn", "pandas", "scipy", "matplotlib"}


def test_an_empty_cache_is_left_uncreated(cache):
    assert "No runs" in cli("runs")
    assert "holds no run" in cli("show", status=1)
    assert "0 bytes" in cli("cache", "info")
    assert "0 sound records" in cli("cache", "verify", "--repair")
    assert "nothing to remove" in cli("cache", "prune", "--older-than", "0s")
    assert not cache.exists()


@pytest.mark.filterwarnings("ignore:.*failed")
def test_show_keeps_text_as_text_in_each_format():
    run = lengths("=1+1", "[red]\x1b[2J", "bad")
    shown = cli("show")
    assert r"[red]\x1b[2J" in shown
    assert r"ValueError: no \x1b[31m[bold]good" in shown
    assert "Traceback" in shown

    rows = list(csv.DictReader(io.StringIO(cli("show", run.id, "--csv"))))
    assert [row["word"] for row in rows] == ["'=1+1", r"[red]\x1b[2J", "bad"]
    assert [row["mean_value"] for row in rows] == ["-4.0", "-9.0", ""]

    document = json.loads(cli("show", "--json"), parse_constant=pytest.fail)
    assert [row["word"] for row in document["candidates"]] == ["=1+1", "[red]\x1b[2J", "bad"]
    assert document["counts"] == {"total": 3, "cached": 0, "computed": 2, "failed": 1}


def test_mistakes_get_the_valid_choices(tmp_path):
    run = lengths("a")
    assert run.id in cli("show", "nothing", status=1)
    assert "['value']" in cli("show", "--metric", "loss", status=1)
    assert "30d" in cli("cache", "prune", "--older-than", "soon", status=2)
    assert "--older-than" in cli("cache", "prune", status=2)
    assert "no file" in cli("run", tmp_path / "missing.py", status=2)
    assert str(tmp_path) in cli("report", "-o", tmp_path, status=1)


def test_report_writes_the_page(tmp_path):
    run = lengths("a", "bb")
    cli("report", "-o", tmp_path / "page.html")
    assert run.id in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_prune_asks_first_and_keeps_what_a_kept_run_uses():
    first, second = lengths("a", "bb"), lengths("bb", "ccc")
    assert "1 run and 1 task result" in cli("cache", "prune", "--run", first.id, "--dry-run")
    cli("cache", "prune", "--run", first.id, answer="n\n", status=1)
    assert stored_ids() == [second.id, first.id]
    cli("cache", "prune", "--run", first.id, answer="y\n")
    assert stored_ids() == [second.id]
    assert gridrun.load_run().tasks()["value"].tolist() == [-2, -3]
    assert "1 run and 2 task results" in cli("cache", "prune", "--run", second.id, "--yes")
    assert lengths("a", "bb", "ccc").counts.cached == 0


def noise(seed):
    return {"noise": np.random.default_rng(seed).random(50_000)}


def test_prune_by_age_gives_the_space_back(cache):
    gridrun.sweep(noise, {"seed": [0, 1, 2]})
    assert "nothing to remove" in cli("cache", "prune", "--older-than", "1h")
    between = time.time()
    time.sleep(1)
    recent = lengths("a")
    cli("cache", "prune", "--older-than", f"{time.time() - between - 0.5}s", "--yes")
    assert stored_ids() == [recent.id]
    assert sum(path.stat().st_size for path in cache.rglob("*")) < 200_000
    assert "Task results  1\n" in cli("cache", "info")


def test_the_results_of_a_nested_search_go_by_age():
    outer = gridrun.sweep(lambda word: lengths(word).counts.total, {"word": ["a", "bb"]})
    cli("cache", "prune", "--run", outer.id, "--yes")
    assert "Task results  2\n" in cli("cache", "info")
    assert "nothing to remove" in cli("cache", "prune", "--older-than", "1h")
    time.sleep(1)  # ids tell the time in whole seconds
    assert "0 runs and 2 task results" in cli("cache", "prune", "--older-than", "0s", "--yes")


def test_a_live_run_is_shown_and_outlasts_a_prune(tmp_path):
    subprocess.run(live.command(tmp_path, 1, 5), check=True)
    with live.held_sweep(tmp_path) as process:
        running = stored_ids()[0]
        assert "running: 3 candidates, 2/3 tasks, 1 reused" in cli("show")
        assert "still running" in cli("cache", "prune", "--run", running, status=1)
        assert "Removed 1 run and 1 task" in cli("cache", "prune", "--older-than", "0s", "--yes")
        process.communicate("\n")
    assert stored_ids() == [running]
    assert gridrun.load_run().tasks()["value"].tolist() == [1, 4, 9]


def test_prune_removes_the_draw_of_an_interrupted_run(cache):
    def unseeded(n):
        if n:
            raise KeyboardInterrupt
        return np.random.default_rng().random()

    with pytest.raises(KeyboardInterrupt):
        gridrun.sweep(unseeded, {"n": [0, 1]})
    assert list(cache.glob("*/draws/*"))
    cli("cache", "prune", "--run", stored_ids()[0], "--yes")
    assert not list(cache.glob("*/draws/*"))


@pytest.mark.parametrize("damage", ["a record", "the header", "everything"])
def test_verify_finds_damage_and_repairs_it(damage, cache, tmp_path):
    subprocess.run(live.command(tmp_path, 1234, 5), check=True)
    assert "Damage" not in cli("cache", "verify")
    [database] = cache.glob("*/cache.db")
    data = database.read_bytes()
    damaged = {
        "a record": data.replace(b"1522756", b"1522757"),
        "the header": bytes(100) + data[100:],
        "everything": b"x" * len(data),
    }
    database.write_bytes(damaged[damage])
    assert "Damage" in cli("cache", "verify", status=1)
    cli("cache", "verify", "--repair")
    left = {"a record": 1, "the header": 2, "everything": 0}[damage]
    assert f"Task results  {left}\n" in cli("cache", "info")


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "sys.exit(7)",
        "sys.exit('in words')",
        "neighbour.fail()",
        "def broken(:",
        "raise KeyboardInterrupt",
        f"import signal; signal.raise_signal({int(signal.SIGTERM)})",
    ],
)
def test_run_does_as_python_does(ending, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/neighbour.py").write_text("def fail():\n    raise OSError(32, 'no')\n")
    (tmp_path / "code/main.py").write_text(
        "import sys, pickle, neighbour\n"
        "class Own: pass\n"
        "print(sys.argv, sys.path[0], __name__, __file__, __spec__, 'numpy' in sys.modules)\n"
        "print(type(pickle.loads(pickle.dumps(Own()))), flush=True)\n" + ending
    )
    arguments = ["code/main.py", "--help", "--", "-x", "two words"]
    ours = python("-m", "gridrun", "run", *arguments, folder=tmp_path)
    expected = python(*arguments, folder=tmp_path)
    for part in ("stdout", "stderr", "returncode"):
        assert getattr(ours, part) == getattr(expected, part)


UNEDITED = """
from sklearn.experimental import enable_halving_search_cv
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.svm import SVC

X, y = load_iris(return_X_y=True)
print(GridSearchCV(SVC(), {"C": [0.1, 1]}, n_jobs=2).fit(X, y).cv_results_["mean_test_score"])
print(HalvingGridSearchCV(SVC(), {"C": [0.1, 1]}, random_state=0).fit(X, y).best_score_)
print(model_selection.cross_val_score(SVC(), X, y))
print(RidgeClassifierCV(cv=3).fit(X, y).alpha_)
names = set(model_selection.__all__)
print(sum(getattr(model_selection, name).__module__.startswith("gridrun") for name in names))
"""


def test_run_puts_an_unedited_script_on_gridrun(tmp_path):
    script = tmp_path / "unedited.py"
    script.write_text(UNEDITED)
    *ours, swapped = python("-m", "gridrun", "run", script).stdout.splitlines()
    assert (ours, swapped) == (python(script).stdout.splitlines()[:-1], "10")
    kinds = ["cross_val_score", "HalvingGridSearchCV", "GridSearchCV"]
    assert gridrun.list_runs()["kind"].tolist() == kinds
