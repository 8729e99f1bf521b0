"""Ensembles that differ only in their size: fit the largest, and use its first members."""

import copy
import time
import warnings
from numbers import Integral
from typing import Any

from gridrun.fitting.templates import class_name
from gridrun.sharing.rule import Fitted, Part, Rule, Step, settings, sklearn_classes

_HISTOGRAMS = sklearn_classes("HistGradientBoostingClassifier HistGradientBoostingRegressor")
_XGBOOST = frozenset({"xgboost.XGBClassifier", "xgboost.XGBRegressor"})
_LIGHTGBM = frozenset({"lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor"})
_LISTS = sklearn_classes(
    """RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor
    BaggingClassifier BaggingRegressor AdaBoostClassifier AdaBoostRegressor
    GradientBoostingClassifier GradientBoostingRegressor"""
)
# What scikit-learn's ensembles hold for each member, and predict from.
_PER_MEMBER = ("estimators_", "estimators_features_", "estimator_weights_", "_predictors")
# LightGBM takes any of its own parameters by keyword, under many aliases. These neither set the
# number of rounds nor make a tree depend on it.
_LIGHTGBM_EXTRAS = frozenset(
    """verbose verbosity deterministic force_row_wise force_col_wise max_bin min_data_in_leaf
    feature_fraction bagging_fraction bagging_freq lambda_l1 lambda_l2 min_gain_to_split
    is_unbalance scale_pos_weight metric num_threads seed extra_trees path_smooth cat_smooth
    min_sum_hessian_in_leaf min_data_in_bin""".split()  # noqa: SIM905
)


def _size_name(estimator: Any) -> str:
    return "max_iter" if class_name(type(estimator)) in _HISTOGRAMS else "n_estimators"


def _size(estimator: Any) -> Any:
    return getattr(estimator, _size_name(estimator))


class Ladder(Rule):
    name = "ladder"
    shares = "one fit of the largest ensemble between its sizes"
    classes = _HISTOGRAMS | _XGBOOST | _LIGHTGBM | _LISTS
    inseparable = True

    def objection(self, estimator: Any) -> str | None:
        name, size = class_name(type(estimator)), _size(estimator)
        if not isinstance(size, Integral) or isinstance(size, bool) or size < 1:
            return "the size is not a positive whole number"
        if name in _XGBOOST:
            watched = estimator.early_stopping_rounds or estimator.callbacks
            if (
                estimator.booster not in (None, "gbtree")
                or watched
                or getattr(estimator, "kwargs", {}).keys()
                - {"use_label_encoder", "seed", "nthread", "eta"}
            ):
                return "only plain tree boosting is the same when cut short"
        elif name in _LIGHTGBM:
            extras = estimator._other_params.keys() - estimator._get_param_names()
            if estimator.boosting_type not in ("gbdt", "goss") or extras - _LIGHTGBM_EXTRAS:
                return "only plain tree boosting is the same when cut short"
        elif getattr(estimator, "oob_score", False) or getattr(estimator, "verbose", 0):
            return "it reports on the whole ensemble"
        return None

    def family(self, estimator: Any) -> Any:
        family = settings(estimator, _size_name(estimator))
        if "_other_params" in family:  # where LightGBM's `set_params` keeps a second copy
            family["_other_params"] = {**family["_other_params"], "n_estimators": None}
        return family

    def fit(self, step: Step) -> Fitted | None:
        if step.params.keys() - {"sample_weight"}:
            return None
        estimator, size = step.estimator, _size(step.estimator)
        top = max(map(_size, step.kin))
        largest, seconds = step.keep(top, lambda: _fit_largest(step, top))
        name = class_name(type(estimator))
        if name in _XGBOOST | _LIGHTGBM:
            limit = {"iteration_range": (0, size)} if name in _XGBOOST else {"num_iteration": size}

            def respond(method: str, part: Part) -> Any:
                return getattr(largest, method)(part.X, **limit)

            return Fitted(largest, respond, seconds=seconds * size / top)
        seed = estimator.random_state
        vars(estimator).update(vars(largest), random_state=seed, **{_size_name(estimator): size})
        for attribute in vars(estimator).keys() & _PER_MEMBER:
            setattr(estimator, attribute, getattr(largest, attribute)[:size])
        grown = getattr(largest, "n_iter_", 0) or len(largest.estimators_)
        return Fitted(estimator, seconds=seconds * min(1, size / grown))


def _fit_largest(step: Step, size: int) -> tuple[Any, float]:
    largest = copy.deepcopy(step.estimator).set_params(**{_size_name(step.estimator): size})
    started = time.perf_counter()
    with warnings.catch_warnings():
        # Arithmetic may go wrong only late, in members that a smaller ensemble does not have.
        warnings.simplefilter("error", RuntimeWarning)
        largest.fit(step.X, step.y, **step.params)
    return largest, time.perf_counter() - started
