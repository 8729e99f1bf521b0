"""The store: one folder of immutable records. When it breaks, that costs time and one warning."""

import atexit
import os
import time
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from gridrun.config import Cache
from gridrun.store.database import Busy, Damaged, Database
from gridrun.store.locks import try_lock
from gridrun.store.logs import Logs, LogWriter
from gridrun.store.repair import rebuild, salvage
from gridrun.store.version import FORMAT, read_format, write_format

_SYNC_EVERY = 0.5
_COMMIT_EVERY = 5.0
# A short run leaves its log to be committed with later ones, or when the process exits.
_SHORT_RUN = 0.5
_MOST_LOGS_LEFT = 16
_LARGEST_LOG_LEFT = 256_000

_to_commit_at_exit: set[Path] = set()


class CacheWarning(UserWarning):
    """Results cannot be stored or reused as usual. The scores are right all the same."""


def locate(cache: Cache) -> Path | None:
    """The folder that the `cache` option names."""
    if cache is False:
        return None
    chosen = os.environ.get("GRIDRUN_CACHE") if cache is True else cache
    if not chosen:
        return user_cache_path("gridrun")
    folder = Path(os.path.expanduser(chosen)).absolute()
    if "\0" in str(folder):
        raise ValueError(f"The cache must be a folder, but {chosen!r} cannot be the name of one.")
    nearest = next((path for path in (folder, *folder.parents) if os.path.exists(path)), folder)
    if os.path.exists(nearest) and not nearest.is_dir():
        raise NotADirectoryError(
            f"The cache must be a folder, but {str(nearest)!r} is a file. Give `cache` or "
            "GRIDRUN_CACHE another path, or pass cache=False."
        )
    return folder


