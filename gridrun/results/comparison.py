"""Each candidate against the best, by the corrected resampled t-test.

Folds share training rows, so the plain paired t-test finds differences that are not there. Nadeau
and Bengio (2003) widen the variance of a mean difference over J splits from 1/J to
1/J + n_test/n_train times the variance of the differences.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gridrun.results.standings import Floats, Integers, Standings
from gridrun.results.tables import by_candidate


class Comparison(NamedTuple):
    """Arrays by candidate."""

    n_common: Integers
    difference: Floats
    sem_difference: Floats
    t: Floats
    p_value: Floats


def comparison_table(standings: Standings, metric: str | None) -> pd.DataFrame:
    metric = standings.metric(metric)
    comparison = compare(standings, metric, standings.require_best(metric))
    columns = {f"mean_{metric}": standings.summary(metric).mean, **comparison._asdict()}
    return by_candidate(standings, columns).iloc[standings.order(metric)]


def compare(standings: Standings, metric: str, best: int) -> Comparison:
    scores = standings.scores[metric]
    folds = _folds(standings)
    of_best = {folds[task]: scores[task] for task in np.flatnonzero(standings.owners == best)}
    common = [task for task, fold in enumerate(folds) if fold in of_best]
    owners = standings.owners[common]
    n_common = np.bincount(owners, minlength=len(standings.rows))

    def total(by_task: Floats) -> Floats:
        return np.bincount(owners, by_task, len(standings.rows)).astype(float)

    # Too few common folds, or a task with no score, leave NaN.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        differences = scores[common] - np.array([of_best[folds[task]] for task in common])
        mean = total(differences) / n_common
        variance = total((differences - mean[owners]) ** 2) / np.maximum(n_common - 1, 0)
        n_train, n_test = np.array([folds[task][2:] for task in common], float).T
        sem = np.sqrt((1 / n_common + total(n_test) / total(n_train)) * variance)
        t = np.where((mean == 0) & (sem == 0), 0.0, mean / sem)
    return Comparison(n_common, mean, sem, t, 2 * stdtr(n_common - 1, -np.abs(t)))


def _folds(standings: Standings) -> list[tuple[int, str, int, int]]:
    """The split of each task, with the key of its rows and their numbers in training and test.

    The key tells apart the splits of two halving iterations, or of two outer folds. A sweep's seeds
    overlap in nothing, which comes to the same as having no test rows.
    """
    folds = []
    for listing in standings.ledger.listings:
        sizes = listing.sizes or [[1, 0]] * len(listing.splits)
        parts = zip(listing.splits, listing.fold_keys, sizes, strict=True)
        named = [(split, key, n_train, n_test) for split, key, (n_train, n_test) in parts]
        folds += [named[fold] for fold in listing.task_folds]
    return folds
