"""Data and estimators as people bring them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import Tags, TargetTags
from xgboost import XGBClassifier

from tests.oracle import check_search

X, y = make_classification(120, 5, weights=[0.7], random_state=0)
WORDS = np.array(["tea", "milk", "bread", "jam", "salt", "rice", "soup", "cake"])
TEXTS = [" ".join(WORDS[(abs(row) * 3).astype(int) % 8]) for row in X]
FRAME = pd.DataFrame(
    {
        "number": pd.array([None, *(X[1:, 0] * 10).astype(int)], "Int64"),
        "kind": pd.Categorical(WORDS[(X[:, 1] > 0) + 2 * y]),
        "text": pd.array(TEXTS, "string"),
        "day": pd.date_range("2020-01-01", periods=120),
    }
).set_axis(pd.MultiIndex.from_arrays([y, np.arange(120)[::-1]]))
LOGISTIC = {"logisticregression__C": [0.1, 1]}


def weekday(frame):
    return frame["day"].dt.day_of_week.to_frame()


def first_two(frame):
    return frame[["x0", "x1"]]


class Duck:
    """Follows the API and inherits nothing."""

    def __init__(self, shift=0):
        self.shift = shift

    def get_params(self, deep=True):
        return {"shift": self.shift}

    def set_params(self, **params):
        vars(self).update(params)
        return self

    def __sklearn_tags__(self):
        return Tags(None, TargetTags(required=True))

    def fit(self, X, y):
        self.mean = np.mean(y) + self.shift
        return self

    def score(self, X, y):
        return -abs(np.mean(y) - self.mean)


class NeedsPolars(BaseEstimator):
    def __init__(self, column="column_0"):
        self.column = column

    def fit(self, X, y):
        return self

    def score(self, X, y):
        assert isinstance(X, pl.DataFrame)
        assert isinstance(y, pl.Series)
        return X[self.column].mean()


columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["number"]),
    (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
    (TfidfVectorizer(), "text"),
    (FunctionTransformer(weekday), ["day"]),
)
CASES = {
    "mixed frame": (
        make_pipeline(columns, LogisticRegression()),
        LOGISTIC | {"columntransformer__pipeline__simpleimputer__strategy": ["mean", "median"]},
        FRAME,
        pd.Series(y, dtype="category"),
    ),
    "texts": (
        make_pipeline(TfidfVectorizer(), MultinomialNB()),
        {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "multinomialnb__alpha": [0.1, 1]},
        TEXTS,
        list(WORDS[y]),
    ),
    "coo": (LogisticRegression(), {"C": [0.1, 1]}, sparse.coo_array(X), y),
    "multilabel": (
        OneVsRestClassifier(LogisticRegression()),
        {"estimator__C": [0.1, 1]},
        *make_multilabel_classification(random_state=0),
    ),
    "multi-output": (
        Ridge(),
        {"alpha": [0.1, 9]},
        *make_regression(60, 5, n_targets=2, random_state=0),
    ),
    "no target": (
        make_pipeline(PCA(2), KMeans(random_state=0)),
        {"kmeans__n_clusters": [2, 3]},
        X,
        None,
    ),
    "precomputed": (SVC(kernel="precomputed"), {"C": [0.1, 1]}, X @ X.T, y),
    "xgboost": (XGBClassifier(n_jobs=1), {"n_estimators": [2, 4]}, X, y),
    "lightgbm categories": (
        LGBMClassifier(verbose=-1, min_child_samples=2, n_jobs=1),
        {"n_estimators": [2, 4]},
        FRAME[["number", "kind"]],
        y,
    ),
    "sampler": (
        make_sampling_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression()),
        LOGISTIC,
        X,
        y,
    ),
    "duck": (Duck(), {"shift": [0, 1]}, X, y),
}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_as_scikit_learn_cold_and_warm(name, n_jobs):
    settings = {"n_jobs": n_jobs, "cv": 3, "error_score": "raise"}
    assert check_search(*CASES[name], **settings).run_.counts.cached == 0
    assert check_search(*CASES[name], **settings).run_.counts.computed == 0


def test_polars_arrives_intact():
    grid = {"column": ["column_0", "column_1"]}
    check_search(NeedsPolars(), grid, pl.DataFrame(X), pl.Series(y), n_jobs=2, error_score="raise")


def test_an_equal_frame_built_otherwise_is_all_cached():
    by_column = pd.DataFrame()
    for number in range(5):
        by_column[f"x{number}"] = X[:, number]
    whole = pd.DataFrame(X, columns=by_column.columns)
    check_search(SVC(), {"C": [1, 10]}, whole, y)
    assert check_search(SVC(), {"C": [1, 10]}, by_column, y).run_.counts.computed == 0


def test_scikit_learns_config_reaches_workers_and_the_key():
    pipeline = make_pipeline(StandardScaler(), FunctionTransformer(first_two), LogisticRegression())
    with config_context(transform_output="pandas"):
        check_search(pipeline, LOGISTIC, X, y, n_jobs=2, error_score="raise")
    with pytest.raises(IndexError):
        check_search(pipeline, LOGISTIC, X, y, n_jobs=2, error_score="raise")
    pipeline[0].set_output(transform="pandas")
    check_search(pipeline, LOGISTIC, X, y, n_jobs=2, error_score="raise")
