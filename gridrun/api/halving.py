"""Successive halving. scikit-learn's own code proposes each round."""

from typing import Any

import numpy as np
from sklearn.model_selection import _search_successive_halving as halving
from sklearn.utils.validation import _num_samples

from gridrun.api.rounds import OutOfTime, Rounds, Scope
from gridrun.api.search import Search
from gridrun.api.selection import OneStandardError
from gridrun.api.spaces import Sampler, refuse_large_grid
from gridrun.config import Cache, ProgressMode


class _Halving(Search):
    def _check_scope(self, scope: Scope) -> None:
        self._n_samples_orig = _num_samples(scope.X)
        self._check_input_parameters(X=scope.X, y=scope.y, split_params=scope.split_params)

    def _search(self, rounds: Rounds, root: Any) -> None:
        try:
            super()._search(rounds, root)
        except OutOfTime:
            self.n_iterations_ = int(rounds.results["iter"].max()) + 1

    def _choose(self, rounds: Rounds) -> None:
        super()._choose(rounds)
        if isinstance(self.refit, OneStandardError):  # scikit-learn's halving ignores any callable
            self.best_index_ = self.refit(rounds.results)
            self.best_params_ = rounds.results["params"][self.best_index_]
        self.best_score_ = rounds.results["mean_test_score"][self.best_index_]


class HalvingGridSearchCV(_Halving, halving.HalvingGridSearchCV):
    """scikit-learn's `HalvingGridSearchCV`: cached, resumable, and sharing work.

    It takes scikit-learn's parameters and the options of `set_config`. It has scikit-learn's
    attributes, the method `plan`, and after `fit` the `Run` in `run_`.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        factor: float = 3,
        resource: str = "n_samples",
        max_resources: int | str = "auto",
        min_resources: int | str = "exhaust",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: float | str = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        cache: Cache | None = None,
        share: bool | None = None,
        timeout: float | None = None,
        time_budget: float | None = None,
        progress: ProgressMode | None = None,
        keep_predictions: bool | None = None,
    ) -> None:
        super().__init__(**self._take_options(locals()))

    def _check_size(self) -> None:
        refuse_large_grid(self.param_grid, self.n_splits_)


class HalvingRandomSearchCV(_Halving, halving.HalvingRandomSearchCV):
    """scikit-learn's `HalvingRandomSearchCV`: cached, resumable, and sharing work.

    It takes scikit-learn's parameters and the options of `set_config`. It has scikit-learn's
    attributes, the method `plan`, and after `fit` the `Run` in `run_`.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_candidates: int | str = "exhaust",
        factor: float = 3,
        resource: str = "n_samples",
        max_resources: int | str = "auto",
        min_resources: int | str = "smallest",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: float | str = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        cache: Cache | None = None,
        share: bool | None = None,
        timeout: float | None = None,
        time_budget: float | None = None,
        progress: ProgressMode | None = None,
        keep_predictions: bool | None = None,
    ) -> None:
        super().__init__(**self._take_options(locals()))

    def _generate_candidate_params(self) -> Sampler:
        sampler = super()._generate_candidate_params()
        return Sampler(sampler.param_distributions, sampler.n_iter, random_state=self.random_state)
