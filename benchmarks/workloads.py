"""The eleven searches of the headline.

Each imports its own estimators, so that a process loads what a user's script would and no more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import datasets


@dataclass(frozen=True)
class Workload:
    estimator: Any
    grid: Any
    data: datasets.Data
    cv: Any = 5


Builder = Callable[[Path | None], Workload]


def scaled(model: Any) -> Pipeline:
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def encoded(model: Any, X: Any) -> Pipeline:
    """Impute and scale the numbers, impute and one-hot encode the rest, then the model."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer

    numeric = list(X.select_dtypes("number"))
    numbers = Pipeline([("impute", SimpleImputer()), ("scale", StandardScaler())])
    categories = Pipeline(
        [
            ("impute", SimpleImputer(strategy="most_frequent")),
            ("encode", OneHotEncoder(handle_unknown="ignore")),
        ]
    )
    others = [name for name in X if name not in numeric]
    prepare = ColumnTransformer([("numbers", numbers, numeric), ("categories", categories, others)])
    return Pipeline([("prepare", prepare), ("model", model)])


def tiny(folder: Path | None) -> Workload:
    from sklearn.tree import DecisionTreeClassifier

    grid = {
        "criterion": ["gini", "entropy"],
        "max_depth": [2, 3, 4, 5, 6, 8, 10, None],
        "min_samples_split": [2, 5, 10, 20],
        "min_samples_leaf": [1, 2, 4],
        "max_features": ["sqrt", None],
    }
    return Workload(DecisionTreeClassifier(random_state=0), grid, load_iris(return_X_y=True), 10)


def svc(folder: Path | None) -> Workload:
    from sklearn.svm import SVC

    grid = {
        "model__C": [0.01, 0.1, 1, 10, 100, 1000],
        "model__gamma": [0.0001, 0.001, 0.01, 0.1, 1],
    }
    return Workload(scaled(SVC()), grid, load_digits(return_X_y=True))


def text(folder: Path | None) -> Workload:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    steps = [("tfidf", TfidfVectorizer()), ("model", LogisticRegression(max_iter=1000))]
    grid = {
        "tfidf__ngram_range": [(1, 1), (1, 2)],
        "tfidf__min_df": [1, 2, 5],
        "tfidf__max_features": [5000, None],
        "model__C": [1, 10, 100],
    }
    return Workload(Pipeline(steps), grid, datasets.messages(folder))


def columns(folder: Path | None) -> Workload:
    from sklearn.linear_model import LogisticRegression

    X, y = datasets.adult(folder)
    grid = {
        "prepare__numbers__impute__strategy": ["mean", "median"],
        "model__C": [0.001, 0.01, 0.1, 1, 10, 100],
    }
    return Workload(encoded(LogisticRegression(max_iter=1000), X), grid, (X, y))


def reduce(folder: Path | None) -> Workload:
    from sklearn.decomposition import PCA
    from sklearn.feature_selection import SelectKBest
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=1000)
    steps = [("scale", StandardScaler()), ("reduce", "passthrough"), ("model", model)]
    sizes, strengths = [5, 10, 15, 20, 25, 30, 40, 50, 60], [0.001, 0.01, 0.1, 1, 10, 100, 1000]
    grid = [
        {"reduce": [PCA(random_state=0)], "reduce__n_components": sizes, "model__C": strengths},
        {"reduce": [SelectKBest()], "reduce__k": sizes, "model__C": strengths},
    ]
    return Workload(Pipeline(steps), grid, load_digits(return_X_y=True))


def forest(folder: Path | None) -> Workload:
    from sklearn.ensemble import RandomForestRegressor

    grid = {
        "n_estimators": [50, 100, 200],
        "max_depth": [5, 10, 20, None],
        "max_features": ["sqrt", 1.0],
    }
    return Workload(RandomForestRegressor(random_state=0), grid, load_diabetes(return_X_y=True))


def boosting(folder: Path | None) -> Workload:
    from sklearn.ensemble import GradientBoostingClassifier

    grid = {"n_estimators": [50, 100, 200], "learning_rate": [0.05, 0.1], "max_depth": [2, 3]}
    model = GradientBoostingClassifier(random_state=0)
    return Workload(model, grid, load_breast_cancer(return_X_y=True))


def histogram(folder: Path | None) -> Workload:
    from sklearn.ensemble import HistGradientBoostingRegressor

    grid = {"max_iter": [50, 100, 200], "learning_rate": [0.05, 0.1], "max_leaf_nodes": [15, 31]}
    return Workload(HistGradientBoostingRegressor(random_state=0), grid, datasets.housing(folder))


def lightgbm(folder: Path | None) -> Workload:
    from lightgbm import LGBMClassifier

    grid = {
        "n_estimators": [50, 100, 200],
        "num_leaves": [15, 31],
        "learning_rate": [0.01, 0.05, 0.1],
    }
    # One thread a fit: by default LightGBM starts one per core in every worker, and they fight.
    model = LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)
    return Workload(model, grid, datasets.spambase(folder))


def neighbors(folder: Path | None) -> Workload:
    from sklearn.neighbors import KNeighborsClassifier

    grid = {
        "model__n_neighbors": list(range(1, 30, 2)),
        "model__weights": ["uniform", "distance"],
        "model__p": [1, 2],
    }
    return Workload(scaled(KNeighborsClassifier()), grid, datasets.white_wine(folder))


def control(folder: Path | None) -> Workload:
    from sklearn.neural_network import MLPRegressor

    grid = {"hidden_layer_sizes": [(50,), (100,)], "alpha": [0.0001, 0.01]}
    return Workload(MLPRegressor(random_state=0), grid, datasets.parkinsons(folder), cv=3)


WORKLOADS: tuple[Builder, ...] = (
    tiny, svc, text, columns, reduce, forest, boosting, histogram, lightgbm, neighbors, control,
)  # fmt: skip
PIPELINES = (svc, text, columns, reduce, neighbors)
FROM_FILES = (text, columns, histogram, lightgbm, neighbors, control)
