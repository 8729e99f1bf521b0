"""Fits that would repeat one another are made once, and no others are left out."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import gridrun
from gridrun.sharing.steps import StepFit

IMPUTED = make_pipeline(SimpleImputer(), LogisticRegression(max_iter=1000))
STRATEGIES = {"simpleimputer__strategy": ["mean", "median"]}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("estimator", "grid", "missing", "expected"),
    [
        (IMPUTED, STRATEGIES, [], 1),
        (IMPUTED, STRATEGIES, [0], 1),  # a test row: one model, asked about different rows
        (IMPUTED, STRATEGIES, [1], 2),
        (LogisticRegression(), {"max_iter": [2, 3, 1000, 2000]}, [], 3),
        (SVC(kernel="sigmoid"), {"degree": [2, 3], "coef0": [0, 1]}, [], 2),
    ],
)
def test_only_distinct_fits_are_made(monkeypatch, estimator, grid, missing, expected):
    X, y = load_iris(return_X_y=True)
    X[missing, 2] = np.nan
    fits = []

    def fit(step, original=StepFit._call_fit):
        fits.append(hasattr(step.estimator, "predict"))
        return original(step)

    monkeypatch.setattr(StepFit, "_call_fit", fit)
    cv = [(np.arange(1, 150, 2), np.arange(0, 150, 2))]
    scoring = "neg_log_loss" if hasattr(estimator, "predict_proba") else None
    options = {"cv": cv, "scoring": scoring, "refit": False}
    ours = gridrun.GridSearchCV(estimator, grid, cache=False, **options).fit(X, y).cv_results_
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y).cv_results_
    assert sum(fits) == expected
    assert ours["split0_test_score"].tolist() == theirs["split0_test_score"].tolist()
