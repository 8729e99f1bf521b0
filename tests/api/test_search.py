import pickle
import shutil
import warnings

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn import config_context, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_iris, make_regression
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import gridrun
from gridrun import GridSearchCV, RandomizedSearchCV, cross_val_score, cross_validate
from tests.oracle import assert_same, check_search

X, y = load_iris(return_X_y=True)


def computed(search, X=X, y=y, **params):
    return search.fit(X, y, **params).run_.counts.computed


def test_only_what_is_missing_runs():
    assert computed(GridSearchCV(SVC(), {"C": [1, 10]})) == 10
    assert computed(GridSearchCV(SVC(), {"C": [10, 1]}, n_jobs=2)) == 0
    assert computed(GridSearchCV(SVC(), {"C": [100, 10, 1]})) == 5
    changed = X.copy()
    changed[70, 2] += 1e-9
    assert computed(GridSearchCV(SVC(), {"C": [1, 10]}), changed) == 10


def test_names_share_their_tasks():
    GridSearchCV(
        SVC(),
        {"C": [1, 10]},
        scoring=["f1_macro", "accuracy"],
        refit=False,
        return_train_score=True,
    ).fit(X, y)
    scores = cross_val_score(SVC(C=10), X, y, scoring="accuracy")
    assert gridrun.load_run().counts.cached == 5
    assert_same(scores, model_selection.cross_val_score(SVC(C=10), X, y))


def test_a_metric_that_scikit_learn_computes_otherwise_beside_another_is_not_reused():
    labels = np.where(y == 1, 1, 2)
    precision = make_scorer(average_precision_score, response_method="predict_proba", pos_label=1)
    second = make_scorer(average_precision_score, response_method="predict_proba", pos_label=2)
    model = LogisticRegression()
    for scoring in ({"a": precision, "b": second}, {"b": second}):
        ours = cross_validate(model, X, labels, scoring=scoring)
        assert_same(ours, model_selection.cross_validate(model, X, labels, scoring=scoring))


def test_more_samples_reuse_the_earlier_ones():
    space = {"C": loguniform(0.1, 10)}
    assert computed(RandomizedSearchCV(SVC(), space, n_iter=3, random_state=0)) == 15
    assert computed(RandomizedSearchCV(SVC(), space, n_iter=4, random_state=0)) == 5


@pytest.mark.parametrize("routing", [False, True])
def test_sample_weights_are_part_of_the_key(routing):
    with config_context(enable_metadata_routing=routing):
        model = SVC()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        for seed in (0, 1):
            weights = np.random.RandomState(seed).rand(150)
            search = check_search(model, {"C": [0.1, 1]}, X, y, {"sample_weight": weights})
            assert search.run_.counts.computed == 10


def test_one_and_one_point_zero_are_different_models():
    search = check_search(DecisionTreeClassifier(random_state=0), {"max_features": [1, 1.0]}, X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_odd_values_in_one_grid_leave_the_users_objects_unfitted():
    scaler, tree = StandardScaler(), DecisionTreeClassifier(random_state=0)
    grid = [
        {
            "scale": [scaler, None],
            "model": [tree],
            "model__class_weight": [{0: 5, 1: 1, 2: 1}, None],
        },
        {"model__constant": [np.array([1]), np.array([1, 2])], "model__strategy": ["prior"]},
    ]
    check_search(Pipeline([("scale", scaler), ("model", DummyClassifier())]), grid, X, y)
    assert not hasattr(scaler, "mean_")
    assert not hasattr(tree, "tree_")
    assert tree.class_weight is None


class Wide(ClassifierMixin, BaseEstimator):
    def __init__(self, a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0, i=0, j=0, k=0, m=0):
        self.a, self.b, self.c, self.d, self.e, self.f = a, b, c, d, e, f
        self.g, self.h, self.i, self.j, self.k, self.m = g, h, i, j, k, m

    def fit(self, X, y):
        return self

    def score(self, X, y):
        return self.a


HUGE = {name: list(range(100)) for name in Wide().get_params()}


def test_sampling_from_a_grid_too_large_to_count():
    search = RandomizedSearchCV(Wide(), HUGE, n_iter=3, random_state=0).fit(X, y)
    assert len({tuple(params.values()) for params in search.cv_results_["params"]}) == 3


@pytest.mark.parametrize("name", ["GridSearchCV", "HalvingGridSearchCV", "RaceSearchCV"])
def test_a_grid_too_large_to_run_is_refused(name):
    with pytest.raises(ValueError, match=f"{100**12:,} candidates.*RandomizedSearchCV"):
        getattr(gridrun, name)(Wide(), HUGE).fit(X, y)


def test_a_generator_as_cv():
    search = GridSearchCV(SVC(), {"C": [1, 10]}, cv=KFold(3).split(X))
    for each in (clone(search), search, search, pickle.loads(pickle.dumps(search))):
        assert each.fit(X, y).n_splits_ == 3


def test_boolean_masks_as_folds():
    mask = np.arange(150) % 3 == 0
    check_search(SVC(), {"C": [1, 10]}, X, y, cv=[(~mask, mask), (mask, ~mask)])


@pytest.mark.parametrize("share", [True, False])
def test_one_of_two_metrics_fails(share):
    with pytest.warns(UserWarning, match="Scoring failed|non-finite"):
        search = check_search(
            SVC(), {"C": [1, 10]}, X, y, scoring=["accuracy", "f1"], refit="accuracy", share=share
        )
    assert np.isnan(search.cv_results_["mean_test_f1"]).all()
    assert np.isfinite(search.cv_results_["mean_test_accuracy"]).all()


def test_an_invalid_value_ranks_last_and_is_tried_again():
    for cached in (0, 5):
        with (
            pytest.warns(UserWarning, match="non-finite"),
            pytest.warns(FitFailedWarning, match="'C'"),
        ):
            search = check_search(SVC(), {"C": [-1, 1]}, X, y)
        assert list(search.cv_results_["rank_test_score"]) == [2, 1]
        assert (search.run_.counts.failed, search.run_.counts.cached) == (5, cached)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"param_grid": {"nope": [1]}}, ValueError, "Invalid parameter 'nope'"),
        ({"param_grid": []}, ValueError, "No fits were performed"),
        ({"param_grid": {"C": []}}, ValueError, "non-empty"),
        ({"cache": 3}, ValueError, "'cache' option"),
        ({"cache": __file__}, NotADirectoryError, "is a file"),
        ({"timeout": -1}, ValueError, "'timeout' option"),
        ({"n_jobs": 0}, ValueError, "n_jobs == 0"),
        ({"y": y[:-1]}, ValueError, "inconsistent numbers of samples"),
    ],
)
def test_bad_input_fails_before_any_work(settings, error, words, monkeypatch):
    monkeypatch.setattr(SVC, "fit", lambda *_: pytest.fail("a fit started"))
    settings = {"param_grid": {"C": [1]}, "y": y} | settings
    target = settings.pop("y")
    with pytest.raises(error, match=words):
        GridSearchCV(SVC(), **settings).fit(X, target)


