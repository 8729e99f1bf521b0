import copy
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import model_selection
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import gridrun

X, y = make_classification(200, 8, flip_y=0.1, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
GRID = {"max_depth": [1, 2, 4, None], "class_weight": [None, "balanced"]}


def fold_scores(results, n_splits):
    return np.array([results[f"split{split}_test_score"] for split in range(n_splits)]).T


@pytest.mark.parametrize("cv", [3, 11])
def test_table_has_the_numbers_of_scikit_learn_best_first(cv):
    table = gridrun.GridSearchCV(TREE, GRID, cv=cv).fit(X, y).run_.table()
    expected = model_selection.GridSearchCV(TREE, GRID, cv=cv).fit(X, y)
    results = expected.cv_results_
    assert table.index[0] == expected.best_index_
    assert table["mean_score"].is_monotonic_decreasing
    table = table.sort_index()
    assert table[list(GRID)].to_dict("records") == results["params"]
    assert table["mean_score"].tolist() == results["mean_test_score"].tolist()
    assert table["rank_score"].tolist() == results["rank_test_score"].tolist()
    np.testing.assert_allclose(table["sem_score"], stats.sem(fold_scores(results, cv), axis=1))


def test_the_refit_metric_orders_the_table_unless_another_is_named():
    scoring = ["accuracy", "neg_log_loss"]
    run = gridrun.GridSearchCV(TREE, GRID, scoring=scoring, refit="neg_log_loss").fit(X, y).run_
    assert run.table()["rank_neg_log_loss"].is_monotonic_increasing
    assert not run.table()["rank_accuracy"].is_monotonic_increasing
    assert run.table("accuracy")["rank_accuracy"].is_monotonic_increasing
    with pytest.raises(ValueError, match=r"Unknown metric 'f1'.*'accuracy', 'neg_log_loss'"):
        run.table("f1")


def test_tasks_tell_scores_status_and_warnings():
    model = LogisticRegression(max_iter=1)
    with pytest.warns(UserWarning):
        gridrun.GridSearchCV(model, {"C": [1]}, cv=3, return_train_score=True).fit(X, y)
        search = gridrun.GridSearchCV(model, {"C": [1, 2]}, cv=3, return_train_score=True).fit(X, y)
    tasks = search.run_.tasks()
    assert tasks["status"].tolist() == ["cached"] * 3 + ["computed"] * 3
    assert tasks["C"].tolist() == [1, 1, 1, 2, 2, 2]
    for task in tasks.itertuples():
        for side in ("test", "train"):
            expected = search.cv_results_[f"split{task.split}_{side}_score"][task.candidate]
            assert getattr(task, f"{side}_score") == expected
        assert task.warnings[0].startswith("ConvergenceWarning: ")


@pytest.mark.filterwarnings("ignore")
def test_failures_are_grouped_by_cause_and_rank_last():
    grid = [{"max_depth": [-1, 2, -2]}, {"criterion": ["none"]}]
    run = gridrun.GridSearchCV(TREE, grid, cv=3).fit(X, y).run_
    assert run.table().index.tolist() == [1, 0, 2, 3]
    assert run.table()["rank_score"].tolist() == [1, 2, 2, 2]
    failures = run.failures()
    assert failures["n_tasks"].tolist() == [6, 3]
    assert failures["candidates"].tolist() == [[0, 2], [3]]
    assert "max_depth" in failures["error"][0]
    assert "Traceback" in failures["traceback"][0]
    assert "6 tasks failed (fit)" in repr(run)
    assert run.compare()["p_value"].isna().tolist() == [False, True, True, True]


def test_compare_follows_the_formula_of_nadeau_and_bengio():
    cv = model_selection.ShuffleSplit(12, train_size=150, test_size=30, random_state=0)
    grid = {"n_neighbors": [1, 5, 25]}
    search = gridrun.GridSearchCV(KNeighborsClassifier(), grid, cv=cv).fit(X, y)
    scores, comparison = fold_scores(search.cv_results_, 12), search.run_.compare()
    assert comparison["p_value"].iloc[0] == 1
    for candidate in comparison.index[1:]:
        differences = scores[candidate] - scores[search.best_index_]
        t = differences.mean() / np.sqrt((1 / 12 + 30 / 150) * differences.var(ddof=1))
        assert comparison["t"][candidate] == pytest.approx(t)
        assert comparison["p_value"][candidate] == pytest.approx(2 * stats.t.sf(abs(t), 11))


def test_compare_measures_from_the_candidate_that_the_search_chose():
    run = gridrun.GridSearchCV(TREE, GRID, refit=lambda results: 3).fit(X, y).run_
    assert run.table().index[0] != 3
    assert run.compare()["difference"][3] == 0
    assert run.compare()["difference"].iloc[0] > 0


def test_one_split_gives_no_standard_error_and_no_p_value():
    cv = model_selection.ShuffleSplit(1, random_state=0)
    run = gridrun.GridSearchCV(TREE, GRID, cv=cv).fit(X, y).run_
    assert run.table()["sem_score"].isna().all()
    assert run.compare()["p_value"].isna().all()


def test_later_halving_iterations_rank_first():
    search = gridrun.HalvingGridSearchCV(TREE, GRID, factor=2, cv=3, random_state=0).fit(X, y)
    table, comparison = search.run_.table(), search.run_.compare()
    assert table["iter"].is_monotonic_decreasing
    assert table.index[0] == search.best_index_
    assert (comparison["n_common"] > 0).tolist() == (table["iter"] == table["iter"].max()).tolist()


def test_a_race_compares_on_the_folds_that_both_ran():
    grid = {"n_neighbors": [3, 5, 9, 120, 130]}
    cv = model_selection.KFold(10, shuffle=True, random_state=0)
    run = (
        gridrun.RaceSearchCV(KNeighborsClassifier(), grid, cv=cv)
        .fit(*load_iris(return_X_y=True))
        .run_
    )
    table = run.table()
    assert table["n_splits"].is_monotonic_decreasing
    assert table["n_splits"].iloc[-1] < table["n_splits"].iloc[0]
    scores = run.tasks().pivot(index="split", columns="candidate", values="test_score")
    expected = scores.sub(scores[table.index[0]], axis=0).mean()
    np.testing.assert_allclose(run.compare()["difference"].sort_index(), expected)


def experiment(mean_loss, status, seed):
    loss = mean_loss * np.random.default_rng(seed).random()
    return {"loss": loss, "note": f"seed {seed}", "curve": np.arange(3)}


def test_a_sweep_averages_its_numbers_and_lists_the_rest():
    run = gridrun.sweep(experiment, {"mean_loss": [1, 2], "status": ["a"]}, seeds=[7, 8, 9])
    table, tasks = run.table(), run.tasks()
    assert table["param_mean_loss"].tolist() == [2, 1]
    assert "mean_note" not in table
    assert tasks["seed"].tolist() == [7, 8, 9] * 2
    assert tasks["param_status"].tolist() == ["a"] * 6
    assert tasks["note"][1] == "seed 8"
    assert tasks["curve"][0].tolist() == [0, 1, 2]
    losses = tasks["loss"].to_numpy().reshape(2, 3)
    assert table["mean_loss"].tolist() == losses.mean(axis=1)[::-1].tolist()
    assert run.compare()["p_value"][0] == pytest.approx(stats.ttest_rel(*losses).pvalue)


def test_a_run_is_copied_and_pickled_without_its_cache(cache):
    run = gridrun.GridSearchCV(TREE, GRID).fit(X, y).run_
    shutil.rmtree(cache)
    for twin in (copy.deepcopy(run), pickle.loads(pickle.dumps(run))):
        pd.testing.assert_frame_equal(twin.tasks(), run.tasks())
    assert not cache.exists()


def test_the_reprs_keep_text_as_text():
    run = gridrun.sweep(lambda word: len(word), {"word": ["<script>", "\x1b[2J[bold]x"]})
    assert r"with word=\x1b[2J[bold]x" in repr(run)
    assert "\x1b" not in repr(run) + run._repr_html_()
    assert "&lt;script&gt;" in run._repr_html_()
    assert "<script>" not in run._repr_html_()
