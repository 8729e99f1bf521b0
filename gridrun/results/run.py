"""A search or sweep, as people look at it. Heavy libraries are imported on use."""

from typing import TYPE_CHECKING

from gridrun.results.standings import Standings
from gridrun.store.ledger import Counts, Ledger

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """The tasks of one search or sweep, and their results."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def id(self) -> str:
        return self._ledger.header.id

    @property
    def counts(self) -> Counts:
        return self._ledger.counts()

    def table(self) -> "pd.DataFrame":
        from gridrun.results.tables import candidate_table

        return candidate_table(Standings(self._ledger))
