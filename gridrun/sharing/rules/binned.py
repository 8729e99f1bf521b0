"""Boosters that bin their rows: a ladder whose fits also share the bins."""

import itertools
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from gridrun.fitting.templates import class_name
from gridrun.sharing.copies import content
from gridrun.sharing.probe import Trial, probe, same_bits
from gridrun.sharing.rule import Step
from gridrun.sharing.rules.boosters import HISTOGRAMS, LIGHTGBM, XGBOOST, bins_once, state
from gridrun.sharing.rules.ladder import Ladder, size_name

# The parameters that have no say in how rows are binned, of all three libraries.
_AFTER_BINNING = frozenset(
    """n_estimators max_iter learning_rate max_depth max_leaf_nodes num_leaves max_leaves
    min_samples_leaf min_split_gain gamma l2_regularization reg_alpha reg_lambda max_features
    subsample subsample_freq colsample_bytree colsample_bylevel colsample_bynode""".split()  # noqa: SIM905
)
_SPARE_CELLS = 4_000_000  # of all sets of bins, if more than one is held
_SMALL_CELLS, _FEW_LEAVES = 500_000, 128  # within which LightGBM's working memory is slight


class Binned(Ladder):
    name = "binned"
    shares = "binned rows, and one fit between its sizes and unreached limits"
    classes = HISTOGRAMS | XGBOOST | LIGHTGBM
    smallest_family = 1  # the bins serve other families

    def fit_model(self, step: Step, model: Any) -> tuple[Any, float]:
        name = class_name(type(model))
        draws_rows = name in HISTOGRAMS and model.random_state is None
        if draws_rows or (name in XGBOOST and not bins_once(model)):
            return super().fit_model(step, model)
        return _fit_on_bins(step, model, lambda: _agrees(model.__class__))


class _Bins:
    """What the first fit made of the rows."""

    def __init__(self) -> None:
        self.made: list[Any] = []
        self.seconds = 0.0
        self._name = object()

    def get(self, step: Step, position: int, make: Callable[[], Any]) -> Any:
        """`step` keeps only the warnings, so that the bins can be dropped."""

        def make_once() -> None:
            if position == len(self.made):
                self.made.append(make())

        step.keep((self._name, position), make_once, "rows")
        return self.made[position]


def _fit_on_bins(step: Step, model: Any, is_proven: Callable[[], bool]) -> tuple[Any, float]:
    """The fitted model, and the seconds that it was spared."""
    name = class_name(type(model))
    held: dict[bytes, _Bins] = step.keep("bins", dict, "rows")
    # LightGBM may raise `min_child_samples` for its sake, and that decides which columns it bins.
    free = _AFTER_BINNING if name in LIGHTGBM else _AFTER_BINNING | {"min_child_weight"}
    key = content(state(model, *free))
    bins = held.pop(key, None)
    if bins is None or not is_proven():
        bins = _Bins()
    if (len(held) + 1) * _cells(step) > _SPARE_CELLS:
        held.clear()
    spared = bins.seconds
    if name in LIGHTGBM:
        _fit_lightgbm(step, model, bins)
    else:
        _fit_remembering("_create_dmatrix" if name in XGBOOST else "_bin_data", step, model, bins)
    held[key] = bins
    return model, spared


def _cells(step: Step) -> int:
    return math.prod(np.shape(step.X))


def _fit_remembering(method: str, step: Step, model: Any, bins: _Bins) -> None:
    """Fit, while the model's `method` gives what it gave in the first fit on these bins."""
    real, calls = getattr(model, method), itertools.count()

    def remembered(*args: Any, **kwargs: Any) -> Any:
        def make() -> tuple[Any, dict[str, Any]]:
            started, binned = time.perf_counter(), real(*args, **kwargs)
            bins.seconds += time.perf_counter() - started
            return binned, {
                name: vars(model)[name] for name in vars(model).keys() & {"_bin_mapper"}
            }

        binned, learned = bins.get(step, next(calls), make)
        vars(model).update(learned)
        return binned

    setattr(model, method, remembered)
    model.fit(step.X, step.y, **step.params)
    delattr(model, method)


def _fit_lightgbm(step: Step, model: Any, bins: _Bins) -> None:
    """Its estimator takes no binned rows, so later fits call what the first one called."""
    import lightgbm

    kept_rounds: list[int] = []

    def count(progress: Any) -> None:
        kept_rounds.append(progress.model.current_iteration())

    fitted, rows, params = bins.get(step, 0, lambda: _fit_first_lightgbm(step, model, bins, count))
    model.kept_rounds = kept_rounds
    if model.__sklearn_is_fitted__():
        return
    own = {name: value for name, value in vars(model).items() if name in _AFTER_BINNING}
    params = params | own
    params["num_iterations"] = params.pop("n_estimators")
    # Otherwise the booster is written out and read again, to free its working memory.
    is_slight = _cells(step) <= _SMALL_CELLS and (model.num_leaves or 0) <= _FEW_LEAVES
    booster = lightgbm.train(params, rows, callbacks=[count], keep_training_booster=is_slight)
    vars(model).update(fitted | own, _Booster=booster, _other_params=model._other_params)


def _fit_first_lightgbm(step: Step, model: Any, bins: _Bins, callback: Any) -> Any:
    """Gives the model's attributes, its binned rows and its parameters."""
    started, inputs = time.perf_counter(), list[Any]()

    def take_inputs(progress: Any) -> None:
        if not inputs:
            inputs.extend((progress.model.train_set, dict(progress.params)))
            bins.seconds = time.perf_counter() - started

    model.fit(step.X, step.y, callbacks=[take_inputs, callback], **step.params)
    return vars(model) | {"_Booster": None}, *inputs


@probe
def _agrees(cls: type) -> bool:
    random = np.random.default_rng(0)
    X, y = random.random((120, 3)), random.integers(2, size=120)
    first = cls(random_state=0, learning_rate=0.5)
    quiet = {"verbose": -1} if class_name(cls) in LIGHTGBM else {}
    threads = {"early_stopping": True} if class_name(cls) in HISTOGRAMS else {"n_jobs": 1}
    first.set_params(**quiet, **threads, **{size_name(first): 1})
    second = clone(first).set_params(learning_rate=0.3, max_depth=2, **{size_name(first): 2})
    trial, expected = Trial(first, X, y, {}, []), clone(second).fit(X, y)
    for model in (first, second):
        _fit_on_bins(trial, model, lambda: True)
    method = "predict_proba" if is_classifier(first) else "predict"
    return same_bits(getattr(second, method)(X), getattr(expected, method)(X))
