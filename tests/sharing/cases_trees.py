"""Rows of the exactness test: prefixes, trees and ensembles."""

from functools import partial

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tests.sharing.drawing import (
    TRAITS,
    Case,
    Search,
    draw_data,
    draw_options,
    draw_search,
    pick,
    some,
)


def without(*traits):
    return tuple(trait for trait in TRAITS if trait not in traits)


FINITE = without("targets", "nan")


class Doubler(TransformerMixin, BaseEstimator):
    """Writes into its input."""

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        X *= 2
        return X


def reads_the_pipeline(pipeline, X, y):
    return pipeline.score(X, y) + np.sum(pipeline[-1].coef_) + np.sum(pipeline[:-1].transform(X))


def prefix(rng, scorer=None):
    X, y, _ = draw_data(rng, False, ("ties", "nan", "float32", "frame", "fortran", "targets"))
    writers = StandardScaler(copy=False), Doubler(), StandardScaler()
    steps = [
        ("impute", SimpleImputer(copy=pick(rng, True, False))),
        ("write", pick(rng, *writers)),
        ("reduce", PCA(copy=pick(rng, True, False), random_state=0)),
        ("model", Ridge(copy_X=pick(rng, True, False), solver="svd")),
    ]
    grid = {"reduce__n_components": some(rng, 2, 2, 3, 99), "model__alpha": [0.1, 10, -1]}
    options = draw_options(rng, False) | ({"scoring": scorer} if scorer else {})
    return Search(Pipeline(steps), grid, X, y, {}, options)


def resampled(rng):
    pipeline = pytest.importorskip("imblearn.pipeline")
    over = pytest.importorskip("imblearn.over_sampling")
    X, y, _ = draw_data(rng, True, ("ties", "float32", "frame", "strings", "rare_class"))
    sampler = pick(rng, over.SMOTE(k_neighbors=2), over.RandomOverSampler())
    steps = [
        ("scale", StandardScaler()),
        ("sample", sampler.set_params(random_state=0)),
        ("model", LogisticRegression()),
    ]
    return Search(
        pipeline.Pipeline(steps), {"model__C": [0.1, 1]}, X, y, {}, draw_options(rng, True)
    )


def tree_settings(model):
    """Values for each parameter of a tree or forest. The last of some is invalid."""
    values = {
        "criterion": ["squared_error", "absolute_error", "poisson", "friedman_mse"],
        "min_samples_split": [2, 3, 4, 6, 11, 0.2, 1],
        "min_samples_leaf": [1, 2, 3, 0.1, 0],
        "max_features": ["sqrt", "log2", None, 1, 1.0, 0.5, 99, "all"],
        "max_leaf_nodes": [None, 3, 6, 40],
        "min_weight_fraction_leaf": [0.0, 0.1],
        "min_impurity_decrease": [0.0, 0.02],
        "ccp_alpha": [0.0, 0.01, 0.05, 0.3, -1],
    }
    if is_classifier(model):
        values["criterion"] = ["gini", "entropy", "log_loss"]
        values["class_weight"] = [None, "balanced", "balanced_subsample", {0: 3}]
    if hasattr(model, "bootstrap"):
        return values | {"bootstrap": [True, False], "max_samples": [None, 0.2, 0.8, 15]}
    return values | {"splitter": ["best", "random"]}


def draw_grid(rng, values, axes, fixed):
    """Some parameters that vary, and some that are set."""
    names = some(rng, axes + fixed, *values)
    return {name: some(rng, 2 if at < axes else 1, *values[name]) for at, name in enumerate(names)}


def single_tree(cls, rng):
    model = cls(random_state=pick(rng, 0, 7, np.random.RandomState(3)))
    grid = draw_grid(rng, tree_settings(model), 1, 2)
    grid["max_depth"] = some(rng, 3, 1, 2, 3, 4, 5, 6, 8, None, 0)
    grid["min_samples_split"] = some(rng, 2, 2, 3, 4, 5, 7, 11)
    return draw_search(rng, model, grid)


def forest(cls, rng):
    model = cls(random_state=pick(rng, 0, 7, np.random.RandomState(3)))
    grid = draw_grid(rng, tree_settings(model), 1, 1)
    grid["max_depth"] = some(rng, 2, 2, 4, 5, 6, 7, None)
    return draw_search(rng, model, grid | {"n_estimators": some(rng, 2, 1, 3, 4, 6)})


def threaded_forest(rng):
    """Two trees have the same sum in either order, which scikit-learn's threads do not keep."""
    model = ensemble.RandomForestRegressor(n_jobs=2, random_state=0)
    return draw_search(rng, model, {"n_estimators": [1, 2], "max_depth": [6, None]}, FINITE)


def ladder(cls, rng, **settings):
    grid = {"n_estimators": some(rng, 3, 1, 2, 3, 5, 0)}
    return draw_search(rng, cls(random_state=0, **settings), grid, FINITE)


