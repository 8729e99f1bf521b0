"""Five real data sets, each with a quick model, for searches that choose their own candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint
from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from benchmarks.datasets import Data
from benchmarks.workloads import scaled


@dataclass(frozen=True)
class Problem:
    name: str
    estimator: Any
    #: Whole numbers are spread evenly between their bounds, and floats on a log scale.
    bounds: dict[str, tuple[Any, Any]]

    def data(self) -> Data:
        X, y = getattr(datasets, f"load_{self.name}")(return_X_y=True)
        return X, y

    def folds(self, splits: int, repeats: int, seed: int) -> Any:
        kind = RepeatedStratifiedKFold if is_classifier(self.estimator) else RepeatedKFold
        return kind(n_splits=splits, n_repeats=repeats, random_state=seed)

    def grid(self) -> dict[str, list[Any]]:
        """Ten values of each parameter."""
        return {
            name: (
                np.linspace(low, high, 10, dtype=int)
                if isinstance(low, int)
                else np.geomspace(low, high, 10)
            ).tolist()
            for name, (low, high) in self.bounds.items()
        }

    def distributions(self) -> dict[str, Any]:
        return {
            name: randint(low, high + 1) if isinstance(low, int) else loguniform(low, high)
            for name, (low, high) in self.bounds.items()
        }

    def suggest(self, trial: Any) -> dict[str, Any]:
        """The same distributions, asked of an Optuna trial."""
        return {
            name: trial.suggest_int(name, low, high)
            if isinstance(low, int)
            else trial.suggest_float(name, low, high, log=True)
            for name, (low, high) in self.bounds.items()
        }


PROBLEMS = (
    Problem("iris", SVC(), {"C": (0.01, 1000.0), "gamma": (0.0001, 10.0)}),
    Problem("wine", scaled(SVC()), {"model__C": (0.01, 1000.0), "model__gamma": (0.0001, 10.0)}),
    Problem(
        "breast_cancer",
        Pipeline(
            [("scale", StandardScaler()), ("select", SelectKBest()), ("model", RidgeClassifier())]
        ),
        {"select__k": (3, 30), "model__alpha": (0.01, 1000.0)},
    ),
    Problem(
        "diabetes",
        DecisionTreeRegressor(random_state=0),
        {"max_depth": (1, 10), "min_samples_leaf": (1, 46)},
    ),
    Problem(
        "digits",
        Pipeline([("select", SelectKBest(chi2)), ("model", MultinomialNB())]),
        {"select__k": (6, 60), "model__alpha": (0.01, 1000.0)},
    ),
)
