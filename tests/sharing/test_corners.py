"""Uncommon steps, scorers and data, on which a shortcut could part from scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, model_selection
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest, RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import gridrun
from tests.sharing.drawing import Search
from tests.sharing.test_exact import outcome

X, y = make_classification(120, 8, n_informative=4, flip_y=0.1, random_state=0)
HOLES = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
SEQUENCES = [[1] * (1 + row % 3) for row in range(20)]
TWO_METHODS = ["accuracy", "neg_log_loss"]


class Unmarked(RegressorMixin, BaseEstimator):
    """No attribute says that it is fitted, so a pipeline refuses to use it."""

    def __init__(self, level=0):
        self.level = level

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0] * self.level


class Tagger(Unmarked):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return [[self.level] * len(row) for row in X]

    def score(self, X, y):
        return self.level


class Noise(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.generator_ = np.random.default_rng(0)
        return self

    def transform(self, X):
        return X + self.generator_.normal(size=X.shape)


def double(X):
    X *= 2
    return X


def doubled_error(y, predicted):
    return np.abs(y - double(predicted)).mean()


def tag_accuracy(y, predicted):
    return np.mean(np.concatenate(y) == np.concatenate(predicted))


def with_text(X):
    return pd.DataFrame(X).assign(text=pd.Series(["word"] * len(X), dtype=object))


def take_text(X):
    lengths = X["text"].str.len().to_numpy(float)
    X.loc[:, "text"] = "taken away"
    return X.drop(columns="text").to_numpy() * lengths[:, None]


def total_error(model, X, y):
    return np.abs(model.predict(X) - y).sum()


def search(estimator, grid, X=X, y=y, **options):
    return Search(estimator, grid, X, y, options={"cv": 2, **options})


def after(*steps):
    *earlier, last = steps
    return Pipeline([*((f"step{place}", step) for place, step in enumerate(earlier)), ("m", last)])


POSTERIOR = IterativeImputer(sample_posterior=True, max_iter=1, random_state=0)
SEARCHES = {
    "last step that looks unfitted": search(
        after(StandardScaler(), Unmarked()), {"m__level": [0, 1]}
    ),
    "last step with no score": search(
        after(StandardScaler(), Ridge()), {"m": [Ridge(), StandardScaler()]}
    ),
    "score that wants absent targets": search(
        after(StandardScaler(), Tagger()), {"m__level": [0, 1]}, y=None
    ),
    "ragged targets": search(
        Tagger(), {"level": [0, 1]}, SEQUENCES, SEQUENCES, scoring=make_scorer(tag_accuracy)
    ),
    "metric that writes into predictions": search(
        HistGradientBoostingRegressor(random_state=0),
        {"max_iter": [4, 5, 6], "max_depth": [10, 20]},
        scoring=make_scorer(doubled_error),
    ),
    "unusual response method": search(
        IsolationForest(n_estimators=3, random_state=0),
        {"max_features": [1, 2]},
        scoring=make_scorer(roc_auc_score, response_method=["score_samples"]),
    ),
    "write into read-only rows": search(
        after(FunctionTransformer(np.asarray), FunctionTransformer(double), Ridge()),
        {"m__alpha": [1, 2]},
        pd.DataFrame(X),
    ),
    "write into a column of objects": search(
        after(FunctionTransformer(with_text), FunctionTransformer(take_text), Ridge()),
        {"step1__check_inverse": [True, False]},
    ),
    "write into an earlier step's attribute": search(
        after(LocallyLinearEmbedding(random_state=0), StandardScaler(copy=False), Ridge()),
        {"m__alpha": [1, 2]},
    ),
    "callable scorer on the fitted rows": search(
        after("passthrough", KNeighborsRegressor(metric="cosine", weights="distance")),
        {"m__n_neighbors": [2, 3]},
        scoring=total_error,
        return_train_score=True,
    ),
    "nested pipeline that cannot transform": search(
        after("passthrough", Ridge()),
        {"step0": [make_pipeline(StandardScaler()), make_pipeline(Ridge(random_state=0))]},
    ),
    "transform that draws": search(
        after(Noise(), LogisticRegression()), {"m__C": [1, 2]}, scoring=TWO_METHODS
    ),
    "imputer that draws": search(
        after(make_column_transformer((POSTERIOR, [0, 1, 2])), LogisticRegression()),
        {"step0__remainder": ["drop", StandardScaler()]},
        np.c_[HOLES[:, :3], X],
        scoring=TWO_METHODS,
    ),
}


def assert_alike(search):
    expected = outcome(model_selection.GridSearchCV, search)
    assert outcome(gridrun.GridSearchCV, search, n_jobs=1, cache=False) == expected


@pytest.mark.parametrize("name", SEARCHES)
def test_scores_and_warnings_are_scikit_learns(name):
    assert_alike(SEARCHES[name])


def test_lightgbm_rounds_that_find_no_split():
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(subsample=0.65, subsample_freq=1, verbose=-1, n_jobs=1)
    grid = {"n_estimators": [5, 10, 40], "learning_rate": [0.1, 0.2]}
    assert_alike(search(model, grid, scoring="neg_log_loss"))


def test_a_pipelines_own_score_routes_weights_that_it_was_not_given():
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_score_request(sample_weight=False)
        assert_alike(search(after(StandardScaler(), model), {"m__alpha": [1, 2]}))


def test_a_forest_of_regressors_has_no_probabilities():
    forest = RandomForestRegressor(2, random_state=0)
    with pytest.raises(AttributeError, match="has no attribute 'predict_proba'"):
        gridrun.cross_val_predict(forest, X, y, method="predict_proba", cache=False)
