"""Searches whose candidates are all known at the start."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import model_selection

from gridrun.api.search import Search
from gridrun.api.spaces import Sampler, refuse_large_grid
from gridrun.config import Cache, ProgressMode
from gridrun.engine.batch import refuse_if_too_large


class GridSearchCV(Search, model_selection.GridSearchCV):
    """scikit-learn's `GridSearchCV`: cached, resumable, and sharing work between candidates.

    It takes scikit-learn's parameters and the options of `set_config`. It has scikit-learn's
    attributes, the method `plan`, and after `fit` the `Run` in `run_`.
    """

    _has_rounds = False

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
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


class RandomizedSearchCV(Search, model_selection.RandomizedSearchCV):
    """scikit-learn's `RandomizedSearchCV`: cached, resumable, and sharing work between candidates.

    It takes scikit-learn's parameters and the options of `set_config`. It has scikit-learn's
    attributes, the method `plan`, and after `fit` the `Run` in `run_`.
    """

    _has_rounds = False

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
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
        super().__init__(**self._take_options(locals()))

    def _check_size(self) -> None:
        refuse_if_too_large(len(self._sampler()) * self.n_splits_, "Lower n_iter.")

    def _propose(self, evaluate: Callable[..., Any], root: Any) -> None:
        if self._sampler().overflows:
            evaluate(self._sampler())
        else:
            super()._propose(evaluate, root)

    def _sampler(self) -> Sampler:
        return Sampler(self.param_distributions, self.n_iter, random_state=self.random_state)
