"""Work so small that starting workers or opening the cache could cost more than it."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from benchmarks.rows import Row, Section, Setting, Work
from benchmarks.searches import prepare_search, public_name
from benchmarks.workloads import Workload


def four_by_five(folder: Path | None) -> Workload:
    return Workload(SVC(), {"C": [0.1, 1, 10, 100]}, load_iris(return_X_y=True), cv=5)


def prepare_loop(setting: Setting) -> Work:
    cross_val_score = public_name(setting.contender, "cross_val_score")
    X, y = load_iris(return_X_y=True)
    return lambda: [cross_val_score(SVC(C=C), X, y) for C in np.logspace(-2, 3, 200)]


SMALL = Section(
    "small",
    "Four candidates × five folds on iris, and 200 different `cross_val_score` calls in a loop.",
    [
        Row("serial", partial(prepare_search, four_by_five, n_jobs=None)),
        Row("all-cores", partial(prepare_search, four_by_five, n_jobs=-1)),
        Row("loop", prepare_loop),
    ],
)
