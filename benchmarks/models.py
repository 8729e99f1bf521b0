"""Home-made estimators and functions. Workers import this module, so it imports little."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class NoOp(BaseEstimator):
    """Learns nothing, so that all the time is the search's own."""

    def __init__(self, a: int = 0, b: int = 0) -> None:
        self.a = a
        self.b = b

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def score(self, X: Any, y: Any) -> float:
        return float(y[0] + self.a - abs(self.b - 3))


class Winsorizer(TransformerMixin, BaseEstimator):
    def __init__(self, tail: float = 0.01) -> None:
        self.tail = tail

    def fit(self, X: Any, y: Any = None) -> Self:
        self.bounds_ = np.quantile(X, [self.tail, 1 - self.tail], axis=0)
        return self

    def transform(self, X: Any) -> Any:
        return np.clip(X, *self.bounds_)


def signed_log(X: Any) -> Any:
    return np.sign(X) * np.log1p(np.abs(X))


def with_logs(X: Any) -> Any:
    return np.hstack([X, signed_log(X)])
