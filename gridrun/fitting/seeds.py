"""Estimators that take a number from the global generator and then make no use of it.

They get a seed for the length of the fit, so that the task is not mistaken for a random one.
"""

from collections.abc import Callable
from typing import Any

from gridrun.fitting.templates import class_name, is_estimator, walk

_BINNING_SAMPLE = 200_000  # histogram boosters sample their rows above this


def _logistic(model: Any) -> bool:
    is_l2 = model.penalty in ("deprecated", "l2") and not model.l1_ratio
    if model.solver == "liblinear":
        return is_l2 and not model.dual
    return model.solver not in ("sag", "saga")


def _linear_svc(model: Any) -> bool:
    is_primal = model.dual is False or (model.dual == "auto" and model.loss == "squared_hinge")
    return bool(is_primal and model.penalty == "l2" and model.multi_class == "ovr")


def _each(names: str, test: Callable[[Any], Any]) -> dict[str, Callable[[Any], Any]]:
    return {f"sklearn.{name}": test for name in names.split()}


_HISTOGRAMS = "HistGradientBoostingClassifier HistGradientBoostingRegressor"
_IGNORES_SEED = {
    **_each("SVC NuSVC", lambda model: model.probability in (False, "deprecated")),
    **_each("SVR NuSVR OneClassSVM", lambda model: True),
    **_each("LogisticRegression", _logistic),
    **_each("LinearSVC", _linear_svc),
    **_each("Ridge RidgeClassifier", lambda model: model.solver not in ("sag", "saga")),
    **_each(
        "Lasso ElasticNet LassoCV ElasticNetCV MultiTaskLasso MultiTaskElasticNet",
        lambda model: model.selection == "cyclic",
    ),
    **_each(
        _HISTOGRAMS,
        lambda model: model.max_features == 1 and model.early_stopping in ("auto", False),
    ),
}
_SEEDED_BY_DEFAULT = ("xgboost.", "lightgbm.")


def ignores_seed(model: Any) -> bool:
    """Whether it is unseeded, and its settings leave a seed unused, at least on some data."""
    test = _IGNORES_SEED.get(class_name(type(model)))
    try:
        return bool(test and model.random_state is None and test(model))
    except ValueError:  # an array where a setting should be: the fit will say so
        return False


def pin(estimator: Any, seed: int) -> list[Any]:
    pinned = [part for part in walk(estimator) if ignores_seed(part)]
    for part in pinned:
        part.random_state = seed
    return pinned


def unpin(pinned: list[Any], rows: int | None) -> bool:
    """Take the seeds back. Says whether the data, of `rows` if known, made any of them matter."""
    for part in pinned:
        part.random_state = None
    return any(_used_on_this_data(part, rows) for part in pinned)


def _used_on_this_data(model: Any, rows: int | None) -> bool:
    name = type(model).__name__
    if name == "LinearSVC" and model.dual == "auto":
        return rows is None or rows < getattr(model, "n_features_in_", rows + 1)
    if name in _HISTOGRAMS.split():
        may_stop = model.early_stopping == "auto"
        return (
            rows is None or rows > _BINNING_SAMPLE or getattr(model, "do_early_stopping_", may_stop)
        )
    return False


def unseeded_parameters(estimator: Any) -> list[str]:
    """The `random_state` parameters that are None and may matter."""
    params = estimator.get_params() if is_estimator(estimator) else {}
    names = []
    for name, value in params.items():
        path, _, last = name.rpartition("__")
        owner = params.get(path, estimator)
        has_own = class_name(type(owner)).startswith(_SEEDED_BY_DEFAULT)
        if last == "random_state" and value is None and not has_own and not ignores_seed(owner):
            names.append(name)
    return names
