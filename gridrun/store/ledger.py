"""The description of a run: what it was asked, its tasks, and the record of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gridrun.store import codec
from gridrun.store.folder import Store
from gridrun.store.records import Record, task_prefix


@dataclass(frozen=True)
class Counts:
    """Tasks of a run. The last three add up to the first once the run is whole."""

    total: int
    cached: int
    computed: int
    failed: int


@dataclass
class Header:
    """What is known of a run when it starts."""

    id: str  # sorts by start time
    started: float
    kind: str  # the public name that was called
    subject: str  # the estimator or function, in a few words
    metrics: dict[str, str]  # a metric's name -> its key in `Record.test`; empty in a sweep
    lead: str | None  # the metric that ranks the candidates; None means the first
    estimator_type: str | None
    parts: dict[str, str]  # "the data", a library, a function... -> its version or digest


@dataclass
class Listing:
    """One batch of tasks. A search that proposes in rounds has several."""

    params: list[dict[str, Any]]  # of each candidate, as plain values or text
    rows: list[int]  # of each candidate in the run's table; a row may recur in later batches
    labels: dict[str, list[Any]]  # more columns, such as a halving search's "iter"
    candidate_keys: list[str]
    splits: list[int]  # the number that each fold is shown under
    sizes: list[list[int]]  # training and test rows of each fold; empty in a sweep
    fold_keys: list[str]
    task_candidates: list[int]
    task_folds: list[int]
    reused: list[str | None]  # of each task, the stored variant that served it

    def prefixes(self) -> list[str]:
        return [
            task_prefix(self.candidate_keys[candidate], self.fold_keys[fold])
            for candidate, fold in zip(self.task_candidates, self.task_folds, strict=True)
        ]


@dataclass
class Ending:
    status: str  # "finished", "out of time", "interrupted" or "failed"
    seconds: float
    counts: dict[str, int]
    best: int | None  # the row that the search chose


class Entry(NamedTuple):
    row: int
    split: int
    record: Record | None  # None until the task has run
    cached: bool


@dataclass
class Ledger:
    header: Header
    listings: list[Listing] = field(default_factory=list)
    records: list[list[Record | None]] = field(default_factory=list)  # by listing, then task
    ending: Ending | None = None

    def entries(self) -> Iterator[Entry]:
        for listing, records in zip(self.listings, self.records, strict=True):
            tasks = listing.task_candidates, listing.task_folds, records, listing.reused
            for candidate, fold, record, reused in zip(*tasks, strict=True):
                yield Entry(listing.rows[candidate], listing.splits[fold], record, bool(reused))

    def counts(self) -> Counts:
        total = cached = computed = failed = 0
        for listing, records in zip(self.listings, self.records, strict=True):
            total += len(records)
            for record, reused in zip(records, listing.reused, strict=True):
                if record is None:
                    continue
                if record.failure:
                    failed += 1
                elif reused:
                    cached += 1
                else:
                    computed += 1
        return Counts(total, cached, computed, failed)

    def named(self, scores: dict[str, Any] | None) -> dict[str, Any]:
        """A record's `test` or `train` by metric name. A metric that failed is left out."""
        if not self.header.metrics or not scores:
            return scores or {}
        found = {name: scores[key] for name, key in self.header.metrics.items() if key in scores}
        several = found.get("score")  # a callable scorer may return a dict
        return several if isinstance(several, dict) else found


def save_header(store: Store, header: Header) -> None:
    store.append(f"h:{header.id}", codec.dumps(vars(header)))


def save_listing(store: Store, run_id: str, number: int, listing: Listing) -> None:
    store.append(f"l:{run_id}:{number:09d}", codec.dumps(vars(listing)))


def save_ending(store: Store, run_id: str, ending: Ending) -> None:
    store.append(f"e:{run_id}", codec.dumps(vars(ending)))


def load_headers(store: Store) -> list[Header]:
    """The stored runs, oldest first."""
    [found] = store.read(["h:"])
    return [Header(**codec.loads(value)) for _, value in sorted(found)]


def load_endings(store: Store) -> dict[str, Ending]:
    [found] = store.read(["e:"])
    return {run_id: Ending(**codec.loads(value)) for run_id, value in found}


def load_ledger(store: Store, header: Header) -> Ledger:
    listings, endings = store.read([f"l:{header.id}:", f"e:{header.id}"])
    ledger = Ledger(header, ending=Ending(**codec.loads(endings[0][1])) if endings else None)
    repeats: dict[str, int] = {}
    for _, value in sorted(listings):
        listing = Listing(**codec.loads(value))
        prefixes = listing.prefixes()
        records: list[Record | None] = []
        for prefix, reused, found in zip(
            prefixes, listing.reused, store.read(prefixes), strict=True
        ):
            repeat = repeats[prefix] = repeats.get(prefix, -1) + 1
            wanted = reused or f":{header.id}:{repeat}"
            matches = (Record.decode(data) for name, data in found if name.endswith(wanted))
            records.append(next(matches, None))
        ledger.listings.append(listing)
        ledger.records.append(records)
    return ledger
