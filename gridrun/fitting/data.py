"""The data of a call, and its rows for one side of a fold."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from gridrun.fitting.folds import Fold

Side = Literal["train", "test"]


@dataclass(frozen=True)
class Data:
    X: Any
    y: Any
    fit_params: dict[str, Any]


class Cut:
    """Each call gives rows of their own, which the estimator may write into."""

    def __init__(
        self, data: Data, score_params: dict[str, Any], fold: Fold, pairwise_estimator: Any
    ) -> None:
        self._score_params = score_params
        self._data = data
        self._fold = fold
        self._pairwise_estimator = pairwise_estimator
        self.rows = {"train": fold.train.array(), "test": fold.test.array()}

    def X(self, side: Side) -> Any:
        if self._pairwise_estimator is None:
            return _take(self._data.X, self.rows[side])
        rows = self.rows[side], self.rows["train"]
        return _safe_split(self._pairwise_estimator, self._data.X, None, *rows)[0]

    def y(self, side: Side) -> Any:
        rows = self.rows[side]
        if self._fold.targets:
            rows = self._fold.targets.array()[rows]
        return None if self._data.y is None else _take(self._data.y, rows)

    def fit_params(self) -> dict[str, Any]:
        return self._params(self._data.fit_params, "train")

    def score_params(self, side: Side) -> dict[str, Any]:
        return self._params(self._score_params, side)

    def _params(self, params: dict[str, Any], side: Side) -> dict[str, Any]:
        return _check_method_params(self._data.X, params, self.rows[side]) if params else {}


def is_pairwise(estimator: Any) -> bool:
    return bool(get_tags(estimator).input_tags.pairwise)


def _take(values: Any, rows: Any) -> Any:
    return values[rows, ...] if type(values) is np.ndarray else _safe_indexing(values, rows)
