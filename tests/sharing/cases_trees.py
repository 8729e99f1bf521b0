"""Rows of the exactness test: prefixes, trees and ensembles."""

from functools import partial

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import BaseEstimator, TransformerMixin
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

ONE_TARGET = tuple(trait for trait in TRAITS if trait != "targets")
FINITE = tuple(trait for trait in ONE_TARGET if trait != "nan")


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


def ladder(cls, rng):
    grid = {"n_estimators": some(rng, 3, 1, 2, 3, 5, 0)}
    return draw_search(rng, cls(random_state=0), grid, FINITE)


CASES = [
    Case("prefix", "writers", prefix, 8),
    Case("prefix", "callable-scorer", partial(prefix, scorer=reads_the_pipeline)),
    Case("prefix", "samplers", resampled),
    *(
        Case("ladder", name, partial(ladder, getattr(ensemble, name)), 2)
        for name in (
            "BaggingClassifier",
            "BaggingRegressor",
            "AdaBoostClassifier",
            "AdaBoostRegressor",
        )
    ),
]
