"""What the rows of the exactness test are made of: seeded draws of data, settings and scorers."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

TRAITS = ("ties", "duplicates", "nan", "sparse", "float32", "weights", "targets", "strings")
TRAITS += ("frame", "rare_class", "fortran")


@dataclass
class Search:
    estimator: object
    grid: object
    X: object
    y: object
    fit_params: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)  # of the search: scoring, cv, return_train_score


@dataclass
class Case:
    """A row. `draw(rng)` gives a `Search`; the rule must fire on at least one of the seeds."""

    rule: str
    label: str
    draw: Callable[[np.random.Generator], Search]
    seeds: int = 4


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def some(rng, count, *choices):
    return [choices[each] for each in rng.permutation(len(choices))[:count]]


def draw_data(rng, classify, traits=TRAITS, rows=60, columns=5, chance=0.22):
    """X, y and the fit parameters, with each of `traits` by `chance`."""
    has = {trait for trait in traits if rng.random() < chance}
    X = rng.normal(size=(rows, columns))
    signal = X[:, :2] + X[:, 2:3] ** 2 + rng.normal(size=(rows, 2)) * pick(rng, 0.1, 1)
    y = signal - signal.min()
    if classify:
        y = np.digitize(signal, np.quantile(signal, pick(rng, [0.5], [0.5], [0.3, 0.7])))
        if "rare_class" in has:
            y[0] = y.max() + 1
    if "targets" not in has:
        y = y[:, 0].copy()
        if classify and "strings" in has:
            y = np.array(["pear", "fig", "apple", "plum"], dtype=pick(rng, str, object))[y]
    if "ties" in has:
        X = X.round()
    if "duplicates" in has:
        X[rows // 2 :] = X[rng.integers(rows // 2, size=rows - rows // 2)]
    if "nan" in has:
        X[rng.integers(rows, size=pick(rng, 1, rows // 4)), rng.integers(columns)] = np.nan
    X = X.astype("f4" if "float32" in has else "f8", order="F" if "fortran" in has else "C")
    if "sparse" in has:
        X = pick(rng, sparse.csr_matrix, sparse.csc_array)(np.where(abs(X) < 0.5, 0, X))
    elif "frame" in has:
        X = pd.DataFrame(X, columns=[f"x{each}" for each in range(columns)])
        y = pd.Series(y) if y.ndim == 1 else y
    weights = pick(rng, rng.random(rows) + 0.1, rng.integers(4, size=rows))
    return X, y, {"sample_weight": weights} if "weights" in has else {}


def draw_options(rng, classify):
    several = {"a": "accuracy", "b": "neg_log_loss", "c": "f1_macro"}
    scorers = ["neg_log_loss", "neg_log_loss", "roc_auc_ovr", "roc_auc", several]
    if not classify:
        scorers = ["neg_mean_absolute_error", ["r2", "neg_mean_squared_error"]]
    return {
        "scoring": pick(rng, None, *scorers),
        "return_train_score": bool(rng.random() < 0.3),
        "cv": KFold(2, shuffle=True, random_state=int(rng.integers(100))),
    }


def draw_search(rng, estimator, grid, traits=TRAITS, **shape):
    """A search of `estimator` on drawn data, alone or at the end of a pipeline."""
    classify = is_classifier(estimator)
    X, y, fit_params = draw_data(rng, classify, traits, **shape)
    if rng.random() < 0.3:
        estimator = Pipeline([("scale", MaxAbsScaler()), ("model", estimator)])
        grids = grid if isinstance(grid, list) else [grid]
        grid, fit_params = [_of_model(each) for each in grids], _of_model(fit_params)
    return Search(estimator, grid, X, y, fit_params, draw_options(rng, classify))


def _of_model(params):
    return {f"model__{name}": value for name, value in params.items()}
