"""Metrics computed without their checks give scikit-learn's scores, warnings and errors."""

import random
import warnings

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import gridrun
from gridrun.sharing.metrics import QuickMetrics
from tests.oracle import assert_same


class Lookup(BaseEstimator):
    def __init__(self, answers=None):
        self.answers = answers

    def fit(self, X, y):
        self.classes_ = np.array([0, 1, 2])
        return self

    def predict(self, X):
        return self.answers[X[:, 0]]


class Classifier(ClassifierMixin, Lookup):
    pass


class Regressor(RegressorMixin, Lookup):
    pass


def draw_column(generator, rows, kind):
    classes, numbers = generator.integers(0, 3, rows), generator.normal(size=rows)
    return {
        "classes": classes,
        "many classes": np.arange(rows),
        "flags": classes > 0,
        "whole floats": classes.astype(float),
        "words": np.array(["a", "b", "c"])[classes],
        "objects": np.array(["a", "b", "c"], object)[classes],
        "boxed numbers": classes.astype(object),
        "numbers": numbers,
        "float32": numbers.astype(np.float32),
        "constant": np.ones(rows),
        "nan": np.where(classes, numbers, np.nan),
        "huge": numbers * 1e200,
    }[kind]


LABELS = [
    "classes",
    "many classes",
    "flags",
    "whole floats",
    "words",
    "objects",
    "boxed numbers",
    "nan",
]
NUMBERS = ["numbers", "numbers", "classes", "float32", "constant", "nan", "huge"]
ERRORS = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


def test_quick_metrics_are_exact(monkeypatch):
    taken, quick = [], QuickMetrics.scores

    def spy(*arguments):
        taken.append(quick(*arguments))
        return taken[-1]

    monkeypatch.setattr(QuickMetrics, "scores", spy)
    for seed in range(300):
        pick, generator = random.Random(seed).choice, np.random.default_rng(seed)
        model, kinds, names = pick(
            [(Classifier, LABELS, ["accuracy"]), (Regressor, NUMBERS, ERRORS)]
        )
        rows, kind = pick([2, 30, 70, 2000]), pick(kinds)
        y = pick([np.asarray, pd.Series, list])(draw_column(generator, rows, kind))
        answers = draw_column(generator, rows, pick([kind, kinds[0], pick(kinds)]))
        arguments = model(answers), np.arange(rows)[:, None], y
        settings = {"cv": model_selection.KFold(2), "scoring": pick([None, *names])}
        results = []
        for module, more in ((gridrun, {"cache": False}), (model_selection, {})):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                scores = module.cross_val_score(*arguments, **settings, **more)
            results.append((scores, [each.category.__name__ for each in caught]))
        assert_same(*results)
    assert sum(each is not None for each in taken) > 100