class Store:
    """The records in `folder`. With a `run_id` it is open for writing, and must be closed."""

    def __init__(self, folder: Path, run_id: str | None = None, quiet: bool = False) -> None:
        self.folder = folder
        # A folder of its own, since the one that the user names may hold anything.
        self.root = folder / "store.gridrun"
        self.logs = Logs(self.root / "logs")
        self.database = Database(self.root)
        self.run_id = run_id
        self._writer: LogWriter | None = None
        self._uncommitted: dict[str, bytes] = {}
        self._rescued: dict[str, bytes] | None = None  # from a database that has to be rebuilt
        self._needs_repair = self._log_has_gaps = False
        self._warned = quiet
        self._opened = self._synced = self._committed = time.monotonic()
        self.readable = self._check_format()
        if self.readable and run_id:
            self._start_log(run_id)

    @property
    def writable(self) -> bool:
        return self._writer is not None

    @property
    def all_saved(self) -> bool:
        return self.writable and not self._log_has_gaps

    def read(self, prefixes: Sequence[str]) -> list[list[tuple[str, bytes]]]:
        """For each prefix, the rest of the key and the value of each record that starts so."""
        found: list[list[tuple[str, bytes]]] = [[] for _ in prefixes]
        if not self.readable or not prefixes:
            return found
        # The logs come first: a record leaves its log only once it is in the database.
        loose = self._read_logs() | (self._rescued or {})
        try:
            for position, key, value in self.database.read(prefixes):
                if key not in loose:
                    found[position].append((key[len(prefixes[position]) :], value))
            if not all(found):
                with suppress(Busy, OSError):  # a later run looks again
                    self.database.inspect()
        except Damaged as error:
            found = [[] for _ in prefixes]
            loose |= self._rescue(str(error))
        except (Busy, OSError) as error:
            self._report_unreadable(error)
        if self.database.unsound_rows:
            self._report_damage("a checksum does not match")
        keys = sorted(loose)
        for matches, prefix in zip(found, prefixes if keys else (), strict=False):
            position = bisect_left(keys, prefix)
            while position < len(keys) and keys[position].startswith(prefix):
                matches.append((keys[position][len(prefix) :], loose[keys[position]]))
                position += 1
        return found

    def append(self, key: str, value: bytes) -> None:
        if self._writer:
            self._uncommitted[key] = value
            try:
                self._writer.append(key, value)
            except OSError as error:
                self._log_has_gaps = True  # until a commit finds room
                self._report_unwritable(error)

    def tick(self) -> None:
        """Called now and then during a run, to move its results towards the database."""
        now = time.monotonic()
        if not self._uncommitted or now - self._synced < _SYNC_EVERY:
            return
        self._synced = now
        self._recover_from_deletion()
        if now - self._committed > _COMMIT_EVERY:
            self._committed = now
            self.commit()
        if self._writer:
            with self.writing():
                self._writer.sync()

    def close(self, hurry: bool = False) -> None:
        self._recover_from_deletion()
        if not self._writer or not self.run_id:
            return
        with self.writing():
            if not hurry and (
                self._needs_repair
                or self._log_has_gaps
                or time.monotonic() - self._opened > _SHORT_RUN
                or self._writer.size > _LARGEST_LOG_LEFT
                or len(self.logs.run_ids()) > _MOST_LOGS_LEFT
            ):
                self.commit()
        with self.writing():
            self._writer.close()
            if not self._writer.size:
                self.logs.remove(self.run_id)
        self._writer = None
        _to_commit_at_exit.add(self.folder)

    def commit(self) -> None:
        """Move this run's records, and those of stopped runs, from their logs to the database."""
        if not self.readable:
            return
        # When it is busy the records stay in the logs, where they are just as readable.
        with self.writing(), suppress(Busy), self.write_lock():
            others = [run_id for run_id in self.logs.run_ids() if run_id != self.run_id]
            stopped = [run_id for run_id in others if not self.logs.is_live(run_id)]
            records = dict(self._uncommitted)
            for run_id in stopped:
                records |= self.logs.read(run_id)[0]
            if records or self._needs_repair:
                self._write(records)
            for run_id in stopped:
                self.logs.remove(run_id)
            if self._writer:
                self._writer.clear()
            self._uncommitted.clear()
            self._log_has_gaps = False

    def repair(self, cause: str) -> None:
        """Build the database anew from every sound record."""
        self._rescue(cause)
        self.commit()

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        lock = try_lock(self.root / "write.lock")
        if lock is None:
            raise Busy("another process is writing to it")
        with lock:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, Damaged) as error:
            self._report_unwritable(error)

    def warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            message = f"gridrun's cache in {str(self.folder)!r} {problem}."
            warnings.warn(message, CacheWarning, stacklevel=2)

    def _write(self, records: dict[str, bytes]) -> None:
        if self._rescued is None:
            try:
                self.database.write(records)
            except Damaged as error:
                self._rescue(str(error))
        if self._rescued is not None:
            rebuild(self.database, self.logs, self._rescued | records)
        self._rescued, self._needs_repair = None, False

    def _rescue(self, cause: str) -> dict[str, bytes]:
        self._report_damage(cause)
        if self._rescued is None:
            with suppress(OSError):  # the warning has been given
                self._rescued = salvage(self.database)
        return self._rescued or {}

    def _read_logs(self) -> dict[str, bytes]:
        records = dict(self._uncommitted)
        try:
            for run_id in self.logs.run_ids():
                if run_id != self.run_id:
                    found, whole = self.logs.read(run_id)
                    records |= found
                    # A live run may be in the middle of a write, or may have been just now.
                    if not (whole or self.logs.is_live(run_id) or self.logs.read(run_id)[1]):
                        self._report_damage("a log is cut short or changed")
        except OSError as error:
            self._report_unreadable(error)
        return records

    def _check_format(self) -> bool:
        try:
            found = read_format(self.root)
        except OSError as error:
            self.warn(f"cannot be read ({error}), so nothing is reused or stored")
            return False
        if found and found > FORMAT:
            self.warn(
                f"has format {found}, but this gridrun knows only {FORMAT}. It is left "
                "untouched, so nothing is reused or stored. Upgrade gridrun or use another cache"
            )
            return False
        if found is None:
            self._report_damage("its FORMAT file is garbled")
            with suppress(OSError):  # the warning has been given
                write_format(self.root)
        return True

    def _start_log(self, run_id: str) -> None:
        with self.writing():
            for folder in (self.folder, self.root, self.logs.folder):
                if not folder.is_dir():
                    folder.mkdir(0o700, parents=True, exist_ok=True)
            if not (self.root / "FORMAT").exists():
                write_format(self.root)
            self._writer = LogWriter(self.logs, run_id)

    def _recover_from_deletion(self) -> None:
        if self._writer and self.run_id and self._writer.deleted:
            self.warn("was deleted during the run. It is made anew")
            with self.writing():
                self._writer.close()
            self._writer = None
            self._start_log(self.run_id)
            for key, value in list(self._uncommitted.items()):
                self.append(key, value)

    def _report_damage(self, cause: str) -> None:
        self._needs_repair = True
        self.warn(f"is damaged ({cause}). Sound results are kept, and the rest computed again")

    def _report_unreadable(self, error: Exception) -> None:
        self.warn(f"cannot be read ({error}), so its results are computed again")

    def _report_unwritable(self, error: Exception) -> None:
        self.warn(f"cannot be written ({error}). The run goes on, but may not be saved")


@atexit.register
def _commit_leftovers() -> None:
    for folder in _to_commit_at_exit:
        store = Store(folder, quiet=True)  # on any failure the logs stay, so nothing is lost
        with store.writing():
            if store.logs.run_ids():
                store.commit()
