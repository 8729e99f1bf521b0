"""Searches of the kinds that tutorials show, written after the rules and not sized to suit them."""

from functools import partial
from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks import datasets
from benchmarks.rows import GRIDRUN, SKLEARN, Section
from benchmarks.searches import prepare_search, search_row
from benchmarks.workloads import Workload, encoded


def random_forest(folder: Path | None) -> Workload:
    from sklearn.ensemble import RandomForestClassifier

    grid = {
        "n_estimators": [100, 200, 300, 400, 500],
        "max_features": ["sqrt", "log2"],
        "max_depth": [10, 30, 50, 70, 90, 110, None],
        "min_samples_split": [2, 5, 10],
        "min_samples_leaf": [1, 2, 4],
        "bootstrap": [True, False],
    }
    model = RandomForestClassifier(random_state=42)
    return Workload(model, grid, load_breast_cancer(return_X_y=True), cv=3)


def xgboost(folder: Path | None) -> Workload:
    from xgboost import XGBClassifier

    grid = {"max_depth": [3, 5, 7], "min_child_weight": [1, 3, 5], "subsample": [0.8, 1.0]}
    model = XGBClassifier(n_estimators=140, learning_rate=0.1, random_state=27, n_jobs=1)
    return Workload(model, grid, datasets.spambase(folder), cv=3)


def bag_of_words(folder: Path | None) -> Workload:
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.linear_model import SGDClassifier

    model = SGDClassifier(random_state=42)
    steps = [("counts", CountVectorizer()), ("tfidf", TfidfTransformer()), ("model", model)]
    grid = {
        "counts__ngram_range": [(1, 1), (1, 2)],
        "counts__stop_words": [None, "english"],
        "tfidf__use_idf": [True, False],
        "model__alpha": [1e-3, 1e-4, 1e-5],
    }
    return Workload(Pipeline(steps), grid, datasets.messages(folder))


def polynomial(folder: Path | None) -> Workload:
    from sklearn.linear_model import ElasticNet

    model = make_pipeline(PolynomialFeatures(), StandardScaler(), ElasticNet(max_iter=5000))
    grid = {
        "polynomialfeatures__degree": [1, 2, 3],
        "elasticnet__alpha": [0.01, 0.1, 1, 10],
        "elasticnet__l1_ratio": [0.1, 0.3, 0.5, 0.7, 0.9],
    }
    return Workload(model, grid, load_diabetes(return_X_y=True))


def choice_of_model(folder: Path | None) -> Workload:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    X, y = (part[:8000] for part in datasets.adult(folder))
    grid = [
        {"model": [LogisticRegression(solver="liblinear", random_state=0)], "model__C": [0.1, 1]},
        {"model": [DecisionTreeClassifier(random_state=0)], "model__max_depth": [4, 8, 12, None]},
        {"model": [AdaBoostClassifier(random_state=0)], "model__n_estimators": [25, 50, 100]},
    ]
    return Workload(encoded(LogisticRegression(), X), grid, (X, y))


_row = partial(search_row, contenders=(GRIDRUN, SKLEARN))
_sampled = partial(prepare_search, search="RandomizedSearchCV", n_iter=15, random_state=42)

TUTORIALS = Section(
    "tutorials",
    "Five searches of the kinds that tutorials show. The first is a random search.",
    [
        _row(random_forest, prepare=partial(_sampled, random_forest)),
        _row(
            xgboost, prepare=partial(prepare_search, xgboost, scoring="roc_auc"), needs_files=True
        ),
        _row(bag_of_words, needs_files=True),
        _row(polynomial),
        _row(choice_of_model, needs_files=True),
    ],
    means=("speed-up",),
)
