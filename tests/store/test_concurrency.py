"""Several processes on one store."""

import sys

import pytest

import gridrun
from tests.programs import Program, run
from tests.store.searches import TASKS, search, settle

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the scripts fork")


def test_eight_searches_at_once_on_a_new_and_an_old_cache(tmp_path, cache):
    script = """
        import multiprocessing
        from pathlib import Path
        from gridrun.store.folder import Store
        from tests.store.searches import TASKS, search

        search(cache=False)
        context = multiprocessing.get_context("fork")

        def main(barrier, own, stored):
            warnings.simplefilter("error", gridrun.CacheWarning)
            barrier.wait()
            for first in (1, own):
                reused, said = search(first)
                assert not said and (reused == TASKS or not stored), (reused, said)
                Store(Path(os.environ["GRIDRUN_CACHE"])).commit()

        for stored in (False, True):
            barrier = context.Barrier(8)
            all = [context.Process(target=main, args=(barrier, 40 + n, stored)) for n in range(8)]
            for each in all:
                each.start()
            for each in all:
                each.join()
            assert [each.exitcode for each in all] == [0] * 8
    """
    run(tmp_path, script)
    assert list(gridrun.list_runs()["status"]) == ["finished"] * 32


def test_an_outside_process_that_holds_sqlite_s_lock_stops_nothing(tmp_path, cache, monkeypatch):
    monkeypatch.setattr("gridrun.store.folder._SHORT_RUN", 0)  # so that each run tries to commit
    monkeypatch.setattr("gridrun.store.database._READ_PATIENCE", 0.2)
    search()
    script = f"""
        import sqlite3
        connection = sqlite3.connect({str(settle(cache))!r}, isolation_level=None)
        for kind in sys.stdin:
            connection.rollback()
            connection.execute(f"BEGIN {{kind}}")
            connection.execute("SELECT * FROM Cache").fetchall()
            say("locked")
    """
    with Program(tmp_path, script) as holder:
        for number, kind in enumerate([b"DEFERRED", b"IMMEDIATE", b"EXCLUSIVE"], 1):
            holder.process.stdin.write(kind + b"\n")
            holder.process.stdin.flush()
            holder.wait_for("locked", number)
            assert search() == (TASKS, [])
            assert search(40 + number) == (0, [])
    settle(cache)
    assert [search(first) for first in (41, 42, 43)] == [(TASKS, [])] * 3
