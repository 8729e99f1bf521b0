"""Racing, Bayesian search, time budgets and the one-standard-error rule."""

import sys
import time

import numpy as np
import optuna
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedKFold
from sklearn.svm import SVC

import gridrun
from gridrun import BayesSearchCV, GridSearchCV, RaceSearchCV, one_standard_error

X, y = load_diabetes(return_X_y=True)
ALPHAS = {"alpha": np.logspace(-3, 3, 20)}


def test_a_race_scores_like_the_full_search_with_fewer_of_its_tasks():
    race = RaceSearchCV(Ridge(), ALPHAS).fit(X, y)
    cv = RepeatedKFold(n_splits=10, n_repeats=3, random_state=0)
    full = GridSearchCV(Ridge(), ALPHAS, cv=cv).fit(X, y)
    seen, ranks = race.cv_results_["n_splits"], race.cv_results_["rank_test_score"]
    assert seen.sum() == race.run_.counts.total == full.run_.counts.cached < 0.7 * 600
    assert seen[race.best_index_] == 30
    assert race.best_score_ == full.cv_results_["mean_test_score"][race.best_index_]
    assert race.best_score_ > full.best_score_ - 0.002
    assert (np.diff(seen[np.argsort(ranks)]) <= 0).all()
    for split in range(30):
        ours, theirs = (each.cv_results_[f"split{split}_test_score"] for each in (race, full))
        assert_array_equal(ours, np.where(seen > split, theirs, np.nan))
    assert race.run_.table().index[0] == race.best_index_


def test_ties_do_not_keep_a_race_alive():
    race = RaceSearchCV(Ridge(), {"tol": np.linspace(0.01, 0.1, 10)}).fit(X, y)
    assert sorted(race.cv_results_["n_splits"]) == [10] * 9 + [30]


def test_the_leaders_of_a_large_field_stay_for_two_passes():
    grid = {"tol": np.linspace(0.01, 0.1, 60)}
    race = RaceSearchCV(Ridge(), grid, cv=RepeatedKFold(n_splits=3, n_repeats=3, random_state=0))
    assert sorted(race.fit(X, y).cv_results_["n_splits"]) == [3] * 58 + [6, 9]


@pytest.mark.filterwarnings("ignore")
def test_a_race_drops_failures_samples_and_follows_the_refit_metric():
    scoring = ["r2", "neg_max_error"]
    race = RaceSearchCV(Ridge(), {"alpha": [-1, 0.1, 99]}, n_iter=3, scoring=scoring, refit="r2")
    results = race.fit(X, y).cv_results_
    failed = list(results["param_alpha"]).index(-1)
    assert (results["n_splits"][failed], results["rank_test_r2"][failed]) == (2, 3)
    assert race.best_params_ == {"alpha": 0.1}
    with pytest.raises(ValueError, match=r"choices are \['r2', 'neg_max_error'\]"):
        race.set_params(refit=False).fit(X, y)


SPACE = {
    "C": stats.loguniform(1e-3, 1e3),
    "gamma": optuna.distributions.FloatDistribution(1e-4, 1, log=True),
    "degree": stats.randint(2, 5),
    "kernel": ["rbf", "sigmoid"],
    "tol": [0.1, 0.001, 0.01, 0.0001],
}


def test_bayes_proposes_the_same_whatever_the_workers_and_goes_on():
    def search(n_iter, **more):
        bayes = BayesSearchCV(SVC(), SPACE, n_iter=n_iter, cv=3, random_state=0, **more)
        return bayes.fit(*load_iris(return_X_y=True))

    first, longer = search(14), search(18, n_jobs=2, timeout=60)
    assert longer.cv_results_["params"][:14] == first.cv_results_["params"]
    assert longer.run_.counts.computed == 4 * 3
    assert search(18, cache=False).cv_results_["params"] == longer.cv_results_["params"]
    best = SVC(**longer.best_params_)
    expected = model_selection.cross_val_score(best, *load_iris(return_X_y=True), cv=3).mean()
    assert longer.best_score_ == expected > 0.95


class Slow(BaseEstimator):
    def __init__(self, level=0, seconds=0.0):
        self.level, self.seconds = level, seconds

    def fit(self, X, y):
        time.sleep(self.seconds)
        return self

    def score(self, X, y):
        return -abs(self.level - 3)


def test_bayes_homes_in():
    space = {"level": stats.uniform(-50, 100)}
    scores = BayesSearchCV(Slow(), space, n_iter=40, cv=2, random_state=1).fit(X, y).cv_results_
    assert np.median(scores["mean_test_score"][20:]) > np.median(scores["mean_test_score"][:10]) / 2


