"""The rules for trees do less work, within bounded memory, and stand down when a probe fails."""

import warnings

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.model_selection import ShuffleSplit
from sklearn.tree import DecisionTreeClassifier

import gridrun
from gridrun.sharing.probe import probe
from gridrun.sharing.rules import binned, forest, growing, ladder, planting, tree

X, y = load_iris(return_X_y=True)
ONE_FOLD = ShuffleSplit(1, test_size=0.4, random_state=0)


def count_calls(monkeypatch, owner, name, estimator, grid):
    """In a search whose scores are scikit-learn's, once a first one has run the probes."""
    options = {"cv": ONE_FOLD, "refit": False, "scoring": "neg_mean_squared_error"}
    expected = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y).cv_results_
    search = gridrun.GridSearchCV(estimator, grid, cache=False, **options).fit(X, y)
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(None) or real(*a, **k))
    scores = search.fit(X, y).cv_results_["mean_test_score"]
    assert np.array_equal(scores, expected["mean_test_score"])
    return len(calls)


def test_one_tree_serves_equivalent_settings_and_prunings(monkeypatch):
    grid = {
        "ccp_alpha": [0, 0.02, 0.3],
        "criterion": ["entropy", "log_loss"],
        "max_depth": [20, None],
        "max_features": ["sqrt", "log2", 2],
        "min_samples_split": [2, 4],
    }
    model = DecisionTreeClassifier(min_samples_leaf=2, random_state=0)
    assert count_calls(monkeypatch, tree, "grow", model, grid) == 1


@pytest.mark.parametrize("spare_bytes", [0, growing.SPARE_BYTES])
def test_a_forest_regrows_only_trees_that_reached_the_limit(monkeypatch, spare_bytes):
    monkeypatch.setattr(growing, "SPARE_BYTES", spare_bytes)
    model, (train, _) = RandomForestClassifier(20, random_state=0), next(ONE_FOLD.split(X))
    reached = sum(each.get_depth() >= 5 for each in model.fit(X[train], y[train]))
    grid = {"n_estimators": [5, 20, 10], "max_depth": [5, None]}
    assert 0 < reached < 20
    assert count_calls(monkeypatch, forest, "grow", model, grid) == 20 + reached


def boosters():
    yield GradientBoostingRegressor(min_samples_leaf=9, random_state=0), "n_estimators"
    yield HistGradientBoostingRegressor(random_state=0), "max_iter"
    yield pytest.importorskip("xgboost").XGBRegressor(min_child_weight=9, n_jobs=1), "n_estimators"
    yield pytest.importorskip("lightgbm").LGBMRegressor(verbose=-1, n_jobs=1), "n_estimators"


def test_a_booster_serves_limits_that_it_did_not_reach(monkeypatch):
    for model, size in boosters():
        grid = {size: [2, 4], "max_depth": [12, 1, 30]}
        assert count_calls(monkeypatch, ladder, "_fit", model, grid) == 2, model


def test_a_booster_bins_its_rows_once(monkeypatch):
    for model, size in list(boosters())[1:]:
        bins = "max_bins" if size == "max_iter" else "max_bin"
        grid = {size: [2], "learning_rate": [0.1, 0.2, 0.3], bins: [8, 16]}
        assert count_calls(monkeypatch, binned._Bins, "__init__", model, grid) == 2, model


def test_a_rule_that_differs_on_its_probe_stands_down(monkeypatch):
    monkeypatch.setattr(planting, "_agrees", probe(planting._agrees.__wrapped__))
    monkeypatch.setattr(tree, "_draw", lambda step: growing.Drawn(1))
    model = DecisionTreeClassifier(max_features=1, random_state=0)
    assert count_calls(monkeypatch, tree, "grow", model, {"max_depth": [1, 2]}) == 0


def test_a_probe_runs_once_and_leaves_no_trace():
    draws = []

    @probe
    def fails():
        draws.append(np.random.random())
        warnings.warn("from the probe", stacklevel=1)
        raise RuntimeError

    np.random.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert not fails()
        assert not fails()
    assert not caught
    assert draws == [np.random.random()]
