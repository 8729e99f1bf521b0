"""Looking after a store: what it holds, whether it is sound, and pruning it."""

import sqlite3
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gridrun.store import codec
from gridrun.store.database import Busy, Damaged
from gridrun.store.folder import Store
from gridrun.store.frames import unframe
from gridrun.store.ledger import Listing

_LOCK_PATIENCE = 30.0
# A run lists the records that it reuses a moment after it has read them.
_LISTING_DELAY = 1.0
_ROWS_AT_ONCE = 2000
_SIZES = "SELECT CAST(key AS BLOB), length(CAST(value AS BLOB)) FROM Cache"
_ROWS = "SELECT rowid, CAST(key AS BLOB), CAST(value AS BLOB) FROM Cache"


class Contents(NamedTuple):
    runs: int
    live_runs: int
    tasks: int
    size: int  # in bytes


class Verdict(NamedTuple):
    sound_records: int
    problems: list[str]


@dataclass(frozen=True)
class Selection:
    """The runs to prune: those named, and those that ended before a time."""

    run_ids: Collection[str] = ()
    before: float | None = None


class Pruning(NamedTuple):
    run_ids: list[str]
    keys: list[str]
    draws: list[Path]
    size: int  # of the records, in bytes

    @property
    def tasks(self) -> int:
        return sum(key.startswith("t:") for key in self.keys)


def contents(store: Store) -> Contents:
    with _connected(store) as connection:
        keys = _inventory(store, connection)[0]
    kinds = Counter(key.partition(":")[0] for key in keys)
    live = sum(f"h:{run_id}" in keys for run_id in _live(store))
    return Contents(kinds["h"], live, kinds["t"], _size_on_disk(store))


def verify(store: Store) -> Verdict:
    """Check every checksum, and SQLite's own structure. It changes nothing."""
    sound, unsound, problems = 0, 0, []
    for run_id in store.logs.run_ids():
        records, whole = store.logs.read(run_id)
        sound += len(records)
        if not (whole or store.logs.is_live(run_id) or store.logs.read(run_id)[1]):
            problems.append(f"the log of run {run_id} is cut short or changed")
    try:
        with _connected(store) as connection:
            if connection:
                for key, value in _rows(connection):
                    is_sound = _payload(key, value) is not None
                    sound, unsound = sound + is_sound, unsound + (not is_sound)
                [finding] = connection.execute("PRAGMA integrity_check(1)").fetchone()
                if finding != "ok":
                    raise Damaged(finding)
    except Damaged as error:
        problems.append(f"the database is damaged ({error})")
    if unsound:
        problems.append(f"the checksum does not match in {unsound:,} of the records")
    return Verdict(sound, problems)


def plan_pruning(store: Store, selection: Selection) -> Pruning:
    """What `prune` would remove. It changes nothing."""
    with _connected(store) as connection:
        return _select(store, connection, selection)


def prune(store: Store, selection: Selection) -> Pruning:
    """Remove the selected runs, but no live one, and no record that a kept run uses."""
    if not store.root.is_dir():
        return plan_pruning(store, selection)
    with _sole_writer(store), _connected(store) as connection:
        if connection:
            connection.execute("BEGIN EXCLUSIVE")  # no run can look up a record from here on
            time.sleep(_LISTING_DELAY if _live(store) else 0)
        pruning = _select(store, connection, selection)
        if connection:
            keys = ((key,) for key in pruning.keys)
            connection.executemany("DELETE FROM Cache WHERE key = ?", keys)
            connection.execute("COMMIT")
            connection.execute("VACUUM")
        for path in pruning.draws:
            path.unlink(missing_ok=True)
    return pruning


def _select(store: Store, connection: sqlite3.Connection | None, selection: Selection) -> Pruning:
    live = _live(store)
    sizes, descriptions = _inventory(store, connection)
    spans = _spans(descriptions)
    before = selection.before or 0.0
    doomed = {id for id, (_, end) in spans.items() if id in selection.run_ids or end < before}
    doomed -= live
    kept = (spans.keys() | live) - doomed
    # A search inside a task leaves no description, and may belong to any run of its time.
    cutoff = min([before, *(spans[run_id][0] for run_id in kept & spans.keys())])
    oldest_kept_id = time.strftime("%Y%m%d-%H%M%S", time.gmtime(max(cutoff, 0)))

    def is_stale(owner: str) -> bool:
        return owner in doomed or (owner not in kept and owner < oldest_kept_id)

    needed, released = _reused_by(kept, descriptions), _reused_by(doomed, descriptions)
    keys = [
        key
        for key in sizes
        if (owner := _owner(key))
        and key not in needed
        and (is_stale(owner) or (key in released and owner not in kept))
    ]
    draws = [path for path in store.root.glob("draws/*.*") if is_stale(path.suffix[1:])]
    return Pruning(sorted(doomed), keys, draws, sum(sizes[key] for key in keys))


