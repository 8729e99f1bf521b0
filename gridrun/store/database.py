"""The diskcache database that holds the records for good."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import diskcache

from gridrun.store.frames import frame, unframe
from gridrun.store.locks import private

_SETTINGS = {
    "eviction_policy": "none",
    "cull_limit": 0,
    "sqlite_journal_mode": "delete",  # WAL does not work on network file systems
    "sqlite_mmap_size": 0,  # a truncated file must raise, not end the process with SIGBUS
    "sqlite_auto_vacuum": 0,
    "sqlite_synchronous": 0,  # only while diskcache rewrites its settings, in thirty commits
}
_SYNCHRONOUS_FULL = 2
_UPKEEP_PATIENCE = 20.0
_WRITE_PATIENCE = 0.5
_READ_PATIENCE = 3.0
_WAITING_STEP = 0.1  # Ctrl-C is not heard while SQLite waits
_LARGEST_INSPECTED = 2_000_000  # bytes, which take milliseconds
_WRITE_VERSION = 18  # an offset in SQLite's header
_LOOKUP = """
    SELECT wanted.key, CAST(Cache.key AS BLOB), CAST(Cache.value AS BLOB), Cache.rowid
    FROM json_each(?) AS wanted CROSS JOIN Cache
    ON Cache.key >= wanted.value AND Cache.key < wanted.value || '~'
"""
# Another process may have given the row's number to a sound record since.
_DELETE = "DELETE FROM Cache WHERE rowid = ? AND CAST(value AS BLOB) IS ?"

_inspected: dict[Path, tuple[int, int]] = {}  # each file as it was when last found sound


class Damaged(Exception):
    """The database cannot be used as it is."""


class Busy(Exception):
    """Another process has the database locked."""


class _BytesOnly(diskcache.Disk):
    """Keeps every value in its row, and trusts no row to name a pickle or a file."""

    def store(self, value: bytes, read: bool, key: object = None) -> tuple[int, int, None, bytes]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str | None, value: bytes, read: bool) -> bytes:
        return value

    def remove(self, file_path: str) -> None:
        return None


class _Cache(diskcache.Cache):
    """A cache in the folder as it is spelled: diskcache would expand a `$NAME` in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        super().__init__(folder.anchor, _WRITE_PATIENCE, _BytesOnly, **_SETTINGS)
        self.reset("sqlite_synchronous", _SYNCHRONOUS_FULL, update=False)

    _directory = property(lambda self: self._folder, lambda self, expanded: None)


@contextmanager
def _translated_errors() -> Iterator[None]:
    """Sort the errors of SQLite and diskcache into `Busy`, `OSError` and `Damaged`."""
    try:
        yield
    except diskcache.Timeout as error:
        raise Busy("the database is locked") from error
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise Busy(str(error)) from error
        outside = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
        if code in outside or code == sqlite3.SQLITE_READONLY:
            raise OSError(str(error)) from error
        raise Damaged(str(error)) from error
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Damaged(repr(error)) from error  # diskcache met a garbled setting


class Database:
    """Writes go through diskcache; reads query its table directly.

    Opening a `diskcache.Cache` takes the write lock, fails in a read-only folder, and cannot look
    up many keys at once.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / diskcache.core.DBNAME
        self.unsound_rows: set[tuple[int, bytes | None]] = set()
        self._patience = _READ_PATIENCE

    @contextmanager
    def connect(
        self, patience: float = _UPKEEP_PATIENCE, locking: bool = True
    ) -> Iterator[sqlite3.Connection]:
        # "rw" falls back to reading, and creates nothing.
        uri = f"{self.path.as_uri()}?{'mode=rw' if locking else 'mode=ro&immutable=1'}"
        with _translated_errors():
            connection = sqlite3.connect(uri, timeout=patience, isolation_level=None, uri=True)
            with closing(connection):
                yield connection

    def read(self, prefixes: Sequence[str]) -> Iterator[tuple[int, str, bytes]]:
        """The position of the prefix, the key and the value of each sound record under one."""
        if not self.path.exists():
            return
        rows, locked = self._look_up(json.dumps(prefixes))
        for position, key, data, row in rows:
            found = unframe(data or b"")
            if found and found[0].encode() == key:
                yield position, found[0], found[1]
            elif locked:
                self.unsound_rows.add((row, data))

    def inspect(self) -> None:
        """Raise if a small file is damaged: a garbled index hides records, and shows no error."""
        state = self._state()
        if state and state != _inspected.get(self.path) and state[0] <= _LARGEST_INSPECTED:
            with self.connect(0) as connection:
                [finding] = connection.execute("PRAGMA integrity_check(1)").fetchone()
            if finding != "ok":
                raise Damaged(" ".join(finding.split()))
            _inspected[self.path] = state

    def write(self, records: Mapping[str, bytes]) -> None:
        """Add records in one durable transaction. The caller holds the store's write lock."""
        if not self.path.exists():
            self._create()
        was_sound = self._state() == _inspected.get(self.path)
        self._clear_the_way()
        with _translated_errors(), closing(_Cache(self.path.parent)) as cache, cache.transact():
            for key in sorted(records):
                cache.set(key, frame(key, records[key]))
        if was_sound and (state := self._state()):
            _inspected[self.path] = state

    def discard(self) -> None:
        self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        self.unsound_rows.clear()

    def _clear_the_way(self) -> None:
        """Drop unsound rows. This also tests SQLite's locks, for which diskcache waits a minute."""
        try:
            with self.connect(_WRITE_PATIENCE) as connection:
                connection.execute("BEGIN EXCLUSIVE")
                connection.executemany(_DELETE, self.unsound_rows)
                connection.execute("COMMIT")
        except OSError as error:
            with self.path.open("rb") as file:
                if file.read(_WRITE_VERSION + 1)[_WRITE_VERSION:] > b"\2":
                    raise Damaged("its header is garbled") from error  # SQLite says "read-only"
            raise
        self.unsound_rows.clear()

    def _look_up(self, prefixes: str) -> tuple[list[Any], bool]:
        """The rows, and whether they were read under SQLite's lock."""
        while True:
            try:
                with self.connect(min(self._patience, _WAITING_STEP)) as connection:
                    return connection.execute(_LOOKUP, (prefixes,)).fetchall(), True
            except Busy:
                self._patience = max(0.0, self._patience - _WAITING_STEP)
                if not self._patience:
                    break
            except OSError:  # such as a killed writer's journal in a read-only folder
                break
        try:  # the checksums make this safe: at worst a record is missed
            with self.connect(locking=False) as connection:
                return connection.execute(_LOOKUP, (prefixes,)).fetchall(), False
        except Damaged as error:
            raise Busy("another process is writing to it") from error

    def _state(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns

    def _create(self) -> None:
        # Built aside and moved in, so that a reader never meets a database without its table.
        workshop = self.path.with_name("new")
        workshop.mkdir(0o700, exist_ok=True)
        for leftover in workshop.iterdir():
            leftover.unlink()
        open(workshop / self.path.name, "wb", opener=private).close()
        with _translated_errors():
            _Cache(workshop).close()
        os.replace(workshop / self.path.name, self.path)
        workshop.rmdir()
