"""Where a store may lie, and what it holds."""

import pickle
import sys

import diskcache
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import gridrun
from tests.store.searches import TASKS, connect, contents, search, settle


@pytest.mark.parametrize("name", ["$HOME", "two words", "a?mode=ro", "a#b", "100%41", "é/deep"])
def test_a_folder_is_used_as_it_is_spelled(tmp_path, monkeypatch, name):
    if sys.platform == "win32" and "?" in name:
        pytest.skip("not a name on Windows")
    monkeypatch.setenv("HOME", "elsewhere")
    folder = tmp_path / name
    assert search(cache=str(folder)) == (0, [])
    assert settle(folder).is_relative_to(folder)
    assert search(cache=folder) == (TASKS, [])
    assert [path.name for path in tmp_path.iterdir()] == [name.split("/")[0]]


def test_the_user_s_own_files_are_left_alone(tmp_path):
    for name in ("cache.db", "FORMAT", "logs", "notes.log"):
        (tmp_path / name).write_text("9")
    before, mode = contents(tmp_path), tmp_path.stat().st_mode
    search(cache=tmp_path)
    settle(tmp_path)
    assert search(cache=tmp_path) == (TASKS, [])
    assert contents(tmp_path).items() >= before.items()
    assert tmp_path.stat().st_mode == mode


@pytest.mark.parametrize("value", ["", 3, b"folder", ["folder"], "a\0b"])
def test_what_cannot_name_a_folder_is_refused(value):
    with pytest.raises(ValueError, match="cache"):
        search(cache=value)


def test_a_file_is_refused_and_an_impossible_folder_costs_a_warning(tmp_path):
    (tmp_path / "file").write_text("mine")
    for path in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(NotADirectoryError, match="cache=False"):
            search(cache=path)
    (tmp_path / "store.gridrun").write_text("mine")
    for path in (tmp_path, tmp_path / ("long" * 100)):
        reused, [_] = search(cache=path)
        assert reused == 0


def test_cache_false_touches_nothing(cache):
    assert search(cache=False) == search(cache=False) == (0, [])
    assert not cache.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="has no permission bits")
def test_a_new_store_is_private_and_holds_none_of_the_data(cache):
    X = np.random.default_rng(0).random((40, 3))

    def check():
        for path, data in ({cache: False} | contents(cache)).items():
            assert not path.stat().st_mode & 0o077, path
            values = [form for x in X.flat for form in (x.tobytes(), str(x).encode())]
            assert not any(value in (data or b"") for value in values)

    gridrun.GridSearchCV(Ridge(), {"alpha": [1, 2]}).fit(X, np.arange(40))
    check()
    settle(cache)
    check()


def test_the_journal_works_on_a_network_file_system(cache):
    search()
    with connect(settle(cache)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_planted_pickle_is_never_loaded(cache, tmp_path):
    search()
    with connect(settle(cache)) as connection:
        planted = diskcache.core.MODE_PICKLE, pickle.dumps(Trap(tmp_path / "sprung"))
        connection.execute("UPDATE Cache SET mode = ?, value = ?", planted)
    with pytest.warns(gridrun.CacheWarning):
        assert gridrun.list_runs().empty
    reused, [said] = search()
    assert reused == 0 and "damaged" in said
    settle(cache)
    assert search() == (TASKS, [])
    assert not (tmp_path / "sprung").exists()
