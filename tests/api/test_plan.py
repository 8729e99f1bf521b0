import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import gridrun
from gridrun import GridSearchCV

X, y = load_iris(return_X_y=True)
PIPELINE = Pipeline([("scale", StandardScaler()), ("model", AdaBoostClassifier(random_state=0))])
GRID = {"model__n_estimators": [2, 3]}


def test_counts_tasks_and_names_the_rules_without_fitting(cache, capsys):
    search = GridSearchCV(PIPELINE, GRID)
    plan = search.plan(X, y)
    printed = capsys.readouterr().out
    assert (plan.total, plan.stored) == (10, 0)
    assert "prefix: shares" in printed
    assert "ladder: shares" in printed
    assert not cache.exists()
    assert not hasattr(search, "n_splits_")
    search.fit(X, y)
    assert search.set_params(param_grid={"model__n_estimators": [2, 3, 4]}).plan(X, y).stored == 10


def test_says_why_a_rule_stands_down():
    search = GridSearchCV(PIPELINE, GRID, scoring=lambda model, X, y: 1)
    assert "ladder stands down: the scorer" in str(search.plan(X, y))


def test_says_what_changed():
    def search(power, **more):
        namespace = {"__name__": "__main__"}
        exec(f"def clean(X): return X ** {power}", namespace)
        pipeline = Pipeline([("clean", FunctionTransformer(namespace["clean"])), ("model", SVC())])
        return GridSearchCV(pipeline, {"model__C": [1]}, **more)

    search(1).fit(X, y)
    assert "the data changed" in str(search(1).plan(X + 1, y))
    assert "the folds changed" in str(search(1, cv=3).plan(X, y))
    text = str(search(2).plan(X, y))
    assert "`clean`" in text
    assert "the data" not in text


def test_names_the_seed_to_set_and_draws_nothing():
    search = GridSearchCV(PIPELINE, GRID | {"model__random_state": [None]}, cv=KFold(shuffle=True))
    np.random.set_bit_generator(np.random.MT19937())
    before = np.random.get_state()[1].copy()
    text = str(search.plan(X, y))
    assert "`model__random_state`" in text
    assert "the splitter" in text
    assert (np.random.get_state()[1] == before).all()


@pytest.mark.parametrize("name", ["HalvingGridSearchCV", "RaceSearchCV", "BayesSearchCV"])
def test_a_search_in_rounds_shows_its_first(name):
    search = getattr(gridrun, name)(SVC(), {"C": [1, 2, 3]}, random_state=0)
    assert str(search.plan(X, y)).startswith("First round")


def test_names_what_is_wrapped_and_draws_no_progress(capsys):
    model = Pipeline([("skip", "passthrough"), ("model", AdaBoostClassifier(SVC()))])
    GridSearchCV(model, {}, progress=True).plan(X, y)
    printed = capsys.readouterr()
    assert "(1 candidate × 5 folds)" in printed.out
    assert "Pipeline(passthrough, AdaBoostClassifier(SVC))" in printed.out
    assert not printed.err
