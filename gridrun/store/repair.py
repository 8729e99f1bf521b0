"""Getting the sound records out of a damaged database, and into a new one."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

from gridrun.store.database import Busy, Damaged, Database
from gridrun.store.frames import scan
from gridrun.store.logs import Logs, LogWriter

_SMALLEST_ROW = 64
_VALUES = "SELECT CAST(value AS BLOB) FROM Cache WHERE value IS NOT NULL"


def salvage(database: Database) -> dict[str, bytes]:
    """Every sound record that is left in the file."""
    try:
        data = database.path.read_bytes()
    except FileNotFoundError:  # another process is rebuilding it, and has them in a log
        return {}
    records, _ = scan(data)
    # A record that spans pages is not contiguous in the file, so SQLite has to find it.
    with suppress(Damaged, Busy, OSError), database.connect(locking=False) as connection:
        connection.execute("PRAGMA writable_schema = ON")  # tolerates a truncated file
        for value in _readable_values(connection, len(data) // _SMALLEST_ROW):
            records |= scan(value)[0]
    return records


def rebuild(database: Database, logs: Logs, records: dict[str, bytes]) -> None:
    """Replace the database, and add `records`. The caller holds the store's write lock."""
    records = salvage(database) | records
    # They are in a log before the damaged file goes, in case of a kill.
    name = f"rescued-{os.urandom(4).hex()}"
    try:
        with closing(LogWriter(logs, name)) as spare:
            for key, value in records.items():
                spare.append(key, value)
            spare.sync()
    except OSError:
        logs.remove(name)
        raise
    database.discard()
    database.write(records)
    logs.remove(name)


def _readable_values(connection: sqlite3.Connection, most_rows: int) -> Iterator[bytes]:
    with suppress(sqlite3.DatabaseError):  # the damage, beyond which rows are asked for by number
        yield from (value for (value,) in connection.execute(_VALUES))
    for row in range(1, most_rows):
        with suppress(sqlite3.DatabaseError):
            yield from connection.execute(f"{_VALUES} AND rowid = ?", (row,)).fetchone() or ()
