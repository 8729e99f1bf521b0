"""One append-only file for each run, where a result is safe from the moment it arrives.

A database commit costs a thousand times an append, and may wait for other processes. The log's
lock also tells other processes that the run is alive.
"""

import errno
import os
from pathlib import Path

from gridrun.store.frames import frame, scan
from gridrun.store.locks import is_locked, private, try_lock


class Logs:
    """The folder of logs whose records may not be in the database yet."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run_ids(self) -> list[str]:
        try:
            names = os.listdir(self.folder)
        except FileNotFoundError:
            return []
        return sorted(name.removesuffix(".log") for name in names if name.endswith(".log"))

    def is_live(self, run_id: str) -> bool:
        return is_locked(self.folder / f"{run_id}.lock")

    def read(self, run_id: str) -> tuple[dict[str, bytes], bool]:
        """The sound records of a log, and whether they are all that it holds."""
        try:
            with open(f"{self.folder}/{run_id}.log", "rb", buffering=0) as file:
                return scan(file.readall())
        except FileNotFoundError:  # it has just gone into the database
            return {}, True

    def remove(self, run_id: str) -> None:
        for suffix in ("lock", "log"):
            (self.folder / f"{run_id}.{suffix}").unlink(missing_ok=True)


class LogWriter:
    def __init__(self, logs: Logs, run_id: str) -> None:
        self._path = logs.folder / f"{run_id}.log"
        self._lock = try_lock(self._path.with_suffix(".lock"))
        try:
            self._file = open(self._path, "ab", buffering=0, opener=private)  # noqa: SIM115
        except OSError:
            self._unlock()
            raise
        self.size = 0

    def append(self, key: str, value: bytes) -> None:
        data = frame(key, value)
        try:
            if self._file.write(data) != len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            self._file.truncate(self.size)  # half a record would read as damage
            raise
        self.size += len(data)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def clear(self) -> None:
        self._file.truncate(0)
        self.size = 0

    @property
    def deleted(self) -> bool:
        return not os.path.exists(self._path)

    def close(self) -> None:
        try:
            self._file.close()  # a network file system may report a full disk only now
        finally:
            self._unlock()

    def _unlock(self) -> None:
        if self._lock:
            self._lock.close()
