"""A query for many neighbours, and the rows for which its first few may not be scikit-learn's.

Which of several equally distant rows a query returns, and in what order, depends on how many it
was asked for.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

MARGIN = 4  # further neighbours, to see where a run of equal distances ends
_CELLS = 500_000  # examined at a time


def has_tree(model: Any) -> bool:
    return model._fit_method in ("kd_tree", "ball_tree")


@dataclass(frozen=True)
class Found:
    """Each array has a row for each row asked about, and a column for each place."""

    distances: Any
    indices: Any
    runs: Any  # numbers the runs of equal distances whose order could matter; else 0
    slack: Any  # within which two distances count as equal

    @classmethod
    def by(cls, model: Any, X: Any) -> "Found":
        distances, indices = model.kneighbors(X, model.n_neighbors + MARGIN)
        slack = np.zeros((len(indices), 1))
        targets = model._y.reshape(len(model._y), -1)
        runs = np.empty(indices.shape, dtype=np.min_scalar_type(indices.shape[1]))
        height = 1 + _CELLS // (indices.shape[1] * targets.shape[1])
        with np.errstate(all="ignore"):
            if has_tree(model):  # it prunes by rounded bounds, so it may take near ties either way
                span = np.ptp(model._fit_X.astype(float, copy=False), axis=0).sum()
                slack = 1e-12 * (span + distances[:, -1:])
            for rows in (slice(start, start + height) for start in range(0, len(runs), height)):
                runs[rows] = _mixed_runs(distances[rows], targets[indices[rows]], slack[rows])
        return cls(distances, indices, runs, slack)

    def doubtful_rows(self, model: Any, method: str) -> Any:
        k, runs = model.n_neighbors, self.runs
        if is_classifier(model) and model.weights != "distance":  # counts have no order
            rows = np.flatnonzero((runs[:, k] > 0) & (runs[:, k - 1] == runs[:, k]))
        else:
            rows = np.flatnonzero(runs[:, :k].any(axis=1))
        if len(rows) and is_classifier(model) and method == "predict" and not model.outputs_2d_:
            return rows[~self._has_clear_winner(model, rows)]
        return rows

    def _has_clear_winner(self, model: Any, rows: Any) -> Any:
        """Whether one class leads by more than the places that other rows could have taken."""
        k, runs = model.n_neighbors, self.runs[rows]
        is_open = (runs[:, :k] == runs[:, k, None]) & (runs[:, :k] > 0)
        weights = np.ones(is_open.shape)
        votes = np.zeros((len(rows), len(model.classes_) + 1))
        places = np.arange(len(rows))[:, None], model._y[self.indices[rows, :k]]
        with np.errstate(all="ignore"):
            if model.weights == "distance":
                distances = self.distances[rows, :k].astype(float)
                is_apart = distances > 1e4 * self.slack[rows] + 1e-30
                weights = np.where(is_apart, 1 / distances, np.nan)
            np.add.at(votes, places, weights * ~is_open)
            second, first = np.sort(votes)[:, -2:].T
            at_stake = is_open.sum(axis=1) * (weights * is_open).max(axis=1)
            return first > 1.001 * (second + at_stake)


def _mixed_runs(distances: Any, targets: Any, slack: Any) -> Any:
    """Rows at just the same distance and with the same target may stand for one another."""
    gaps = np.diff(distances, axis=1, append=distances[:, -1:])
    tied = ~(gaps > slack)  # with the next; the last place is, with those that were not asked for
    differs = np.ones_like(tied)
    differs[:, :-1] = (gaps[:, :-1] != 0) | (targets[:, 1:] != targets[:, :-1]).any(axis=2)
    starts = np.ones_like(tied)
    starts[:, 1:] = ~tied[:, :-1]
    runs = starts.cumsum(axis=1)
    mixed = np.zeros((len(runs), runs.shape[1] + 1), dtype=bool)
    mixed[np.nonzero(tied & differs)[0], runs[tied & differs]] = True
    return runs * np.take_along_axis(mixed, runs, axis=1)
