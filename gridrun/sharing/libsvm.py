"""Kernel matrices in libsvm's own arithmetic, which differs between training and predicting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot
from scipy.special import inv_boxcox

_BLOCK = 64  # rows at a time
_CACHED_CELLS = 50_000


@dataclass(frozen=True)
class Kernel:
    """A function of a base: squared distances for "rbf", else dot products."""

    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @classmethod
    def of(cls, model: Any, X: Any) -> "Kernel":
        if model.kernel == "linear":
            return cls("linear")
        gamma = model.gamma
        if isinstance(gamma, str):
            spread = X.var() if gamma == "scale" else 1
            gamma = 1.0 / (X.shape[1] * spread) if spread else 1.0
        if model.kernel == "rbf":
            return cls("rbf", float(gamma))
        return cls("poly", float(gamma), float(model.coef0), int(model.degree))

    def training_base(self, X: Any) -> Any:
        squares = np.vecdot(X, X)

        def block(rows: slice, columns: slice) -> Any:
            dots = np.vecdot(X[rows], X[columns, None]).T
            return squares[rows, None] + squares[columns] - 2 * dots if self.name == "rbf" else dots

        return _symmetric(len(X), block)

    def predicting_base(self, rows: Any, X: Any) -> Any:
        base = np.empty((len(rows), len(X)))
        width = max(1, _CACHED_CELLS // X.shape[1])
        for start in range(0, len(X), width):
            some = X[start : start + width]
            for row, out in zip(rows, base[:, start : start + width], strict=True):
                left, right = (row - some,) * 2 if self.name == "rbf" else (row, some)
                np.vecdot(left, right, out=out)
        return base

    def for_training(self, base: Any) -> Any:
        if self.name == "linear":
            return base
        return _symmetric(len(base), lambda rows, columns: self.apply(base[rows, columns]))

    def apply(self, base: Any) -> Any:
        if self.name == "linear":
            return base
        if self.name == "rbf":
            return inv_boxcox(-self.gamma * base, 0.0)  # C's `exp`; NumPy's rounds otherwise
        power, factor = np.ones_like(base), self.gamma * base + self.coef0
        for bit in reversed(f"{self.degree:b}"):
            if bit == "1":
                power *= factor
            factor *= factor
        return power


def dots_agree(X: Any) -> bool:
    """Whether NumPy's BLAS sums rows of this length as SciPy's does, which libsvm calls."""
    rows = np.random.default_rng(0).normal(size=(9, X.shape[1]))
    return np.array_equal(np.vecdot(rows[1:], rows[0]), [ddot(row, rows[0]) for row in rows[1:]])


def _symmetric(size: int, block: Callable[[slice, slice], Any]) -> Any:
    matrix = np.empty((size, size))
    for start in range(0, size, _BLOCK):
        rows, columns = slice(start, start + _BLOCK), slice(start + _BLOCK)
        matrix[rows, columns] = values = block(rows, columns)
        matrix[columns, rows] = values.T
    return matrix
