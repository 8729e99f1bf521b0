"""Every public function and search beside its scikit-learn twin."""

from functools import partial
from typing import Any

from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression

from benchmarks.rows import GRIDRUN, Row, Section, Setting, Work
from benchmarks.searches import public_name
from benchmarks.workloads import scaled

STRENGTHS = [0.001, 0.01, 0.1, 1, 10, 100]
GRID = {"model__C": STRENGTHS}
SAMPLED = {"param_distributions": GRID, "random_state": 0}
OPTIONS: dict[str, dict[str, Any]] = {
    "GridSearchCV": {"param_grid": GRID},
    "RandomizedSearchCV": {**SAMPLED, "n_iter": 4},
    "HalvingGridSearchCV": {"param_grid": GRID, "random_state": 0},
    "HalvingRandomSearchCV": {**SAMPLED, "n_candidates": 6, "min_resources": "exhaust"},
    "cross_validate": {"return_train_score": True},
    "cross_val_score": {},
    "cross_val_predict": {"method": "predict_proba"},
    "validation_curve": {"param_name": "model__C", "param_range": STRENGTHS},
    "learning_curve": {"shuffle": True, "random_state": 0},
    "permutation_test_score": {"n_permutations": 10},
    "nested_cv": {},
}


def prepare_call(name: str, size: str, setting: Setting) -> Work:
    if size == "small":
        (X, y), n_jobs = load_iris(return_X_y=True), None
    else:
        X, y = make_classification(50_000, 40, n_informative=20, random_state=0)
        n_jobs = setting.n_jobs
    model = scaled(LogisticRegression(max_iter=1000))
    options = {**OPTIONS[name], "n_jobs": n_jobs}
    if name == "nested_cv":
        search = public_name(setting.contender, "GridSearchCV")(model, GRID, cv=3)
        outer = name if setting.contender == GRIDRUN else "cross_val_score"
        return partial(public_name(setting.contender, outer), search, X, y, cv=3, **options)
    if name.endswith("SearchCV"):
        return partial(public_name(setting.contender, name)(model, **options).fit, X, y)
    return partial(public_name(setting.contender, name), model, X, y, **options)


INTERFACES = Section(
    "interfaces",
    "A scaler and a logistic regression. Small: iris, `n_jobs=None`. Large: 50,000 × 40 "
    "generated values. The twin of `nested_cv` is `cross_val_score(GridSearchCV(...))`.",
    [
        Row(f"{name}-{size}", partial(prepare_call, name, size))
        for name in OPTIONS
        for size in ("small", "large")
    ],
)