def test_cache_false_touches_nothing(cache):
    inner = GridSearchCV(SVC(), {"C": [1, 10]})
    cross_val_score(inner, X, y, cache=False)
    with gridrun.config_context(cache=False):
        inner.fit(X, y)
    assert not cache.exists()
    assert gridrun.get_config()["cache"] is True


def test_a_pickled_search_needs_no_cache(cache):
    pickled = pickle.dumps(GridSearchCV(SVC(), {"C": [1, 10]}).fit(X, y))
    shutil.rmtree(cache)
    search = pickle.loads(pickled)
    assert len(search.run_.table()) == 2
    assert search.score(X, y) > 0.9


def test_returned_estimators_are_really_fitted_and_their_scores_stored():
    for _ in range(2):
        models = cross_validate(SVC(), X, y, return_estimator=True)["estimator"]
        assert all(model.support_.size and model.random_state is None for model in models)
    cross_val_score(SVC(), X, y)
    assert gridrun.load_run().counts.cached == 5


@pytest.mark.parametrize("verbose", [1, 2, 3, 10])
def test_verbose_prints_scikit_learns_lines(verbose, capsys):
    lines = []
    for search in (GridSearchCV, model_selection.GridSearchCV):
        search(SVC(), {"C": [1, 10]}, cv=2, verbose=verbose, return_train_score=True).fit(X, y)
        printed = capsys.readouterr().out.splitlines()
        lines.append(sorted(line.partition("total time")[0] for line in printed))
    assert lines[0] == lines[1]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_warnings_reach_the_caller_on_a_replay_too(n_jobs):
    def run(action, module=gridrun, **more):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter(action)
            module.cross_val_score(
                LogisticRegression(max_iter=1), X, y, error_score="raise", **more
            )
        return [(each.category, str(each.message), each.filename) for each in caught]

    assert run("ignore", n_jobs=n_jobs, timeout=60 if n_jobs > 1 else None) == []
    assert run("always") == run("always", model_selection) != []
    assert gridrun.load_run().counts.cached == 5
    with pytest.raises(ConvergenceWarning):
        run("error", n_jobs=n_jobs)


def test_a_filter_that_raises_is_part_of_the_key():
    grid = {"max_iter": [1, 1000]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        GridSearchCV(LogisticRegression(), grid).fit(X, y)
        warnings.simplefilter("error", ConvergenceWarning)
        assert check_search(LogisticRegression(), grid, X, y).run_.counts.failed == 5


def test_a_forest_refitted_on_spare_cores_is_the_same():
    X, y = make_regression(2000, 3, noise=9, random_state=0)
    forest = RandomForestRegressor(4, max_depth=3, random_state=0)
    best = GridSearchCV(forest, {}, cv=2, n_jobs=2).fit(X, y).best_estimator_
    assert best.get_params() == forest.get_params()
    assert_same(best.predict(X), forest.fit(X, y).predict(X))
