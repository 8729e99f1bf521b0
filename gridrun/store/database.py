"""The diskcache database that holds the records for good."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import diskcache

from gridrun.store.frames import frame, scan, unframe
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
_READ_PATIENCE = 20.0
_WRITE_PATIENCE = 1.0
_SMALLEST_ROW = 64
_LOOKUP = """
    SELECT wanted.key, CAST(Cache.key AS BLOB), CAST(Cache.value AS BLOB), Cache.rowid
    FROM json_each(?) AS wanted CROSS JOIN Cache
    ON Cache.key >= wanted.value AND Cache.key < wanted.value || '~'
"""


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
        if code in outside or (code == sqlite3.SQLITE_READONLY):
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
        self.unsound_rows: set[int] = set()

    @contextmanager
    def connect(self, patience: float = _READ_PATIENCE) -> Iterator[sqlite3.Connection]:
        uri = f"{self.path.as_uri()}?mode=rw"  # falls back to reading, and creates nothing
        with (
            _translated_errors(),
            closing(sqlite3.connect(uri, patience, isolation_level=None, uri=True)) as connection,
        ):
            yield connection

    def read(self, prefixes: Sequence[str]) -> Iterator[tuple[int, str, bytes]]:
        """The position of the prefix, the key and the value of each sound record under one."""
        if not self.path.exists():
            return
        with self.connect() as connection:
            rows = connection.execute(_LOOKUP, (json.dumps(prefixes),)).fetchall()
        for position, key, data, row in rows:
            found = unframe(data or b"")
            if found and found[0].encode() == key:
                yield position, found[0], found[1]
            else:
                self.unsound_rows.add(row)

    def write(self, records: Mapping[str, bytes]) -> None:
        """Add records in one durable transaction. The caller holds the store's write lock."""
        if not self.path.exists():
            self._create()
        with self.connect(_WRITE_PATIENCE) as connection:
            # This also tests SQLite's lock, for which diskcache would wait a minute.
            connection.execute("BEGIN IMMEDIATE")
            rows = [(row,) for row in self.unsound_rows]
            connection.executemany("DELETE FROM Cache WHERE rowid = ?", rows)
            connection.execute("COMMIT")
        self.unsound_rows.clear()
        with _translated_errors(), closing(_Cache(self.path.parent)) as cache, cache.transact():
            for key in sorted(records):
                cache.set(key, frame(key, records[key]))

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

    def salvage(self) -> dict[str, bytes]:
        """Every sound record that is left in a damaged file."""
        data = self.path.read_bytes()
        records, _ = scan(data)
        # A record that spans pages is not contiguous in the file, so SQLite has to find it.
        with suppress(Damaged, Busy), self.connect() as connection:
            connection.execute("PRAGMA writable_schema = ON")  # tolerates a truncated file
            for value in _readable_values(connection, range(1, len(data) // _SMALLEST_ROW)):
                records |= scan(value)[0]
        return records

    def discard(self) -> None:
        self.path.with_name(f"{self.path.name}-journal").unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        self.unsound_rows.clear()


def _readable_values(connection: sqlite3.Connection, rows: Iterable[int]) -> Iterator[Any]:
    query = "SELECT CAST(value AS BLOB) FROM Cache WHERE rowid = ? AND value IS NOT NULL"
    for row in rows:
        with suppress(sqlite3.DatabaseError):  # the damage that is being worked around
            yield from connection.execute(query, (row,)).fetchone() or ()