def _owner(key: str) -> str | None:
    """The run that wrote a description or a task's record."""
    match key.split(":"):
        case ["h" | "e" | "l", run_id, *_] | ["t", _, *_, run_id, _]:
            return run_id
    return None


def _spans(descriptions: dict[str, bytes]) -> dict[str, tuple[float, float]]:
    """When each run started and ended. One that was killed is only known to have started."""
    spans = {}
    for key, value in descriptions.items():
        if key.startswith("h:"):
            started, ending = codec.loads(value)["started"], descriptions.get(f"e:{key[2:]}")
            spans[key[2:]] = started, started + (codec.loads(ending)["seconds"] if ending else 0)
    return spans


def _reused_by(run_ids: Collection[str], descriptions: dict[str, bytes]) -> set[str]:
    keys: set[str] = set()
    for key, value in descriptions.items():
        if key.startswith("l:") and _owner(key) in run_ids:
            listing = Listing(**codec.loads(value))
            if any(listing.reused):
                tasks = zip(listing.prefixes(), listing.reused, strict=True)
                keys.update(prefix + variant for prefix, variant in tasks if variant)
    return keys


def _inventory(
    store: Store, connection: sqlite3.Connection | None
) -> tuple[dict[str, int], dict[str, bytes]]:
    """The size of every record, and the value of each that describes a run."""
    kinds = ("e:", "h:", "l:")
    sizes: dict[str, int] = {}
    descriptions: dict[str, bytes] = {}
    for run_id in store.logs.run_ids():
        records = store.logs.read(run_id)[0]
        sizes |= {key: len(value) for key, value in records.items()}
        descriptions |= {key: value for key, value in records.items() if key.startswith(kinds)}
    if connection:
        for key, size in connection.execute(_SIZES):
            sizes[(key or b"").decode(errors="replace")] = size or 0
        for kind in kinds:
            query = f"{_ROWS} WHERE key >= :kind AND key < :kind || '~'"
            for _, key, value in connection.execute(query, {"kind": kind}):
                if (payload := _payload(key, value)) is not None:
                    descriptions[key.decode()] = payload
    return sizes, descriptions


def _rows(connection: sqlite3.Connection) -> Iterator[tuple[bytes, bytes]]:
    """Every row, a few at a time, so that live runs can commit in between."""
    query, last = f"{_ROWS} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}", 0
    while rows := connection.execute(query, (last,)).fetchall():
        last = rows[-1][0]
        yield from ((key, value) for _, key, value in rows)


def _payload(key: bytes | None, value: bytes | None) -> bytes | None:
    found = unframe(value or b"")
    return found[1] if found and found[0].encode() == key else None


def _live(store: Store) -> set[str]:
    return {run_id for run_id in store.logs.run_ids() if store.logs.is_live(run_id)}


def _size_on_disk(store: Store) -> int:
    size = 0
    for path in store.root.rglob("*"):
        try:
            size += path.stat().st_size if path.is_file() else 0
        except FileNotFoundError:  # a log that has just gone into the database
            continue
    return size


@contextmanager
def _connected(store: Store) -> Iterator[sqlite3.Connection | None]:
    if store.database.path.exists():
        with store.database.connect() as connection:
            yield connection
    else:
        yield None


@contextmanager
def _sole_writer(store: Store) -> Iterator[None]:
    """Hold the write lock, with the records of the runs that had stopped in the database."""
    stopped = set(store.logs.run_ids()) - _live(store)
    deadline = time.monotonic() + _LOCK_PATIENCE
    with ExitStack() as stack:
        while True:
            store.commit()
            try:
                if stopped.intersection(store.logs.run_ids()):
                    raise Busy("its logs cannot be moved into its database")
                stack.enter_context(store.write_lock())
                break
            except Busy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
        yield
