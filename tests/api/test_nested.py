import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context, model_selection
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import SVC

import gridrun
from gridrun import GridSearchCV, NestedResult, cross_val_predict, cross_val_score, nested_cv
from tests.oracle import twin

X, y = load_iris(return_X_y=True)
GRID = {"C": [0.01, 1, 100], "gamma": [0.01, 1]}


@pytest.mark.parametrize("name", ["GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV"])
def test_equals_the_classic_spelling(name):
    more = {"GridSearchCV": {}, "RandomizedSearchCV": {"n_iter": 4, "random_state": 0}}
    settings = more.get(name, {"random_state": 0})
    params = {"sample_weight": np.linspace(0.5, 2, 150)}
    theirs = twin(name)(SVC(), GRID, cv=3, **settings)
    expected = model_selection.cross_validate(
        theirs, X, y, cv=4, params=params, return_estimator=True
    )
    ours = getattr(gridrun, name)(SVC(), GRID, cv=3, **settings)
    for search in (ours, theirs):
        result = nested_cv(search, X, y, cv=4, params=params, n_jobs=2)
        assert_array_equal(result.scores, expected["test_score"])
        assert result.best_params == [each.best_params_ for each in expected["estimator"]]
        assert list(result.table()["inner_score"]) == [e.best_score_ for e in expected["estimator"]]
    assert result.run.counts.computed == 0
    assert_array_equal(cross_val_score(ours, X, y, cv=4, params=params), expected["test_score"])


class Witness(BaseEstimator):
    """Appends to a file the rows of each fit, which are in column 0."""

    def __init__(self, path=None, level=0):
        self.path, self.level = path, level

    def fit(self, X, y):
        self.rows_ = X[:, 0]
        return self

    def score(self, X, y):
        with open(self.path, "a") as file:
            print(os.getpid(), self.rows_.tolist(), X[:, 0].tolist(), sep=";", file=file)
        return self.level


def witnessed(path):
    lines = (line.split(";") for line in path.read_text().splitlines())
    return [
        (pid, *({int(n) for n in side[1:-1].split(",")} for side in sides)) for pid, *sides in lines
    ]


ROWS = np.arange(60).reshape(-1, 1)


def test_groups_reach_both_levels_and_no_outer_test_row_an_inner_fit(tmp_path):
    groups, log = np.arange(60) % 6, tmp_path / "log"
    search = GridSearchCV(Witness(str(log)), {"level": [0, 1]}, cv=GroupKFold(2))
    nested_cv(search, ROWS, np.zeros(60), cv=GroupKFold(3), groups=groups)
    outer = [set(train) for train, _ in GroupKFold(3).split(ROWS, groups=groups)]
    fits = witnessed(log)
    assert len(fits) == 3 * 2 * 2 + 3
    for _, train, test in fits:
        assert not {row % 6 for row in train} & {row % 6 for row in test}
        assert train in outer or train | test in outer


def test_the_classic_spelling_reuses_inner_tasks_and_starts_no_inner_workers(tmp_path):
    log = tmp_path / "log"
    for levels in ([0, 1], [0, 1, 2]):
        search = GridSearchCV(Witness(str(log)), {"level": levels}, cv=KFold(2), n_jobs=2)
        cross_val_score(search, ROWS, np.zeros(60), cv=KFold(3), n_jobs=2)
        if len(levels) == 2:
            first = witnessed(log)
            assert len({pid for pid, *_ in first}) <= 2
    assert len(witnessed(log)) - len(first) == 3 * 2 + 3


def test_what_is_not_a_search_is_refused():
    with pytest.raises(TypeError, match="use cross_val_score"):
        nested_cv(SVC(), X, y)
    with pytest.raises(ValueError, match="choices are"):
        nested_cv(GridSearchCV(SVC(), GRID, scoring=["accuracy", "f1_macro"], refit=False), X, y)


@pytest.mark.parametrize(("scoring", "metric"), [(None, "score"), ("f1_macro", "outer_score")])
def test_the_run_shows_the_outer_estimate_and_not_the_luckiest_inner_score(scoring, metric):
    search = GridSearchCV(SVC(), GRID, cv=2, keep_predictions=True)
    result = nested_cv(search, X, y, cv=3, scoring=scoring)
    for run in (result.run, gridrun.load_run()):
        assert list(run.table()[f"mean_{metric}"]) == [result.scores.mean()]
        assert f"Mean {metric} {result.scores.mean():.4f}" in repr(run)
        assert_array_equal(run.predictions()["y_pred"], cross_val_predict(search, X, y, cv=3))
        assert len(run.tasks()) == run.counts.total == 3 * 6 * 2 + 3
    assert "candidate" not in repr(result)


def test_the_table_keeps_a_winning_none():
    result = NestedResult(np.ones(2), [{"depth": None}, {"depth": 3}], np.ones(2), None)
    assert list(result.table()["depth"]) == [None, 3]


def test_bad_arguments_are_explained():
    search = GridSearchCV(SVC(), {"C": [1]}, cv=2)
    with pytest.raises(ValueError, match="no outer folds"):
        nested_cv(search, X, y, cv=iter([]))
    with pytest.raises(ValueError, match="'n_jobs' parameter"):
        nested_cv(search, X, y, n_jobs="all")
    search.set_params(scoring=lambda model, X, y: {"a": 1, "b": 2}, refit=False)
    with pytest.raises(ValueError, match=r"one of \['a', 'b'\]"):
        nested_cv(search, X, y, cv=2)


@pytest.mark.parametrize("own_scorer", [False, True])
def test_routed_metadata_reaches_the_level_that_asks_for_it(own_scorer):
    params = {"groups": np.arange(150) % 5, "sample_weight": np.linspace(0.1, 9, 150)}
    with config_context(enable_metadata_routing=True):
        model = SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        outer = {"cv": GroupKFold(3), "params": params, "scoring": scorer if own_scorer else None}
        search = model_selection.GridSearchCV(model, {"C": [0.1, 1]}, cv=2)
        expected = model_selection.cross_val_score(search, X, y, **outer)
        assert_array_equal(nested_cv(search, X, y, **outer).scores, expected)