def test_bayes_explains_bad_input(monkeypatch):
    with pytest.raises(TypeError, match="'alpha' must be a non-empty list"):
        BayesSearchCV(Ridge(), {"alpha": 1}).fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'nope'"):
        BayesSearchCV(Ridge(), [{"alpha": [1]}, {"nope": [1]}]).fit(X, y)
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match=r"gridrun\[bayes\]"):
        BayesSearchCV(Ridge(), ALPHAS).fit(X, y)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("GridSearchCV", {}),
        ("GridSearchCV", {"n_jobs": 2}),
        ("RandomizedSearchCV", {"n_iter": 60}),
        ("HalvingGridSearchCV", {"random_state": 0}),
        ("RaceSearchCV", {}),
        ("BayesSearchCV", {"n_iter": 60, "random_state": 0}),
    ],
)
def test_a_time_budget_picks_among_whole_candidates_and_goes_on(name, more):
    grid = {"level": list(range(60))}
    search = getattr(gridrun, name)(Slow(seconds=0.1), grid, cv=2, **more)
    if "n_jobs" in more:  # or starting the workers would take the budget
        GridSearchCV(Slow(), grid, cv=2, cache=False, **more).fit(X, y)
    finished, budget = [], 1
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"\d+ candidates are left"):
            search.set_params(time_budget=budget).fit(X, y)
        counts, means = search.run_.counts, search.cv_results_["mean_test_score"]
        assert search.best_score_ == np.nanmax(means)
        assert counts.cached + counts.computed <= 2 * np.isfinite(means).sum() + 2
        finished.append(counts)
        budget = 0.5
    assert finished[1].cached >= finished[0].computed


def test_a_budget_in_which_nothing_finishes_says_so():
    with pytest.raises(TimeoutError, match="No candidate finished"):
        GridSearchCV(Slow(seconds=0.2), {"level": [0, 1]}, time_budget=0.1).fit(X, y)


@pytest.mark.parametrize("search", [GridSearchCV, RaceSearchCV])
def test_one_standard_error_takes_the_simplest_near_the_best(search):
    rule = one_standard_error("-alpha", metric="r2")
    fitted = search(Ridge(), ALPHAS, cv=5, scoring=["neg_max_error", "r2"], refit=rule).fit(X, y)
    scores = np.column_stack([fitted.cv_results_[f"split{n}_test_r2"] for n in range(5)])
    means = scores.mean(axis=1)
    best = np.nanargmax(means)
    assert fitted.best_index_ == np.flatnonzero(means >= means[best] - stats.sem(scores[best]))[-1]
    assert fitted.best_index_ > best


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (one_standard_error("depth"), r"searched parameters are \['level'\]"),
        (one_standard_error("level", metric="f1"), r"one of \['score'\]"),
    ],
)
def test_one_standard_error_is_checked_before_any_fit(rule, words):
    with pytest.raises(ValueError, match=words):
        GridSearchCV(Slow(seconds="fails"), {"level": [1]}, refit=rule, error_score="raise").fit(
            X, y
        )


class Stalls(Ridge):
    """Quick for the first folds of a race, and then too slow for its budget."""

    def score(self, X, y):
        time.sleep(1.2 * (len(X) == 50))
        return super().score(X, y)


def test_a_race_out_of_time_has_one_winner_in_its_results_and_its_run():
    rows = np.arange(len(y))
    cv = [(rows[:200], rows[200 + n : 200 + n + n]) for n in (70, 60, 50, 40)]
    race = RaceSearchCV(Stalls(), {"alpha": [0.1, 0.11, 1000]}, cv=cv, time_budget=1)
    with pytest.warns(UserWarning, match="time budget") as caught:
        race.fit(X, y)
    assert caught[0].filename == __file__
    for run in (race.run_, gridrun.load_run()):
        assert run.table().index[0] == race.best_index_
        assert_array_equal(
            run.table().sort_index()["mean_score"], race.cv_results_["mean_test_score"]
        )
        assert "pending" in set(run.tasks()["status"])


def test_one_standard_error_chooses_in_the_last_halving_iteration():
    rule = one_standard_error("-alpha")
    grid = {"alpha": [0.001, 0.01, 0.1, 100, 200, 300, 400]}
    search = gridrun.HalvingGridSearchCV(Ridge(), grid, refit=rule, random_state=0).fit(X, y)
    assert search.best_params_ == {"alpha": search.best_estimator_.alpha} == {"alpha": 0.1}
    assert search.cv_results_["iter"][search.best_index_] == search.n_iterations_ - 1
    assert search.run_.table().index[0] != search.best_index_


@pytest.mark.parametrize("name", ["alpha", "tol"])
def test_one_standard_error_knows_every_space_of_a_bayesian_search(name):
    spaces, rule = [{"alpha": [1, 2]}, {"tol": [0.1, 0.2]}], one_standard_error(name)
    BayesSearchCV(Ridge(), spaces, n_iter=6, cv=2, refit=rule, random_state=0).fit(X, y)
