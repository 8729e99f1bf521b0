"""A ledger reduced to a mean, a standard error and a rank for each candidate."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrun.results.text import unknown
from gridrun.store.ledger import Entry, Ledger

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


class Summary(NamedTuple):
    mean: Floats
    sem: Floats


class Standings:
    """Arrays by candidate follow `rows`, and arrays by task follow `entries`.

    `entries` and their test `scores` default to all that the ledger holds.
    """

    def __init__(
        self,
        ledger: Ledger,
        entries: list[Entry] | None = None,
        scores: list[dict[str, Any]] | None = None,
    ) -> None:
        self.ledger = ledger
        self.entries = list(ledger.entries()) if entries is None else entries
        task_rows = np.array([entry.row for entry in self.entries], np.intp)
        self.rows, self.owners, self.n_tasks = np.unique(
            task_rows, return_inverse=True, return_counts=True
        )
        self._own_scores = scores is None
        if scores is None:
            scores = [ledger.named(e.record.test) if e.record else {} for e in self.entries]
        self.values = scores
        self.scores = numeric_columns(scores) or self._scores_to_come()

    def _scores_to_come(self) -> dict[str, Floats]:
        header = self.ledger.header
        names = header.metrics or ["value"]
        return {name: np.full(len(self.entries), np.nan) for name in names}

    def metric(self, name: str | None = None) -> str:
        """The checked name of a metric; None means the one that ranks the candidates."""
        if name is None:
            lead = self.ledger.header.lead
            return lead if lead in self.scores else next(iter(self.scores))
        if name not in list(self.scores):
            raise unknown("metric", name, self.scores)
        return name

    @cached_property
    def params(self) -> list[dict[str, Any]]:
        by_row: dict[int, dict[str, Any]] = {}
        for listing in self.ledger.listings:
            by_row.update(zip(listing.rows, listing.params, strict=True))
        return [by_row[row] for row in self.rows.tolist()]

    @cached_property
    def param_names(self) -> list[str]:
        return names_in(self.params)

    @cached_property
    def labels(self) -> dict[str, list[Any]]:
        by_row: dict[str, dict[int, Any]] = {}
        for listing in self.ledger.listings:
            for name, values in listing.labels.items():
                by_row.setdefault(name, {}).update(zip(listing.rows, values, strict=True))
        rows = self.rows.tolist()
        return {name: [values.get(row) for row in rows] for name, values in by_row.items()}

    def described(self, position: int) -> dict[str, Any]:
        """What tells a candidate apart: its parameters, or else its labels."""
        labels = {name: values[position] for name, values in self.labels.items()}
        return self.params[position] or labels

    @cached_property
    def stages(self) -> Integers:
        """How far each candidate got: its halving iteration, or the folds that a race gave it."""
        return np.array(self.labels.get("iter", self.n_tasks), np.intp)

    @cached_property
    def fit_times(self) -> Floats:
        times = [entry.record.fit_time if entry.record else np.nan for entry in self.entries]
        return self.summarize(np.array(times, float)).mean

    def summarize(self, by_task: Floats) -> Summary:
        mean, sem = np.full((2, len(self.rows)), np.nan)
        in_order = by_task[np.argsort(self.owners, kind="stable")]
        starts = np.cumsum(self.n_tasks) - self.n_tasks
        for size in np.unique(self.n_tasks):
            # Summed as the rows of a matrix, as in `cv_results_`, so that the bits are the same.
            chosen = self.n_tasks == size
            block = in_order[starts[chosen, None] + np.arange(size)]
            with np.errstate(invalid="ignore", over="ignore"):  # infinite scores
                mean[chosen] = block.mean(axis=1)
                if size > 1:
                    sem[chosen] = block.std(axis=1, ddof=1) / np.sqrt(size)
        return Summary(mean, sem)

    def summary(self, metric: str | None = None) -> Summary:
        return self.summarize(self.scores[self.metric(metric)])

    def ranks(self, metric: str | None = None) -> Integers:
        """1 for the best. Ties share the lower rank, and candidates with no mean share the last."""
        mean = self.summary(metric).mean
        missing = np.isnan(mean)
        keys = np.array([-np.where(missing, 0, mean), -np.where(missing, -1, self.stages)])
        order = np.lexsort(keys)
        differs = np.ones(len(order), bool)
        differs[1:] = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
        ranks = np.empty_like(order)
        ranks[order] = np.maximum.accumulate(np.where(differs, np.arange(len(order)), 0)) + 1
        return ranks

    def order(self, metric: str | None = None) -> Integers:
        return np.argsort(self.ranks(metric), kind="stable")

    def best(self, metric: str | None = None) -> int | None:
        """The position of the candidate that the search chose, else of the first in rank.

        The search's choice holds only for the metric that it chose by.
        """
        ending = self.ledger.ending
        chosen = ending.best if ending and self._own_scores else None
        if chosen is not None and self.metric(metric) == self.metric() and chosen in self.rows:
            return self.position(chosen)
        if np.isnan(self.summary(metric).mean).all():
            return None
        return int(self.order(metric)[0])

    def require_best(self, metric: str | None = None) -> int:
        best = self.best(metric)
        if best is None:
            raise ValueError(
                "No candidate has a score on all of its splits, so there is no best one. "
                "`tasks()` shows what each task gave, or that it is pending or has failed."
            )
        return best

    def position(self, candidate: Any) -> int:
        """Where the candidate with this index in `cv_results_` is in the arrays."""
        is_index = isinstance(candidate, Integral) and not isinstance(candidate, bool)
        if not is_index or candidate not in self.rows:
            valid = f"{self.rows[0]} to {self.rows[-1]}" if len(self.rows) else "none yet"
            raise ValueError(
                f"Unknown candidate {candidate!r}. A candidate is an index of `table()`: {valid}."
            )
        return int(np.searchsorted(self.rows, candidate))


def names_in(mappings: Iterable[dict[str, Any]]) -> list[str]:
    """Every key, in the order in which they first occur."""
    return list({name: None for mapping in mappings for name in mapping})


def numeric_columns(by_task: list[dict[str, Any]]) -> dict[str, Floats]:
    """An array for each name whose values are all numbers, with NaN where a task has none."""
    columns = {}
    for name in names_in(by_task):
        values = [scores.get(name, np.nan) for scores in by_task]
        odd = (value for value in values if type(value) is not float)
        if all(_is_number(value) for value in odd):
            columns[name] = np.array(values, float)
    return columns


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return value is None or isinstance(value, Real | np.bool_)
