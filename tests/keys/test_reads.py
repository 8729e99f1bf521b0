import importlib.metadata
import json
import os
import pickle
import shutil
import sqlite3
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gridrun import sweep
from gridrun.keys import Fingerprinter, ReadChecker, Reads, note_reads, unwatched

pytestmark = pytest.mark.usefixtures("project")


def watch(action, paths=()):
    with Reads(paths) as reads:
        action()
    return json.loads(json.dumps(reads.found))


def changed(found):
    return ReadChecker().changed(found)


def append(name):
    with open(name, "a") as file:
        file.write("line\n")


def read_if_there(name):
    with suppress(FileNotFoundError):
        Path(name).read_text()


def in_thread(action):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


READERS = {
    "pathlib": lambda: Path("in.txt").read_text(),
    "descriptor": lambda: os.close(os.open("in.txt", os.O_RDONLY)),
    "numpy": lambda: np.loadtxt("in.txt"),
    "pandas": lambda: pd.read_csv("in.txt"),
    "size": lambda: os.path.getsize("in.txt"),
    "copy": lambda: shutil.copy("in.txt", "out.txt"),
    "thread": lambda: in_thread(Path("in.txt").read_text),
    "watch in a thread": lambda: in_thread(lambda: watch(Path("in.txt").read_text)),
    "inner watch": lambda: watch(Path("in.txt").read_text),
    "after a temporary file": lambda: (tempfile.NamedTemporaryFile().close(), np.loadtxt("in.txt")),
}


@pytest.mark.parametrize("name", READERS)
def test_a_file_that_was_read(project, name):
    project.write("in.txt", "12345")
    found = watch(READERS[name])
    project.write("in.txt", "12345")
    assert changed(found) is None
    project.write("in.txt", "54321")
    assert changed(found) == "the file `in.txt` changed"


def test_the_state_is_that_at_the_read_and_relative_paths_stay_so(project, monkeypatch):
    project.write("in.txt", "old")
    project.write("copy/in.txt", "old")
    found = watch(lambda: (Path("in.txt").read_text(), project.write("in.txt", "new")))
    assert changed(found)
    monkeypatch.chdir("copy")
    assert changed(found) is None


def test_a_rewrite_that_keeps_size_and_time(project):
    path = project.write("in.txt", "old")
    time.sleep(0.1)  # old enough for its digest to be remembered
    found, status = watch(path.read_text), path.stat()
    path.write_text("new")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed(found)


@pytest.mark.parametrize(
    "look",
    [
        lambda: os.path.exists("data/new.txt"),
        lambda: Path("data/new.txt").is_file(),
        lambda: list(Path("data").glob("*.txt")),
        lambda: os.listdir("data"),
        lambda: read_if_there("data/new.txt"),
    ],
)
def test_a_file_that_appears(project, look):
    project.write("data/old.txt", "")
    found = watch(look)
    assert changed(found) is None
    project.write("data/new.txt", "")
    assert changed(found)


def test_a_sqlite_file():
    found = watch(lambda: sqlite3.connect("a.db").close())
    with closing(sqlite3.connect("a.db")) as database:
        database.execute("create table a (b)")
    assert changed(found) == "the file `a.db` changed"


@pytest.mark.parametrize(
    "read", [lambda: os.getenv("TOKEN"), lambda: os.environ["TOKEN"], lambda: dict(os.environ)]
)
def test_an_environment_variable(monkeypatch, read):
    monkeypatch.setenv("TOKEN", "opensesame")
    found = watch(read)
    assert changed(found) is None
    assert "opensesame" not in str(found)
    monkeypatch.setenv("TOKEN", "other")
    assert changed(found) == "the environment variable `TOKEN` changed"


def test_a_variable_counts_only_until_the_task_sets_it(monkeypatch):
    def set_and_get():
        os.environ["RATE"] = "2"
        return os.environ["RATE"]

    monkeypatch.setenv("RATE", "1")
    read_first = watch(lambda: (os.environ["RATE"], set_and_get()))
    assert changed(read_first)
    assert not watch(set_and_get)


def test_named_files_and_folders_count_though_no_read_is_seen(project):
    for name in ("w.bin", "model/deep/w.bin", "later.bin"):
        project.write("w.bin", "old")
        project.write("model/deep/w.bin", "old")
        found = watch(lambda: None, ["w.bin", "model", "later.bin"])
        assert changed(found) is None
        project.write(name, "new")
        assert changed(found)


def test_the_project_folder_counts_only_for_names_joined_to_it(project, monkeypatch):
    project.write("w.bin", "old")
    project.write("sub/a", "")
    monkeypatch.chdir("sub")
    found = watch(lambda: None, [str(project.folder), ".bin"])
    project.write("notes.txt", "new")
    assert changed(found) is None
    project.write("w.bin", "new")
    assert changed(found)


def test_outputs_need_only_exist(project):
    project.write("work/w.bin", "old")
    found = watch(lambda: (append("fit.log"), append("work/1.log")), ["fit.log", "work"])
    append("fit.log"), append("work/2.log")
    assert changed(found) is None
    project.write("work/w.bin", "new")
    assert changed(found) == "the folder `work` changed"
    project.write("work/w.bin", "old")
    os.remove("fit.log")
    assert changed(found) == "the file `fit.log` that it wrote is gone"


