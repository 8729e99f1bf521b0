"""The four kinds of randomness: when a run resumes, replays, or draws afresh."""

import multiprocessing
import os
import random
import sys
from unittest import mock

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_array_equal
from scipy.stats import uniform
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC, LinearSVC

import gridrun
from gridrun import GridSearchCV, RandomizedSearchCV, cross_val_score, sweep
from gridrun.engine.session import Session

X, y = make_classification(100, random_state=0)


@pytest.fixture(autouse=True)
def unseeded():
    np.random.set_bit_generator(np.random.MT19937())


def computed_again(call):
    call()
    call()
    return gridrun.load_run().counts.computed


@pytest.mark.parametrize(
    ("model", "again"),
    [
        (SVC(), 0),
        (LogisticRegression(), 0),
        (LinearSVC(), 0),
        (Lasso(), 0),
        (OneVsRestClassifier(LogisticRegression(solver="liblinear")), 0),
        (HistGradientBoostingClassifier(max_iter=2), 0),
        (make_pipeline(PCA(2), SVC()), 0),
        (RandomForestClassifier(2, random_state=0), 0),
        (RandomForestClassifier(2, random_state=np.random.RandomState(0)), 0),
        (RandomForestClassifier(2), 2),
        (Lasso(selection="random"), 2),
        (LinearSVC(dual=True, C=0.001), 2),
        (HistGradientBoostingClassifier(max_iter=2, early_stopping=True), 2),
        (make_pipeline(PCA(2, svd_solver="randomized"), SVC()), 2),
    ],
)
def test_only_randomness_that_is_used_draws_afresh(model, again):
    assert computed_again(lambda: cross_val_score(model, X, y, cv=2)) == again


def seeded_globally(module):
    def draw(n):
        module.seed(n)
        return module.random()

    return draw


def draw_then_seed(n):
    value = np.random.random()
    np.random.seed(n)
    return value


SHARED = default_rng(0)


@pytest.mark.parametrize(
    ("function", "again"),
    [
        (lambda n: default_rng().random(), 2),
        (lambda n: np.random.RandomState().rand(), 2),
        (lambda n: np.random.Generator(np.random.PCG64()).random(), 2),
        (lambda n: np.random.random(), 2),
        (lambda n: random.random(), 2),
        (lambda n: random.Random().random(), 2),
        (lambda n: SHARED.random(), 2),
        (draw_then_seed, 2),
        (lambda n: default_rng(n).random(), 0),
        (lambda n: np.random.RandomState(n).rand(), 0),
        (lambda n: random.Random(n).random(), 0),
        (seeded_globally(np.random), 0),
        (seeded_globally(random), 0),
    ],
)
def test_user_code_is_unseeded_unless_it_seeds(function, again):
    assert computed_again(lambda: sweep(function, {"n": [0, 1]})) == again
    assert gridrun.load_run().table()["mean_value"].nunique() == 2


def test_a_global_seed_does_not_make_default_rng_repeatable():
    def call():
        np.random.seed(0)
        sweep(lambda n: default_rng().random(), {"n": [0]})

    assert computed_again(call) == 1


def random_search(**options):
    pipeline = make_pipeline(GaussianRandomProjection(3), RandomForestClassifier())
    space = {
        "randomforestclassifier__n_estimators": [2, 3],
        "randomforestclassifier__ccp_alpha": uniform(0, 0.01),
    }
    cv = KFold(3, shuffle=True)
    return RandomizedSearchCV(pipeline, space, n_iter=3, cv=cv, scoring="roc_auc", **options).fit(
        X, y
    )


def scores(search):
    return np.array([search.cv_results_[f"split{n}_test_score"] for n in range(3)])


def interrupted(call, after, monkeypatch):
    deliver, delivered = Session._deliver, []

    def count(*arguments):
        deliver(*arguments)
        delivered.append(arguments[-1].record)
        if len(delivered) == after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Session, "_deliver", count)
        call()


def test_after_a_global_seed_every_way_of_running_agrees(monkeypatch, tmp_path):
    def run(seed=0, **options):
        np.random.seed(seed)
        search = random_search(**options)
        return scores(search), np.random.random(), search.run_.counts.cached

    cold = run()
    interrupted(lambda: run(cache=tmp_path), 4, monkeypatch)
    others = [run(), run(cache=tmp_path), run(cache=False, n_jobs=2), run(cache=False, share=False)]
    assert [cached for *_, cached in others] == [9, 4, 0, 0]
    for found, next_number, _ in others:
        assert_array_equal(found, cold[0])
        assert next_number == cold[1]
    assert run(seed=1)[2] == 0


def test_two_calls_after_one_seed_are_two_draws():
    np.random.seed(0)
    model = RandomForestClassifier(3)
    first, second = (cross_val_score(model, X, y, scoring="neg_brier_score") for _ in range(2))
    assert (first != second).any()


