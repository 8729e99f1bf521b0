"""PCA: its exact solvers find all components whatever number is asked for, so decompose once."""

import copy
from numbers import Integral
from typing import Any

import numpy as np

from gridrun.sharing.probe import probe, same_bits
from gridrun.sharing.rule import Fitted, Rule, Step, settings, sklearn_classes

_PER_COMPONENT = ("components_", "explained_variance_", "explained_variance_ratio_")


class Components(Rule):
    name = "components"
    shares = "one decomposition between numbers of components"
    classes = sklearn_classes("PCA")
    transforms = True

    def objection(self, estimator: Any) -> str | None:
        if estimator.svd_solver in ("randomized", "arpack") or estimator.n_components == "mle":
            return "the solver depends on the number of components"
        return None

    def family(self, estimator: Any) -> Any:
        return settings(estimator, "n_components", "whiten")

    def fit(self, step: Step) -> Fitted | None:
        if step.params or not _agrees():
            return None
        return Fitted(step.estimator, output=_fit_transform(step.estimator, step.X, step.keep))


def _fit_transform(pca: Any, X: Any, keep: Any) -> Any:
    """scikit-learn's own checks, choice of solver and projection, around a kept decomposition."""

    def decompose(X: Any, *rest: Any) -> tuple[Any, Any, Any, Any]:
        whole = copy.copy(pca)
        U, S, _, _, *others = type(pca)._fit_full(whole, X, min(X.shape), *rest)
        del whole._fit_full
        return whole, U, S, others

    def fit_full(X: Any, wanted: Any, *rest: Any) -> Any:
        if not 0 < wanted <= min(X.shape):
            return type(pca)._fit_full(pca, X, wanted, *rest)
        whole, U, S, others = keep(pca._fit_svd_solver, lambda: decompose(X, *rest))
        if not isinstance(wanted, Integral):
            wanted = np.searchsorted(whole.explained_variance_ratio_.cumsum(), wanted, "right") + 1
        pca.mean_, pca.n_components_ = whole.mean_, wanted
        for name in _PER_COMPONENT:
            setattr(pca, name, getattr(whole, name)[:wanted].copy(order="K"))
        return None if U is None else U.copy(order="K"), S, None, X, *others

    pca._fit_full = fit_full
    try:
        return pca.fit_transform(X)
    finally:
        del pca._fit_full


@probe
def _agrees() -> bool:
    from sklearn.decomposition import PCA

    X = np.random.default_rng(0).normal(size=(40, 9))
    for solver, wanted in (("full", 3), ("covariance_eigh", 0.6)):
        ours, real = (PCA(wanted, svd_solver=solver, whiten=True) for _ in range(2))
        outputs = _fit_transform(ours, X, lambda key, make: make()), ours.transform(X)
        for one, other in zip(outputs, (real.fit_transform(X), real.transform(X)), strict=True):
            if not same_bits(one, other) or one.strides != other.strides:
                return False
    return True