def test_machinery_leaves_no_findings(project):
    X, y = np.random.RandomState(0).rand(30, 2), np.arange(30) % 2

    def work():
        with tempfile.TemporaryDirectory() as folder:
            joblib.dump(X, f"{folder}/x")
            joblib.load(f"{folder}/x")
        importlib.metadata.entry_points()
        warnings.formatwarning("text", UserWarning, __file__, 1)
        for model in (
            make_pipeline(StandardScaler(), LogisticRegression(), memory="steps"),
            RandomForestClassifier(2, n_jobs=2),
            HistGradientBoostingClassifier(max_iter=2),
            KMeans(2),
        ):
            model.fit(X, y).predict(X)

    for _ in range(2):
        assert [key for key in watch(work) if not key.startswith("library:")] == []


def test_noted_and_hidden_reads(project):
    path = project.write("in.txt", "old")
    old = watch(path.read_text)
    with Reads() as reads, unwatched():
        path.read_text()
    assert reads.found == {}
    assert watch(lambda: note_reads(old)) == old
    path.write_text("new")
    assert changed(watch(lambda: (path.read_text(), note_reads(old))))


def test_a_watch_in_another_thread_sees_nothing_of_the_main_thread(project):
    path, started, done = project.write("in.txt", ""), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(watch, lambda: (started.set(), done.wait()))
        started.wait()
        path.read_text(), watch(path.read_text)
        done.set()
    assert other.result() == {}


READ = "import functools\ndef read(name): return open(name + '.' + 'txt').read()\n"
LOADERS = {
    "lru_cache": "load = functools.lru_cache(read)",
    "cache": "@functools.cache\ndef load(name): return read(name)",
    "dict": "C = {}\ndef load(n):\n if n not in C: C[n] = read(n)\n return C[n]",
    "global": "C = None\ndef load(n):\n global C\n C = C or read(n)\n return C",
    "default": "def load(n, c=[]):\n if not c: c.append(read(n))\n return c[0]",
    "closure": "def make(c):\n def load(n):\n  nonlocal c\n  c = c or read(n)\n  return c\n"
    " return load\nload = make(None)",
    "class": "class A:\n c = None\n def fit(self, n):\n  type(self).c = self.c or read(n)\n"
    "  return self.c\ndef load(n): return A().fit(n)",
    "object": "class A:\n @functools.cached_property\n def c(self): return read('in')\n"
    "IT = A()\ndef load(n): return IT.c",
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_cached_loader(project, name):
    source = f"{READ}{LOADERS[name]}\ndef run(): return load('in')"
    project.write("in.txt", "old")
    run = project.load(source).run
    fingerprinter = Fingerprinter()
    paths = fingerprinter.of(run).paths
    first, second = watch(run, paths), watch(run, paths)
    assert changed(first) is changed(second) is None
    stale = Fingerprinter().of(run)

    project.write("in.txt", "new")
    assert changed(second) == "the file `in.txt` changed"
    run = project.load(source).run
    run()
    assert Fingerprinter().of(run) != stale


def test_what_a_cache_took_in_follows_it_to_a_worker(project):
    project.write("in.txt", "old")
    load = project.load(READ + LOADERS["dict"]).load
    fingerprinter = Fingerprinter()
    paths = fingerprinter.of(load).paths
    found = watch(lambda: load("in"), paths)
    worker = """
        import json, pickle, sys
        from gridrun.keys import Reads
        manifest, paths = pickle.load(sys.stdin.buffer)
        manifest.differences()
        with Reads(paths) as reads:
            pass
        print(json.dumps(reads.found))
    """
    sent = pickle.dumps((fingerprinter.manifest(), paths))
    assert json.loads(project.python(worker, stdin=sent)) == found != {}


def test_tasks_that_keep_nothing_depend_only_on_their_own_files(project):
    main = project.load(f"{READ}class A:\n def fit(self, n): self.words_ = read(n)")
    project.write("a.txt", "old"), project.write("b.txt", "old")
    fingerprinter = Fingerprinter()
    paths = fingerprinter.of(main.A()).paths
    first, second = (watch(lambda n=n: main.A().fit(n), paths) for n in "ab")
    project.write("a.txt", "new")
    assert changed(first)
    assert changed(second) is None


def test_a_module_first_imported_in_a_task(project):
    project.write("plugin.py", "A = 1")
    main = project.load("import pkgutil\ndef run(): return pkgutil.resolve_name('plugin:A')")
    fingerprinter = Fingerprinter()
    paths = fingerprinter.of(main.run).paths
    first, second = watch(main.run, paths), watch(main.run, paths)
    assert changed(first) is changed(second) is None
    project.write("plugin.py", "A = 2")
    assert changed(first)
    assert changed(second)


@pytest.mark.parametrize("library", ["polars", "pyarrow.csv"])
def test_a_native_reader_s_file_counts_under_a_computed_name(library):
    reader = pytest.importorskip(library).read_csv

    def rows(part):
        return len(reader(f"part{part}.csv")) + len(os.path.expanduser(""))

    Path("part1.csv").write_text("a\nx\n")
    assert sweep(rows, {"part": [1]}).counts.computed == 1
    assert sweep(rows, {"part": [1]}).counts.cached == 1
    append("part1.csv")
    assert sweep(rows, {"part": [1]}).tasks()["value"].tolist() == [2]
