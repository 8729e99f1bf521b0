"""Racing: drop the candidates that a few folds show to be worse than the leader."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.base import is_classifier
from sklearn.model_selection import (
    ParameterGrid,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils._param_validation import Interval

from gridrun.api.evaluator import Proposal, results_of
from gridrun.api.rounds import Rounds, out_of_time_error, quiet_about_gaps
from gridrun.api.search import Search
from gridrun.api.spaces import Sampler, refuse_large_grid
from gridrun.config import Cache, ProgressMode
from gridrun.engine.batch import refuse_if_too_large
from gridrun.workers.parcels import Parcel

_ONE_SPARED_IN = 30  # candidates; in a large field the early leader is often only lucky


class RaceSearchCV(Search):
    """A search that stops fitting a candidate once it is significantly worse than the leader.

    All candidates are scored on `burn_in` folds, and the survivors on one more fold at a time.
    After each, an analysis of variance with folds as blocks drops the hopeless ones (Kuhn,
    "Futility analysis in the cross-validation of machine learning models", 2014). Of candidates
    that still tie exactly after one pass over the rows, only the first goes on. The best thirtieth
    stays for two passes in any case. The tasks are those of `GridSearchCV`, so a later full search
    on the same folds computes only the rest.

    In `cv_results_`, `n_splits` counts the folds that each candidate saw, its mean is over those,
    and a candidate that saw fewer never outranks one that saw more. The other parameters and
    attributes are `GridSearchCV`'s.

    Parameters
    ----------
    params
        A grid, or with `n_iter` the lists and distributions to sample from.
    n_iter
        How many candidates to sample; None races the whole grid.
    burn_in
        The folds that every candidate sees.
    alpha
        The level of the one-sided test. A larger one drops sooner, and loses more winners.
    cv
        By default 3 repeats of 10 folds, stratified for classifiers.
    random_state
        Seeds the sampling, and the default folds. Without it those folds use the seed 0.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Search._parameter_constraints,
        "params": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left"), None],
        "burn_in": [Interval(Integral, 2, None, closed="left")],
        "alpha": [Interval(Real, 0, 0.5, closed="right")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        params: Any,
        *,
        n_iter: int | None = None,
        burn_in: int = 2,
        alpha: float = 0.15,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        cache: Cache | None = None,
        share: bool | None = None,
        timeout: float | None = None,
        time_budget: float | None = None,
        progress: ProgressMode | None = None,
        keep_predictions: bool | None = None,
    ) -> None:
        self.__dict__.update(self._take_options(locals()))

    def _splitter(self, y: Any) -> Any:
        if self.cv is not None:
            return super()._splitter(y)
        usual = check_cv(None, y, classifier=is_classifier(self.estimator))
        repeated = RepeatedStratifiedKFold if isinstance(usual, StratifiedKFold) else RepeatedKFold
        return repeated(n_splits=10, n_repeats=3, random_state=self.random_state or 0)

    def _check_size(self) -> None:
        self._guiding_metric()
        if self.n_iter is None:
            refuse_large_grid(self.params, self.burn_in)
        else:
            refuse_if_too_large(self.n_iter * self.burn_in, "Lower n_iter.")

    def _search(self, rounds: Rounds, root: Any) -> None:
        with self._open_ended(root) as context:
            self._race(rounds, context)

    def _race(self, rounds: Rounds, context: Any) -> None:
        evaluator = rounds.evaluator
        params = evaluator.session.draw.propose(self._candidates)
        folds, first_row = rounds.folds().value, evaluator.rows
        rounds.announce(len(params))
        seen: list[list[dict[str, Any]]] = [[] for _ in params]
        racing = np.arange(len(params))
        start = 0
        for stop in range(min(self.burn_in, len(folds)), len(folds) + 1):
            if stop <= start or (len(racing) == 1 and start and stop < len(folds)):
                continue  # a lone survivor takes its remaining folds in one round
            proposal = Proposal(
                [params[candidate] for candidate in racing],
                Parcel(folds[start:stop]),
                rows=(first_row + racing).tolist(),
                splits=range(start, stop),
            )
            ticket = rounds.submit(proposal, context)
            whole = evaluator.session.wait(ticket)
            tasks, width = results_of(ticket), stop - start
            for position, candidate in enumerate(racing):
                own = slice(position * width, (position + 1) * width)
                if whole or (not start and all(ticket.records[own])):
                    seen[candidate] += tasks[own]
            if not whole:
                rounds.unfinished = len(racing) if start else sum(not each for each in seen)
                break
            scores = np.array([[self._guide(task) for task in seen[each]] for each in racing])
            if stop == len(folds):
                break
            # On a few small folds, different models often make the same number of mistakes.
            tested = sum(fold.test.size for fold in folds[:stop])
            passes = tested // (folds[0].train.size + folds[0].test.size)
            going_on = survivors(scores, len(folds), self.alpha, drop_ties=passes >= 1)
            spared = _leaders(scores, len(params) // _ONE_SPARED_IN if passes < 2 else 0)
            start, racing = stop, racing[np.union1d(going_on, spared)]
            if not len(racing):
                break
        self._reduce(rounds, params, seen)

    def _candidates(self) -> list[dict[str, Any]]:
        if self.n_iter is None:
            return list(ParameterGrid(self.params))
        return list(Sampler(self.params, self.n_iter, random_state=self.random_state))

    def _reduce(
        self, rounds: Rounds, params: list[dict[str, Any]], seen: list[list[dict[str, Any]]]
    ) -> None:
        rounds.tasks = [task for tasks in seen for task in tasks]
        if not rounds.tasks:
            raise out_of_time_error(rounds.evaluator)
        rounds.settle(rounds.tasks)
        gap = dict.fromkeys(rounds.tasks[0], np.nan)
        padded = [
            t
            for each in seen
            for t in each + [dict(gap) for _ in range(self.n_splits_ - len(each))]
        ]
        counts = np.array([len(tasks) for tasks in seen])
        with quiet_about_gaps():
            results = rounds.format(params, padded, {"n_splits": counts})
            for count in set(counts) - {0}:
                rows = np.flatnonzero(counts == count)
                part = rounds.format([{}] * len(rows), [t for row in rows for t in seen[row]])
                for name in (name for name in part if name.startswith(("mean_", "std_"))):
                    results[name][rows] = part[name]
        for name in [name for name in results if name.startswith("rank_")]:
            results[name] = _ranks(results[name.replace("rank_", "mean_", 1)], counts)
        rounds.results = results


def survivors(
    scores: NDArray[np.float64], all_folds: int, alpha: float, drop_ties: bool
) -> NDArray[np.intp]:
    """The rows of candidates × folds that go on."""
    rows = _unfailed(scores)
    folds = scores.shape[1]
    # Copies of one model would make the error look smaller than it is.
    distinct, firsts = np.unique(scores[rows], axis=0, return_index=True)
    if drop_ties:
        rows = rows[np.sort(firsts)]
    if len(distinct) < 2 or folds < 2:
        return rows
    residuals = distinct - distinct.mean(axis=0)
    residuals -= residuals.mean(axis=1, keepdims=True)
    freedom = (len(distinct) - 1) * (folds - 1)
    # The question is who leads after all folds, and only the unseen ones can change that.
    error = np.sqrt(2 * (residuals**2).sum() / freedom * (1 / folds - 1 / all_folds))
    means = scores[rows].mean(axis=1)
    return np.compress(means.max() - means <= stats.t.isf(alpha, freedom) * error, rows)


def _unfailed(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.flatnonzero(np.isfinite(scores).all(axis=1))


def _leaders(scores: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    rows = _unfailed(scores)
    return rows[np.argsort(-scores[rows].mean(axis=1), kind="stable")[:count]]


def _ranks(means: NDArray[np.float64], counts: NDArray[np.int64]) -> NDArray[np.int32]:
    by_mean = stats.rankdata(np.where(np.isnan(means), np.inf, -means), method="dense")
    by_folds = np.where(np.isnan(means), 1, -counts) * (len(means) + 1)
    return np.asarray(stats.rankdata(by_folds + by_mean, method="min"), dtype=np.int32)
