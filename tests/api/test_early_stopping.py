import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from gridrun import EarlyStopping, cross_val_score
from tests.oracle import check_search

X, y = make_classification(300, flip_y=0.3, weights=[0.8], random_state=0)


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
@pytest.mark.parametrize(
    "booster",
    [
        XGBClassifier(n_estimators=500, n_jobs=1),
        LGBMClassifier(n_estimators=500, verbose=-1, n_jobs=1),
        LGBMRegressor(n_estimators=500, verbose=-1, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=500, random_state=0),
    ],
)
def test_stops_early_in_a_pipeline_in_a_search(booster):
    pipeline = make_pipeline(StandardScaler(), EarlyStopping(booster, rounds=3, random_state=0))
    grid = {"earlystopping__estimator__learning_rate": [0.1, 0.3]}
    weights = {"earlystopping__sample_weight": np.linspace(1, 2, 300)}
    search = check_search(pipeline, grid, X, y, weights, cv=2, error_score="raise")
    assert 0 <= search.best_estimator_[-1].best_iteration_ < 100


class Spy(HistGradientBoostingClassifier):
    def fit(self, X, y, sample_weight=None, **validation):
        self.train_, self.held_ = X[:, 0].astype(int), validation["X_val"][:, 0].astype(int)
        return super().fit(X, y, sample_weight, **validation)


ROWS = np.arange(300.0).reshape(-1, 1)


def test_holds_out_a_stratified_part_of_the_training_fold():
    def scorer(model, X_test, y_test):
        train, held = model.estimator_.train_, model.estimator_.held_
        assert sorted([*train, *held, *X_test[:, 0]]) == list(range(300))
        assert abs(y[held].mean() - y[train].mean()) < 0.02
        return len(held)

    model = EarlyStopping(Spy(max_iter=3), validation_fraction=0.2, random_state=0)
    assert (
        list(cross_val_score(model, ROWS, y, cv=3, scoring=scorer, error_score="raise")) == [40] * 3
    )


def test_respects_groups_and_time_order():
    groups = np.arange(300) // 7
    for shuffle in (True, False):
        model = EarlyStopping(Spy(max_iter=3), shuffle=shuffle, random_state=0)
        spy = model.fit(ROWS, y, validation_groups=groups).estimator_
        assert not set(groups[spy.train_]) & set(groups[spy.held_])
    assert list(model.fit(ROWS, y).estimator_.held_) == list(range(270, 300))


def test_reports_the_best_round():
    model = EarlyStopping(HistGradientBoostingRegressor(), rounds=4, random_state=0).fit(
        X, X[:, 0] * y
    )
    assert model.estimator_.n_iter_ == model.best_iteration_ + 4


def test_other_estimators_are_refused():
    with pytest.raises(TypeError, match="XGBoost, LightGBM or HistGradientBoosting"):
        EarlyStopping(SVC()).fit(X, y)


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], ["no", "yes"]])
def test_lightgbm_stops_alike_whatever_the_classes_are_called(labels):
    model = EarlyStopping(LGBMClassifier(verbose=-1, n_jobs=1), random_state=0)
    expected = model.fit(X, y).estimator_.best_score_
    assert model.fit(X, np.array(labels)[y]).estimator_.best_score_ == expected