def gradient(cls, rng):
    values = {
        "subsample": [0.6, 1.0],
        "max_features": ["sqrt", None],
        "n_iter_no_change": [1, None],
        "ccp_alpha": [0.0, 0.01],
        "max_leaf_nodes": [4, None],
        "learning_rate": [0.1, 1, -1],
    }
    grid = draw_grid(rng, values, 0, 2) | {"n_estimators": some(rng, 2, 1, 2, 4, 6)}
    grid["max_depth"] = some(rng, 3, 2, 3, 4, 5, 7, None, 0)
    return draw_search(rng, cls(min_samples_leaf=4, random_state=0), grid, FINITE)


def histogram(cls, rng):
    values = {
        "early_stopping": [True, False],
        "max_features": [0.5, 1.0],
        "max_bins": [8, 255],
        "min_samples_leaf": [2, 5],
        "l2_regularization": [0, 2],
    }
    grid = draw_grid(rng, values, 1, 2) | {"max_iter": some(rng, 2, 3, 4, 5, 6)}
    grid["max_depth"] = some(rng, 2, 2, 3, 4, 6, None, 0)
    grid["max_leaf_nodes"] = some(rng, 2, 3, 5, 6, 7, 31, None)
    model = cls(min_samples_leaf=4, n_iter_no_change=1, validation_fraction=0.2, random_state=0)
    return draw_search(rng, model, grid, without("targets", "sparse"))


def lightgbm(name, rng):
    cls = getattr(pytest.importorskip("lightgbm"), name)
    values = {
        "subsample_freq": [0, 1],
        "colsample_bytree": [0.6, 1.0],
        "boosting_type": ["gbdt", "goss", "dart"],
        "extra_trees": [True, False],
        "bagging_freq": [1],
        "min_child_samples": [2, 9],
        "min_child_weight": [0.001, 2],
        "min_split_gain": [0, 0.5],
        "reg_lambda": [0, 3, -1],
        "reg_alpha": [0, 1],
        "class_weight": [None, "balanced"],
        "max_bin": [4, 255],
    }
    grid = draw_grid(rng, values, 1, pick(rng, 0, 1, 2)) | {"n_estimators": some(rng, 2, 1, 3, 6)}
    axes = {
        "max_depth": [2, 3, 4, 6, -1, 0],
        "num_leaves": [3, 5, 6, 7, 31, 1],
        "subsample": [0.6, 0.8, 1.0, 1.5],
    }
    grid |= draw_grid(rng, axes, 2, 1)
    model = cls(min_child_samples=4, min_data_in_bin=1, n_jobs=1, verbose=-1, random_state=0)
    return draw_search(rng, model, grid, without("targets"))


def xgboost(name, rng):
    cls = getattr(pytest.importorskip("xgboost"), name)
    values = {
        "subsample": [0.7, 1.0],
        "colsample_bylevel": [0.6, 1.0],
        "colsample_bynode": [0.6, 1.0],
        "gamma": [0, 1],
        "tree_method": ["hist", "exact", "approx"],
        "grow_policy": ["depthwise", "lossguide"],
        "max_leaves": [3, 0],
        "max_bin": [4, 256],
        "reg_lambda": [0, 3, -1],
    }
    grid = draw_grid(rng, values, 1, 2) | {"n_estimators": some(rng, 2, 1, 3, 6)}
    grid["max_depth"] = some(rng, 3, 1, 2, 3, 4, 5, 8, None, 0, -1)
    model = cls(min_child_weight=pick(rng, 1, 3), n_jobs=1, random_state=0)
    return draw_search(rng, model, grid, without("strings"))


def both_kinds(rule, draw, stems, seeds, module=None):
    """A row for the classifier and for the regressor of each stem."""
    names = [stem + kind for stem in stems.split() for kind in ("Classifier", "Regressor")]
    classes = [getattr(module, name) if module else name for name in names]
    return [Case(rule, n, partial(draw, c), seeds) for n, c in zip(names, classes, strict=True)]


CASES = [
    Case("prefix", "writers", prefix, 6),
    Case("prefix", "callable-scorer", partial(prefix, scorer=reads_the_pipeline), 3),
    Case("prefix", "samplers", resampled, 3),
    *both_kinds("tree", single_tree, "DecisionTree ExtraTree", 6, tree),
    *both_kinds("forest", forest, "RandomForest ExtraTrees", 4, ensemble),
    Case("forest", "threads", threaded_forest, 1),
    *both_kinds("ladder", ladder, "Bagging AdaBoost", 2, ensemble),
    # Constraints are beyond the forest rule.
    *both_kinds(
        "ladder",
        partial(ladder, monotonic_cst=[1, 0, 0, 0, 0]),
        "RandomForest ExtraTrees",
        3,
        ensemble,
    ),
    *both_kinds("ladder", gradient, "GradientBoosting", 3, ensemble),
    *both_kinds("binned", histogram, "HistGradientBoosting", 3, ensemble),
    *both_kinds("binned", lightgbm, "LGBM", 4),
    *both_kinds("binned", xgboost, "XGB", 3),
]
