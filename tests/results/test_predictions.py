from functools import partial

import numpy as np
import pytest
from sklearn import metrics, model_selection
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import gridrun

X, y = make_classification(120, 6, flip_y=0.1, random_state=0)
y = np.array(["no", "yes"])[y]
CV = model_selection.KFold(4, shuffle=True, random_state=0)
GRID = {"C": [0.001, 1.0, 0.03]}
macro_f1 = partial(metrics.f1_score, average="macro")


def kept(model, grid, X, y=None, cv=CV):
    return gridrun.GridSearchCV(model, grid, cv=cv, keep_predictions=True).fit(X, y)


def out_of_fold(search, X, y, method="predict"):
    models = (clone(search.estimator).set_params(**p) for p in search.cv_results_["params"])
    return [model_selection.cross_val_predict(m, X, y, cv=search.cv, method=method) for m in models]


@pytest.fixture
def search():
    return kept(LogisticRegression(), GRID, X, y)


def test_predictions_are_those_of_cross_val_predict(search):
    table, best = search.run_.predictions(), search.best_index_
    assert table["row"].tolist() == list(range(len(y)))
    assert table["y_true"].tolist() == y.tolist()
    assert table["y_pred"].tolist() == out_of_fold(search, X, y)[best].tolist()
    probabilities = out_of_fold(search, X, y, "predict_proba")
    assert np.array_equal(table[["proba_no", "proba_yes"]], probabilities[best])
    assert np.array_equal(search.run_.predictions(0)["proba_no"], probabilities[0][:, 0])
    for split, (_, rows) in enumerate(CV.split(X)):
        assert (table["split"][rows] == split).all()
    with pytest.raises(ValueError, match=r"Unknown candidate 3.*0 to 2"):
        search.run_.predictions(3)


def test_pooled_is_the_metric_of_cross_val_predict_without_a_fit(search, monkeypatch):
    labels, decisions = (out_of_fold(search, X, y, m) for m in ("predict", "decision_function"))
    monkeypatch.delattr(LogisticRegression, "fit")
    run = gridrun.load_run()
    assert run.pooled(macro_f1).tolist() == [macro_f1(y, predicted) for predicted in labels]
    areas = [metrics.roc_auc_score(y, decision) for decision in decisions]
    assert run.pooled(metrics.roc_auc_score, method="decision_function").tolist() == areas
    assert run.pooled("roc_auc").tolist() == areas
    with pytest.raises(ValueError, match=r"Unknown kept method 'transform'.*predict_proba"):
        run.pooled(macro_f1, method="transform")


@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        ["roc_auc", "balanced_accuracy"],
        {"no": metrics.make_scorer(metrics.recall_score, pos_label="no")},
    ],
)
def test_rescore_equals_a_search_with_that_scoring(search, scoring):
    table = search.run_.rescore(scoring).sort_index()
    expected = model_selection.GridSearchCV(
        LogisticRegression(), GRID, cv=CV, scoring=scoring, refit=False
    ).fit(X, y)
    for name in ["score"] if isinstance(scoring, str) else scoring:
        assert table[f"mean_{name}"].tolist() == expected.cv_results_[f"mean_test_{name}"].tolist()
        assert table[f"rank_{name}"].tolist() == expected.cv_results_[f"rank_test_{name}"].tolist()


@pytest.mark.parametrize(
    "scorer", [lambda model, X, y: model.coef_.sum(), lambda model, X, y: np.mean(X)]
)
def test_a_scorer_that_needs_the_model_or_the_data_is_refused(search, scorer):
    with pytest.raises(ValueError, match="Pass it as `scoring`"):
        search.run_.rescore(scorer)


def test_without_predictions_the_error_says_how_to_keep_them():
    run = gridrun.GridSearchCV(LogisticRegression(), GRID).fit(X, y).run_
    for call in (run.predictions, partial(run.pooled, macro_f1), partial(run.rescore, "f1")):
        with pytest.raises(ValueError, match="keep_predictions=True"):
            call()


@pytest.mark.filterwarnings("ignore")
def test_a_failed_candidate_has_no_pooled_score():
    run = kept(LogisticRegression(), {"C": [-1, 1]}, X, y).run_
    assert run.pooled(macro_f1).isna().tolist() == [True, False]
    assert run.rescore("accuracy").index.tolist() == [1, 0]
    with pytest.raises(ValueError, match="Candidate 0 has no predictions"):
        run.predictions(0)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_class_that_a_fold_never_saw_has_probability_zero():
    rare = np.array(["lone", *y[1:]])
    search = kept(LogisticRegression(), {"C": [1]}, X, rare)
    table = search.run_.predictions()[["proba_lone", "proba_no", "proba_yes"]]
    assert np.array_equal(table, out_of_fold(search, X, rare, "predict_proba")[0])


def test_several_outputs():
    X, Y = make_regression(60, 4, n_targets=2, noise=5, random_state=0)
    search = kept(Ridge(), {"alpha": [1]}, X, Y)
    [expected] = out_of_fold(search, X, Y)
    assert np.array_equal(search.run_.predictions()[["y_pred_0", "y_pred_1"]], expected)
    assert search.run_.pooled(metrics.r2_score)[0] == metrics.r2_score(Y, expected)

    X, Y = make_multilabel_classification(60, n_classes=3, random_state=0)
    search = kept(KNeighborsClassifier(), {"n_neighbors": [5]}, X, Y)
    [expected] = out_of_fold(search, X, Y, "predict_proba")
    assert np.array_equal(search.run_.predictions()["proba_2_1"], expected[2][:, 1])
    areas = model_selection.cross_val_score(KNeighborsClassifier(), X, Y, cv=CV, scoring="roc_auc")
    assert search.run_.rescore("roc_auc")["mean_score"][0] == areas.mean()


def test_no_target():
    run = kept(KMeans(random_state=0), {"n_clusters": [2]}, X).run_
    assert list(run.predictions()) == ["row", "split", "y_pred"]
    with pytest.raises(ValueError, match="no `y`"):
        run.pooled(metrics.rand_score)


def test_pooled_takes_a_scorer_as_it_takes_its_name():
    run = kept(LogisticRegression(), GRID, X, y).run_
    assert list(run.pooled(metrics.get_scorer("roc_auc"))) == list(run.pooled("roc_auc"))


def test_the_run_of_cross_val_predict_says_where_its_predictions_are():
    gridrun.cross_val_predict(LogisticRegression(), X, y)
    with pytest.raises(ValueError, match="returns its predictions"):
        gridrun.load_run().pooled("accuracy")
