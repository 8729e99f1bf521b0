"""The best candidate of a run that is not whole yet.

Tasks often run fold by fold, so that no candidate has all of its scores until near the end.
"""

from collections.abc import Iterable
from statistics import median_high

from gridrun.results import text
from gridrun.results.judged import judged
from gridrun.results.standings import Standings
from gridrun.store.ledger import Entry, Ledger


def leader(ledger: Ledger, metric: str | None = None) -> str:
    """Its score and parameters in words, or nothing if there is none."""
    ledger = judged(ledger)
    standings = Standings(ledger, _comparable(ledger))
    metric = metric if metric in standings.scores else None
    best = standings.best(metric)
    if best is None:
        return ""
    words = text.score(standings.summary(metric).mean[best])
    row, judged_on = standings.rows[best], standings.n_tasks[best]
    if judged_on < _n_listed(ledger, int(row)):
        words += (
            f" on {text.counted(judged_on, 'seed' if ledger.header.kind == 'sweep' else 'split')}"
        )
    params = text.settings(standings.described(best), 30)
    return f"{words} with {params}" if params else words


def _n_listed(ledger: Ledger, row: int) -> int:
    listings = (listing for listing in ledger.listings if row in listing.rows)
    return sum(listing.task_candidates.count(listing.rows.index(row)) for listing in listings)


def _comparable(ledger: Ledger) -> list[Entry]:
    entries: list[Entry] = []
    for listing, records in zip(ledger.listings, ledger.records, strict=True):
        batch = Ledger(ledger.header, [listing], [records]).entries()
        entries += batch if all(records) else _equal_shares(batch)
    return entries


def _equal_shares(batch: Iterable[Entry]) -> list[Entry]:
    """Of each candidate, as many finished tasks as half of those that have begun can show."""
    finished: dict[int, list[Entry]] = {}
    for entry in batch:
        if entry.record:
            finished.setdefault(entry.row, []).append(entry)
    share = median_high(map(len, finished.values())) if finished else 0
    return [entry for own in finished.values() if len(own) >= share for entry in own[:share]]
