"""Early stopping on a validation set that is cut from whatever rows the booster is fitted on."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, _fit_context, clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_method_params, _num_samples, check_is_fitted

from gridrun.fitting.templates import class_name

Rows = tuple[Any, Any, Any]  # X, y and sample weights


def _booster_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self.estimator, method)


class EarlyStopping(MetaEstimatorMixin, BaseEstimator):
    """Stop a booster once its score on held-out training rows no longer improves.

    As the last step of a pipeline in a search, it cuts those rows from each training fold after
    the earlier steps, and never sees the test fold. Search the booster's parameters as
    `estimator__learning_rate`, and give it a generous `n_estimators` or `max_iter`.

    Parameters
    ----------
    estimator
        An XGBoost or LightGBM model, or one of scikit-learn's `HistGradientBoosting` models.
    validation_fraction
        The share of rows, or of groups, to hold out. It is stratified for classifiers.
    rounds
        How many rounds without improvement end the fit.
    shuffle
        False holds out the last rows, for data in time order.
    random_state
        Seeds the choice of rows.

    Attributes
    ----------
    estimator_
        The fitted booster.
    best_iteration_
        The number of rounds that scored best. XGBoost and LightGBM predict with that many;
        scikit-learn's boosters also use the rounds after it.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods(["fit", "predict"])],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "rounds": [Interval(Integral, 1, None, closed="left")],
        "shuffle": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        validation_fraction: float = 0.1,
        rounds: int = 10,
        shuffle: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.validation_fraction = validation_fraction
        self.rounds = rounds
        self.shuffle = shuffle
        self.random_state = random_state

    @_fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation_groups: Any = None,
        **params: Any,
    ) -> Self:
        """Fit the booster. No group of `validation_groups` is on both sides of the cut."""
        fit = self._fitter()
        X, y, sample_weight, groups = indexable(X, y, sample_weight, validation_groups)
        train, held_out = self._split(y, groups)
        sides: list[Any] = [
            tuple(
                each if each is None else _safe_indexing(each, rows)
                for each in (X, y, sample_weight)
            )
            for rows in (train, held_out)
        ]
        self.estimator_ = clone(self.estimator)
        params = _check_method_params(X, params, train)
        self.best_iteration_ = int(fit(self.estimator_, sides[0], sides[1], self.rounds, params))
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        return self

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(X)

    @available_if(_booster_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self._fitted().predict_proba(X)

    @available_if(_booster_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self._fitted().decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self._fitted().score(X, y, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    def _fitter(self) -> Callable[[Any, Rows, Rows, int, dict[str, Any]], int]:
        for base in type(self.estimator).__mro__:
            if class_name(base) in _FITTERS:
                return _FITTERS[class_name(base)]
        raise TypeError(
            "EarlyStopping takes an XGBoost, LightGBM or HistGradientBoosting model, not a "
            f"{type(self.estimator).__name__}. In a pipeline, wrap only the last step."
        )

    def _split(self, y: Any, groups: Any) -> tuple[Any, Any]:
        rows = np.arange(_num_samples(y))
        if not self.shuffle:
            is_late = rows >= len(rows) - math.ceil(self.validation_fraction * len(rows))
            if groups is not None:
                is_late = np.isin(groups, np.asarray(groups)[is_late])
            if is_late.all():
                raise ValueError("No rows are left to train on. Lower validation_fraction.")
            return rows[~is_late], rows[is_late]
        stratify = is_classifier(self.estimator) and np.ndim(y) == 1
        kind = StratifiedShuffleSplit if stratify else ShuffleSplit
        kind = kind if groups is None else GroupShuffleSplit
        splitter = kind(1, test_size=self.validation_fraction, random_state=self.random_state)
        train, held_out = next(splitter.split(rows, y, groups))
        return train, held_out


def _fit_xgboost(model: Any, train: Rows, held: Rows, rounds: int, params: dict[str, Any]) -> Any:
    weights = None if held[2] is None else [held[2]]
    validation = {"eval_set": [held[:2]], "sample_weight_eval_set": weights, "verbose": False}
    model.set_params(early_stopping_rounds=rounds)
    return model.fit(*train[:2], sample_weight=train[2], **validation | params).best_iteration + 1


def _fit_lightgbm(model: Any, train: Rows, held: Rows, rounds: int, params: dict[str, Any]) -> Any:
    from lightgbm import early_stopping

    validation: dict[str, Any] = {"eval_set": [held[:2]]}
    validation["eval_sample_weight"] = None if held[2] is None else [held[2]]
    validation["callbacks"] = [*params.get("callbacks", ()), early_stopping(rounds, verbose=False)]
    with warnings.catch_warnings():
        # LightGBM 4.7 wants `eval_y` instead, but does not encode a classifier's labels there.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        return model.fit(*train[:2], sample_weight=train[2], **params | validation).best_iteration_


def _fit_histogram(model: Any, train: Rows, held: Rows, rounds: int, params: dict[str, Any]) -> Any:
    model.set_params(early_stopping=True, n_iter_no_change=rounds)
    model.fit(*train, X_val=held[0], y_val=held[1], sample_weight_val=held[2], **params)
    return np.argmax(model.validation_score_)  # the first score is before any round


_FITTERS = {
    "xgboost.XGBModel": _fit_xgboost,
    "lightgbm.LGBMModel": _fit_lightgbm,
    "sklearn.BaseHistGradientBoosting": _fit_histogram,
}
