"""Settings that make no difference to a fit."""

from typing import Any

import numpy as np

from gridrun.fitting.templates import class_name
from gridrun.sharing.rule import settings, sklearn_classes

KERNEL_MACHINES = sklearn_classes("SVC NuSVC SVR NuSVR")
_IGNORED_BY_KERNEL = {
    "linear": ("gamma", "degree", "coef0"),
    "rbf": ("degree", "coef0"),
    "sigmoid": ("degree",),
}
_STOPS_AT_MAX_ITER = sklearn_classes("LogisticRegression LinearSVC Lasso ElasticNet")
# Newton-Cholesky may hand what is left of `max_iter` to another solver.
_PLAIN_SOLVERS = (None, "lbfgs", "liblinear", "sag", "saga")


def effective_settings(estimator: Any) -> dict[str, Any]:
    """Equal for estimators that fit alike, as long as neither `reaches_limit`."""
    if class_name(type(estimator)) in KERNEL_MACHINES and type(estimator.kernel) is str:
        return settings(estimator, *_IGNORED_BY_KERNEL.get(estimator.kernel, ()))
    return settings(estimator, "max_iter") if _only_stops(estimator) else settings(estimator)


def reaches_limit(estimator: Any, fitted: Any) -> bool:
    """Whether another `max_iter` may give `estimator` another result than `fitted` has."""
    if not _only_stops(estimator) or estimator.max_iter == fitted.max_iter:
        return False
    # One to spare, since solvers differ in whether they count the last iteration.
    return bool(np.max(fitted.n_iter_) + 1 >= min(estimator.max_iter, fitted.max_iter))


def _only_stops(estimator: Any) -> bool:
    """Whether `max_iter` ends the solver's loop and decides nothing else."""
    known = class_name(type(estimator)) in _STOPS_AT_MAX_ITER
    solver = getattr(estimator, "solver", None)
    return known and isinstance(solver, str | None) and solver in _PLAIN_SOLVERS
