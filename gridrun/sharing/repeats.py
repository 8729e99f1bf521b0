"""A last step that would repeat a fit: the same effective settings, on rows with the same bytes.

Different prefixes often give equal rows, as two imputers do where nothing is missing, or two limits
on a vocabulary that reaches neither.
"""

import pickle
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy import sparse
from xxhash import xxh3_128

from gridrun.engine.watch import Shared, Watch
from gridrun.fitting.templates import ATOMS
from gridrun.sharing.equivalence import reaches_limit
from gridrun.sharing.rule import Fitted, sklearn_classes

REPEATS = "repeats"
# Models that are a few arrays, which predicting leaves as they are.
SMALL_MODELS = sklearn_classes(
    """LogisticRegression LinearRegression Ridge RidgeClassifier Lasso ElasticNet SGDClassifier
    SGDRegressor LinearSVC LinearSVR SVC NuSVC SVR NuSVR MultinomialNB ComplementNB BernoulliNB
    GaussianNB LinearDiscriminantAnalysis"""
)
_MOST_BYTES = 16_000_000


def name_rows(X: Any, y: Any) -> Hashable | None:
    """Equal for rows that compute alike. None for kinds that are slow to compare."""
    if type(X) is np.ndarray and not X.dtype.hasobject:
        return _digest(X, X.strides, y)
    if sparse.issparse(X) and X.format in ("csr", "csc"):
        return _digest(type(X), X.shape, X.data, X.indices, X.indptr, y)
    if type(X).__module__.startswith("pandas") and X.ndim == 2:
        return _digest(X, y) if all(dtype.kind in "biuf" for dtype in X.dtypes) else None
    return None


def _digest(*values: Any) -> bytes:
    """Without a copy of the arrays."""
    hasher = xxh3_128()
    hasher.update(pickle.dumps(values, 5, buffer_callback=lambda data: hasher.update(data.raw())))
    return hasher.digest()


class Repeats:
    """The latest fits on one fold, within a bound."""

    def __init__(self) -> None:
        self._fits: dict[Hashable, list[Shared[Fitted]]] = {}
        self._sizes: deque[tuple[Hashable, int]] = deque()
        self._size = 0

    def fit(self, key: Hashable, estimator: Any, fit: Callable[[], Fitted], watch: Watch) -> Fitted:
        if earlier := self.find(key, estimator):
            fitted = watch.reuse(earlier)
            vars(estimator).update(vars(fitted.estimator), random_state=_seed(estimator))
            return Fitted(estimator, seconds=fitted.seconds)
        shared = watch.share(fit)
        # After another prefix, a fit that draws would find the generator in another state.
        if shared.reusable and not shared.generator_state and not shared.value.respond:
            self._add(key, shared)
        return shared.value

    def find(self, key: Hashable, estimator: Any) -> Shared[Fitted] | None:
        fits = self._fits.get(key, ())
        return next((f for f in fits if not reaches_limit(estimator, f.value.estimator)), None)

    def _add(self, key: Hashable, shared: Shared[Fitted]) -> None:
        size = sum(map(_bytes, vars(shared.value.estimator).values()))
        self._fits.setdefault(key, []).append(shared)
        self._sizes.append((key, size))
        self._size += size
        while self._size > _MOST_BYTES:
            oldest, size = self._sizes.popleft()
            self._size -= size
            del self._fits[oldest][0]
            if not self._fits[oldest]:
                del self._fits[oldest]


def _seed(estimator: Any) -> Any:
    return getattr(estimator, "random_state", None)


def _bytes(value: Any) -> int:
    if type(value) in ATOMS:
        return 100
    return int(12 * value.nnz if sparse.issparse(value) else getattr(value, "nbytes", 1000))