def test_splitters_and_samplers_draw_as_in_scikit_learn():
    searches = []
    for module in (gridrun, model_selection):
        np.random.seed(3)
        search = module.RandomizedSearchCV(
            LogisticRegression(), {"C": uniform(0.1, 1)}, n_iter=2, cv=KFold(3, shuffle=True)
        )
        searches.append((scores(search.fit(X, y)), np.random.random()))
    assert_array_equal(searches[0][0], searches[1][0])
    assert searches[0][1] == searches[1][1]


def test_unseeded_work_resumes_once_and_then_draws_afresh(monkeypatch):
    interrupted(random_search, 4, monkeypatch)
    assert random_search().run_.counts.cached == 4
    assert random_search().run_.counts.cached == 0


def test_an_interrupted_refit_leaves_the_run_unfinished(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("gridrun.api.search.Search._refit", interrupt)
        random_search()
    assert random_search().run_.counts.cached == 9


class Noise(BaseEstimator):
    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        return self

    def score(self, X, y):
        return np.random.random()


def test_equal_tasks_in_one_run_are_different_draws():
    fold = (np.arange(50), np.arange(50, 100))
    for _ in ("cold", "replayed"):
        np.random.seed(0)
        search = GridSearchCV(Noise(), {"unused": [0, 0]}, cv=[fold] * 3).fit(X, y)
        assert len(np.unique(scores(search))) == 6
    assert search.run_.counts.cached == 6


def test_an_unseeded_inner_search_makes_the_outer_task_unseeded():
    inner = GridSearchCV(Noise(), {"unused": [0, 1]}, cv=2)
    assert (
        computed_again(
            lambda: cross_val_score(inner, X, y, cv=2, scoring=lambda s, X, y: s.best_score_)
        )
        == 2
    )


def race_for_the_draw(barrier, results):
    np.random.set_bit_generator(np.random.MT19937())
    barrier.wait()
    search = GridSearchCV(Noise(), {"unused": [0, 1]}, cv=3).fit(X, y)
    results.put((search.run_.counts.cached, search.best_score_))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="starts its processes by fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_of_many_copies_started_together_one_resumes(monkeypatch):
    interrupted(lambda: GridSearchCV(Noise(), {"unused": [0, 1]}, cv=3).fit(X, y), 2, monkeypatch)
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(10), context.Queue()
    copies = [context.Process(target=race_for_the_draw, args=(barrier, results)) for _ in range(10)]
    for copy in copies:
        copy.start()
    cached, best = zip(*(results.get(timeout=60) for _ in copies), strict=True)
    for copy in copies:
        copy.join()
    assert sorted(cached) == [0] * 9 + [2]
    assert len(set(best)) == 10


def test_long_unseeded_work_names_the_seed_to_set(capsys, monkeypatch):
    monkeypatch.setattr("gridrun.engine.session._LONG_WORK", 0)
    monkeypatch.setattr("gridrun.engine.session.POLL_SECONDS", 0)
    cross_val_score(make_pipeline(RandomForestClassifier(2)), X, y)
    assert capsys.readouterr().err.count("`randomforestclassifier__random_state`") == 1


class Pool(list):
    def __deepcopy__(self, memo):
        return self


class Pooling(Noise):
    def score(self, X, y):
        self.unused.append(1)
        return len(self.unused)


def test_a_profiler_that_keeps_frames_does_not_make_seeded_work_look_unseeded():
    model, frames = RandomForestClassifier(2, random_state=0), []
    sys.setprofile(lambda frame, event, argument: frames.append(frame))
    try:
        cross_val_score(model, X, y, cv=2)
    finally:
        sys.setprofile(None)
    cross_val_score(model, X, y, cv=2)
    assert gridrun.load_run().counts.cached == 2


def test_fits_that_affect_one_another_are_not_replayed():
    assert computed_again(lambda: cross_val_score(Pooling(Pool()), X, y, cv=2)) == 2


@pytest.mark.parametrize("model", [SVC(), RandomForestClassifier(2)], ids=str)
def test_the_classic_nested_spelling_resumes_inner_task_by_inner_task(model, monkeypatch):
    def nested():
        inner = GridSearchCV(model, {"class_weight": [None, "balanced"]}, cv=2)
        cross_val_score(inner, X, y, cv=2)

    interrupted(nested, 3, monkeypatch)
    with mock.patch.object(Session, "_deliver", autospec=True, side_effect=Session._deliver) as ran:
        nested()
    assert ran.call_count == 2 * 4 + 2 - 3
    nested()
    assert gridrun.load_run().counts.computed == (0 if isinstance(model, SVC) else 2)
