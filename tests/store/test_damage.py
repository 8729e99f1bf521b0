"""A broken store costs time and one warning, and then heals."""

import os
import random
import shutil
import sys
import warnings

import pytest
from sklearn.dummy import DummyClassifier

import gridrun
from gridrun.store.folder import Store
from gridrun.store.frames import scan
from tests.programs import run
from tests.store.searches import TASKS, X, connect, contents, search, settle, y

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and capabilities")


def flipped(data, position, mask=0xFF):
    return data[:position] + bytes([data[position] ^ mask]) + data[position + 1 :]


def damages(data, times):
    draw = random.Random(0)
    used = [position for position, byte in enumerate(data) if byte]
    for _ in range(times):
        yield flipped(data, draw.choice(used), 1 << draw.randrange(8))
        yield flipped(data, draw.choice(used))
        yield data[: draw.randrange(len(data))]


def sound_tasks(data):
    return sum(key.startswith("t:") for key in scan(data)[0])


def restore(folder, saved):
    shutil.rmtree(folder)
    for path, data in saved.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(exist_ok=True) if data is False else path.write_bytes(data)


def test_a_damaged_database_keeps_its_sound_records_and_heals(cache):
    search()
    database = settle(cache)
    saved = contents(cache)
    whole = saved[database]
    in_index = whole.rindex(b"t:", 0, whole.index(b"\xa7GR1"))
    # Byte 18 of SQLite's header can make the file read-only.
    chosen = [b"", flipped(whole, 0), flipped(whole, 18), flipped(whole, in_index)]
    for data in [*chosen, *damages(whole, 15)]:
        restore(cache, saved | {database: data})
        reused, first = search()
        assert reused == sound_tasks(data)
        assert first or reused == TASKS
        second = search(first=2)[1]
        with warnings.catch_warnings(record=True, action="always") as third:
            settle(cache)
        assert len(first) + len(second) + len(third) <= 1
        assert search() == search(first=2) == (TASKS, [])


def test_a_garbled_index_hides_no_record(cache):
    search()
    database = settle(cache)
    whole = database.read_bytes()
    key = next(key for key in scan(whole)[0] if key.startswith("t:")).encode()
    saved, position = contents(cache), -1
    while (position := whole.find(key, position + 1)) >= 0:
        data = flipped(whole, position + 9, 1)
        restore(cache, saved | {database: data})
        reused, said = search()
        assert reused == sound_tasks(data)
        assert len(said) <= 1


def test_a_damaged_log_keeps_its_sound_records_and_heals(cache, monkeypatch):
    monkeypatch.setattr("gridrun.store.folder._SHORT_RUN", 999)  # so that the log stays
    search()
    [log] = cache.rglob("*.log")
    saved = contents(cache)
    for data in damages(saved[log], 6):
        restore(cache, saved | {log: data})
        reused, said = search()
        assert (reused, len(said)) == (sound_tasks(data), 0 if scan(data)[1] else 1)
        assert search() == (TASKS, [])


def test_records_longer_than_a_page_survive_a_rebuild(cache):
    store = Store(cache, "run")
    records = {f"k{n}": random.Random(n).randbytes(9000) for n in range(5)}
    for key, value in records.items():
        store.append(key, value)
    store.close()
    with connect(settle(cache)) as connection:  # as after many runs have been pruned
        connection.execute("UPDATE Cache SET rowid = rowid + 1000000")
    with pytest.warns(gridrun.CacheWarning):
        Store(cache).repair("a test")
    assert Store(cache).read(list(records)) == [[("", value)] for value in records.values()]


def test_a_garbled_format_file_is_written_anew(cache):
    search()
    (cache / "store.gridrun" / "FORMAT").write_bytes(b"\xce\n")
    reused, [said] = search()
    assert reused == TASKS and "damaged" in said
    assert search() == (TASKS, [])


def test_a_cache_deleted_between_calls_is_made_anew(cache):
    search()
    settle(cache)
    shutil.rmtree(cache)
    assert search() == (0, [])
    assert search() == (TASKS, [])


def test_a_cache_deleted_in_mid_run_is_made_anew(cache):
    class Deleter:
        """Deletes it when the second task's result is printed."""

        def __init__(self):
            self.lines = 0

        def write(self, text):
            self.lines += "END" in text
            if self.lines == 2 and "END" in text:
                shutil.rmtree(cache)

        def flush(self):
            pass

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", Deleter())
        reused, [said] = search(verbose=2)
    assert reused == 0 and "deleted" in said
    assert search() == (TASKS, [])


def test_nested_searches_warn_once_between_them(cache):
    search()
    (cache / "store.gridrun" / "FORMAT").write_text("2\n")
    inner = gridrun.GridSearchCV(DummyClassifier(), {}, cv=2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        gridrun.cross_val_score(inner, X, y, cv=3)
    assert len(caught) == 1


@posix
def test_a_full_disk(tmp_path):
    script = """
        import resource
        from pathlib import Path
        from tests.store.searches import TASKS, search, settle

        def room(size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        for size in (0, 300, 1500):
            for folder, old in ((Path(f"new{size}"), 0), (Path(f"old{size}"), TASKS)):
                if old:
                    search(cache=folder)
                    settle(folder.absolute())
                room(size)
                found = search(cache=folder), search(2, cache=folder)
                room(resource.RLIM_INFINITY)
                assert found[0][0] == old and found[1][0] == 0, found
                [said] = found[1][1]
                assert "cannot be written" in said and len(found[0][1]) <= 1
                assert search(2, cache=folder)[1] == []
                assert search(2, cache=folder) == (TASKS, [])
    """
    run(tmp_path, script)


@posix
def test_a_read_only_cache_is_still_read(tmp_path, cache):
    search()
    settle(cache)
    search(2)
    (tmp_path / "closed").mkdir(0o500)
    for path in [cache, *cache.rglob("*")]:
        path.chmod(0o500 if path.is_dir() else 0o400)
    before = contents(cache)
    script = """
        import ctypes
        from tests.store.searches import TASKS, search

        search(cache=False)
        gridrun.list_runs()
        # Without its capabilities, root is bound by permissions too.
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0

        for first, cache, stored in [(1, True, TASKS), (2, True, TASKS), (3, True, 0),
                                     (1, "closed", 0), (1, "closed/inside", 0)]:
            reused, [said] = search(first, cache=cache)
            assert reused == stored and "cannot be written" in said, (reused, said)
        assert len(gridrun.list_runs()) == 2

        class Locker(BaseEstimator):
            def fit(self, X, y):
                os.chmod("mine", 0)
                time.sleep(0.3)

            def score(self, X, y):
                return 1.0

        with warnings.catch_warnings(record=True, action="always") as caught:
            scores = gridrun.cross_val_score(Locker(), np.eye(4), np.ones(4), cv=4, cache="mine")
        assert list(scores) == [1] * 4 and len(caught) == 1, caught
    """
    assert "Traceback" not in run(tmp_path, script).stderr
    assert contents(cache) == before
    for path in [tmp_path / "mine", cache, *cache.rglob("*")]:
        os.chmod(path, 0o700)
