import inspect
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import estimator_html_repr, get_tags
from sklearn.utils.estimator_checks import check_estimator

import gridrun
from tests.api.test_twins import NAMES
from tests.oracle import assert_same, check_search, twin

X, y = load_iris(return_X_y=True)
SEARCHES = [name for name in NAMES.split() if name.endswith("CV")]


@pytest.mark.parametrize("name", NAMES.split())
def test_the_same_parameters_and_defaults(name):
    ours, theirs = (inspect.signature(f).parameters for f in (getattr(gridrun, name), twin(name)))
    assert [each for each in ours if each not in gridrun.get_config()] == list(theirs)
    for each in theirs:
        assert ours[each].kind == theirs[each].kind
        assert repr(ours[each].default) == repr(theirs[each].default)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_subclass_with_the_same_tags_and_display(name):
    ours, theirs = (cls(SVC(), {"C": [1, 2]}) for cls in (getattr(gridrun, name), twin(name)))
    assert isinstance(ours, twin(name))
    assert get_tags(ours) == get_tags(theirs)
    assert repr(ours) == repr(theirs)
    assert "best_estimator_" in estimator_html_repr(ours.set_params(cache=False).fit(X, y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "model", "grid"),
    [
        ("GridSearchCV", LogisticRegression(), {"C": [0.1, 1]}),
        ("HalvingGridSearchCV", Ridge(), {"alpha": [0.1, 1]}),
    ],
)
def test_check_estimator_passes_where_it_does_for_the_twin(name, model, grid):
    def failures(cls):
        results = check_estimator(cls(model, grid, cv=2, error_score="raise"), on_fail=None)
        return {each["check_name"] for each in results if each["status"] == "failed"}

    assert failures(getattr(gridrun, name)) <= failures(twin(name))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda search: make_pipeline(StandardScaler(), search),
        lambda search: StackingClassifier([("search", search)], cv=2),
        lambda search: CalibratedClassifierCV(search, cv=2),
    ],
)
def test_a_search_inside_another_estimator(wrap):
    ours, theirs = (
        wrap(module.GridSearchCV(LogisticRegression(max_iter=999), {"C": [0.1, 1]}, cv=2)).fit(X, y)
        for module in (gridrun, model_selection)
    )
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


class Whereabouts(BaseEstimator):
    def fit(self, X, y):
        return self

    def score(self, X, y):
        return os.getpid()


@pytest.mark.parametrize(
    ("config", "is_here"),
    [({}, True), ({"n_jobs": 2}, False), ({"backend": "threading", "n_jobs": 2}, True)],
)
def test_parallel_config_chooses_the_workers(config, is_here):
    with parallel_config(**config):
        pids = gridrun.cross_val_score(Whereabouts(), X, y)
    assert (os.getpid() in pids) == is_here


def test_threads_keep_scores_warnings_and_the_cache():
    grid = {"max_iter": [1, 2, 3]}
    before = warnings.filters[:], warnings.showwarning
    for cached in (0, 15):
        with parallel_config("threading"), pytest.warns(ConvergenceWarning) as caught:
            search = gridrun.GridSearchCV(LogisticRegression(), grid, n_jobs=3, refit=False).fit(
                X, y
            )
        assert (search.run_.counts.cached, len(caught)) == (cached, 15)
    assert (warnings.filters, warnings.showwarning) == before


def test_searches_in_several_threads():
    def search(C):
        return check_search(SVC(), {"C": [C, C + 1]}, X, y).run_.counts

    with ThreadPoolExecutor(4) as pool:
        assert {counts.failed for counts in pool.map(search, range(1, 9, 2))} == {0}


class Diary:
    def __init__(self):
        self.entries = []

    def setup(self, estimator, context):
        self.entries.append("setup")

    def teardown(self, estimator, context):
        self.entries.append("teardown")

    def on_fit_task_begin(self, estimator, context, *, X=None, y=None):
        self.entries.append(("begin", context.task_name, context.task_id, np.shape(X)))

    def on_fit_task_end(self, estimator, context, *, X=None, y=None):
        self.entries.append(("end", context.task_name, context.task_id, np.shape(X)))


@pytest.mark.parametrize("name", ["GridSearchCV", "HalvingGridSearchCV"])
def test_callbacks_hear_the_same_even_when_all_is_stored(name):
    pytest.importorskip("sklearn.callback")
    diaries, searches = [Diary(), Diary(), Diary()], []
    more = {"random_state": 0} if "Halving" in name else {}
    for cls, diary in zip((twin(name), *[getattr(gridrun, name)] * 2), diaries, strict=True):
        searches.append(cls(SVC(), {"C": [1, 2, 3]}, cv=2, **more).set_callbacks(diary).fit(X, y))
    assert diaries[0].entries == diaries[1].entries == diaries[2].entries
    assert_same(searches[2], searches[0])
    again = getattr(gridrun, name)(SVC(), {"C": [1, 2, 3]}, cv=2, **more).fit(X, y)
    assert again.run_.counts.computed == 0


@pytest.mark.parametrize("name", ["RaceSearchCV", "BayesSearchCV"])
def test_callbacks_hear_each_task_of_the_new_searches(name):
    pytest.importorskip("sklearn.callback")
    diary = Diary()
    search = getattr(gridrun, name)(SVC(), {"C": [1, 2, 3]}, n_iter=3, cv=3, random_state=0)
    total = search.set_callbacks(diary).fit(X, y).run_.counts.total
    assert (
        sum(entry[:2] == ("end", "candidate-split-evaluation") for entry in diary.entries) == total
    )
