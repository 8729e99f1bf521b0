"""Each example runs, and gives the known answers."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.base import clone

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(request):
    """The variables of the example that the test is named after, once it has run."""
    name = request.node.name.removeprefix("test_")
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_every_example_has_a_test():
    assert [
        path.name for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()
    ] == []


def test_cross_validation(example):
    scores = example["scores"]
    answers = {
        "default": [1, 0.9667, 0.9333, 0.9, 1],
        "in order": [1, 0.9333, 0.4333, 0.9667, 0.4333],
        "shuffled": [0.9, 0.96, 0.96],
        "random halves": [0.84, 0.9333, 0.9067, 1, 0.9067, 0.9333, 0.9467, 1, 0.9067, 0.88],
    }
    for name, answer in answers.items():
        assert_allclose(scores[name], answer, atol=5e-5)
    assert len(scores["leave one out"]) == 150
    assert scores["leave one out"].mean() == pytest.approx(0.95333, abs=5e-6)
    task = example["model"], example["X"], example["y"]
    stratified = model_selection.cross_val_score(*task, cv=model_selection.StratifiedKFold(3))
    grouped = model_selection.cross_val_score(
        *task, cv=model_selection.GroupKFold(5), groups=example["measured_by"]
    )
    assert_array_equal(scores["stratified"], stratified)
    assert_array_equal(scores["grouped"], grouped)


def test_grid_search(example):
    train, test = ((example[f"X_{part}"], example[f"y_{part}"]) for part in ("train", "test"))
    assert example["hold_out"].best_score_ == pytest.approx(0.973684, abs=5e-7)

    validated, search = example["validated"], example["search"]
    twin = model_selection.GridSearchCV(validated.estimator, example["grid"], cv=validated.cv)
    assert validated.best_params_ == twin.fit(*train).best_params_
    assert validated.best_score_ == twin.best_score_
    assert validated.score(*test) == twin.score(*test)

    assert search.best_params_ == {"C": 10, "gamma": 0.1}
    found = search.best_score_, search.score(*train), search.score(*test)
    assert_allclose(found, [0.973123, 0.991071, 0.973684], atol=5e-7)


def test_nested(example):
    assert_allclose(example["scores"], [0.9667, 1, 0.9667, 0.9667, 1], atol=5e-5)
    assert_array_equal(example["nested"].scores, example["scores"])


def test_custom_metric(example):
    table = example["table"]
    assert len(table) == 8
    assert {"criterion", "max_depth"} <= set(table.columns)
    # The worst species' recall moves in tenths, and accuracy would in thirtieths.
    scores = np.array([example["search"].cv_results_[f"split{i}_test_score"] for i in range(5)])
    assert_allclose(scores, scores.round(1))
    assert 0.7 < scores.mean() < 1


def test_pooled(example):
    X, y, folds = example["X"], example["y"], example["folds"]
    trees = [clone(example["tree"]).set_params(**params) for params in example["candidates"]]
    answers = [
        example["macro_f1"](y, model_selection.cross_val_predict(tree, X, y, cv=folds))
        for tree in trees
    ]
    assert len(answers) == 8
    assert list(example["pooled"]) == example["predicted"] == answers


def test_racing(example):
    assert example["search"].run_.counts.total < example["full_grid"] / 2
    assert example["search"].best_score_ > 0.96


def test_bayesian(example):
    counts = example["search"].run_.counts
    assert (counts.cached, counts.computed) == (100, 50)


def test_time_budget(example):
    assert example["second"].cached >= example["first"].computed > 0


def test_early_stopping(example):
    assert 0 < example["search"].best_estimator_.best_iteration_ < 500


def test_simplest_model(example):
    search = example["search"]
    scores = np.array([search.cv_results_[f"split{i}_test_score"] for i in range(10)])
    means = scores.mean(axis=0)
    bar = means.max() - scores[:, means.argmax()].std(ddof=1) / np.sqrt(10)
    assert search.best_index_ == np.flatnonzero(means >= bar)[0]


def test_simulation(example):
    assert len(example["run"].table()) == 6
    assert example["run"].counts.computed == 30


def test_demo(example):
    counts = [example[name].run_.counts for name in ("cold", "again", "widened")]
    assert [(each.computed, each.cached) for each in counts] == [(90, 0), (0, 90), (30, 90)]
