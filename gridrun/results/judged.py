"""The part of a run that its candidates are judged by. `tasks()` and `counts` cover all of it."""

from dataclasses import replace

from gridrun.store.ledger import Ledger


def judged(ledger: Ledger) -> Ledger:
    if not ledger.listings:
        return ledger
    *earlier, last = ledger.listings
    if ledger.header.kind == "nested_cv" and last.labels["level"][0] == "outer":
        # Nested cross-validation scores one thing, the search, whichever candidate won each fold.
        search = replace(
            last,
            params=[{}],
            rows=last.rows[:1],
            labels={},
            task_candidates=[0] * len(last.task_candidates),
        )
        return replace(ledger, listings=[search], records=ledger.records[-1:])
    if not all(ledger.records[-1]) and any(last.rows[0] in listing.rows for listing in earlier):
        # A race's open round would leave only the dropped candidates with a mean.
        return replace(ledger, listings=earlier, records=ledger.records[:-1])
    return ledger
