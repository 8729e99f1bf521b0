"""Every public name equals its scikit-learn twin: cold, warm, interrupted, shared and unshared."""

import os
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import gridrun
from gridrun.engine.session import Session
from tests.oracle import assert_same, twin

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(int(os.environ.get("GRIDRUN_TEST_SEEDS", 3)))

CLASSIFIERS = [
    (LogisticRegression(), "C", [0.1, 1, 10]),
    (SVC(), "C", [0.1, 1, 10]),
    (KNeighborsClassifier(), "n_neighbors", [1, 2, 3]),
    (RandomForestClassifier(3, random_state=0), "n_estimators", [2, 3, 5]),
    (SGDClassifier(random_state=np.random.RandomState(0)), "alpha", [0.1, 0.01, 0.001]),
]
REGRESSORS = [
    (Ridge(), "alpha", [0.1, 1, 10]),
    (DecisionTreeRegressor(random_state=0), "max_depth", [2, 30, None]),
    (GradientBoostingRegressor(n_estimators=3, random_state=0), "n_estimators", [2, 3, 5]),
]
SPLITTERS = [
    3,
    ms.KFold(3, shuffle=True, random_state=1),
    ms.GroupKFold(3),
    ms.ShuffleSplit(2, test_size=0.3, random_state=2),
    ms.TimeSeriesSplit(2),
]
CONTAINERS = [
    lambda X, y: (X, y),
    lambda X, y: (np.asfortranarray(X, np.float32), y),
    lambda X, y: (X.tolist(), y.tolist()),
    lambda X, y: (sparse.csr_matrix(X), y),
    lambda X, y: (pd.DataFrame(X, index=np.arange(len(y))[::-1] // 2), pd.Series(y)),
    lambda X, y: (pl.DataFrame(X), pl.Series(y)),
]


def hits(y_true, y_pred):
    return float(np.sum(np.asarray(y_true) == y_pred))


def by_hand(estimator, X, y):
    return estimator.score(X, y) - len(estimator.get_params())


def draw_case(name, seed):
    pick = random.Random(f"{name} {seed}").choice
    if pick([True, False]):
        X, y = make_classification(120, 6, n_informative=4, random_state=seed)
        y = pick([y, np.array(["no", "yes"])[y]])
        model, parameter, values = pick(CLASSIFIERS)
        scorers = [None, "accuracy", "roc_auc", make_scorer(hits), by_hand]
    else:
        X, y = make_regression(120, 6, noise=5, random_state=seed)
        model, parameter, values = pick(REGRESSORS)
        scorers = [None, "neg_mean_absolute_error", by_hand]
    grid = {parameter: values}
    if pick([True, False]):
        select = SelectKBest(f_regression if y.dtype == float else SelectKBest().score_func, k=4)
        model = Pipeline([("scale", MaxAbsScaler()), ("select", select), ("model", model)])
        parameter = f"model__{parameter}"
        grid = {parameter: values, "select__k": [2, 4], "scale": [MaxAbsScaler(), "passthrough"]}
    X, y = pick(CONTAINERS)(X, y)
    cv = pick(SPLITTERS[:3] if name == "cross_val_predict" else SPLITTERS)
    groups = np.arange(120) % 7 if isinstance(cv, ms.GroupKFold) else None
    settings = {"cv": cv, "scoring": pick(scorers)}
    if name.endswith("CV"):
        settings |= {"return_train_score": pick([True, False])}
        settings |= {} if name == "GridSearchCV" else {"random_state": seed}
        settings |= {"min_resources": 40} if name.startswith("Halving") else {}
        return lambda f, **options: f(model, grid, **settings, **options).fit(X, y, groups=groups)
    if name == "cross_val_predict":
        methods = [
            m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)
        ]
        settings = {"cv": cv, "method": pick(methods)}
    settings |= {
        "cross_validate": {"scoring": {"a": by_hand, "b": scorers[1]}, "return_train_score": True},
        "validation_curve": {"param_name": parameter, "param_range": values},
        "permutation_test_score": {"n_permutations": 3},
        "learning_curve": {"train_sizes": [0.6, 1.0], "shuffle": True, "random_state": seed},
    }.get(name, {})
    if name == "learning_curve" and hasattr(model, "partial_fit"):
        settings["exploit_incremental_learning"] = True
    return lambda f, **options: f(model, X, y, groups=groups, **settings, **options)


NAMES = """GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV cross_validate
cross_val_score cross_val_predict validation_curve learning_curve permutation_test_score"""


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", NAMES.split())
def test_equals_its_twin(name, seed, monkeypatch, tmp_path):
    call, ours = draw_case(name, seed), getattr(gridrun, name)
    expected = call(twin(name))

    assert_same(call(ours, n_jobs=1 + seed % 2), expected)
    assert_same(call(ours), expected)
    warm = gridrun.load_run().counts
    assert warm.cached == warm.total
    assert_same(call(ours, share=False, cache=False), expected)

    def interrupt(*arguments):
        deliver(*arguments)
        raise KeyboardInterrupt

    deliver = Session._deliver
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Session, "_deliver", interrupt)
        call(ours, cache=tmp_path)
    assert_same(call(ours, cache=tmp_path), expected)
    assert gridrun.load_run(cache=tmp_path).counts.cached >= 1


@pytest.mark.parametrize("name", ["learning_curve", "permutation_test_score"])
def test_fits_that_build_on_one_another(name):
    X, y = make_classification(90, random_state=0)
    model = SGDClassifier(warm_start=True, random_state=0)
    more = {"exploit_incremental_learning": True} if "curve" in name else {"n_permutations": 3}
    for _ in ("cold", "warm"):
        assert_same(getattr(gridrun, name)(model, X, y, **more), twin(name)(model, X, y, **more))
    assert gridrun.load_run().counts.computed == 0
