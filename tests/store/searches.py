"""A small search, and ways to look at the store that it fills."""

import sqlite3
import warnings
from contextlib import closing
from functools import cache

from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

import gridrun
from gridrun.store.folder import Store
from tests.oracle import assert_same, twin

X, y = load_iris(return_X_y=True)
SETTINGS = {"estimator": KNeighborsClassifier(), "cv": 3, "refit": False}
TASKS = 9


@cache
def _expected(first):
    grid = {"n_neighbors": [first, first + 4, first + 30]}
    return twin("GridSearchCV")(param_grid=grid, **SETTINGS).fit(X, y)


def search(first=1, **options):
    """Check its scores, and return how many were reused, and the warnings."""
    theirs = _expected(first)
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = gridrun.GridSearchCV(param_grid=theirs.param_grid, **SETTINGS, **options).fit(X, y)
    assert_same(ours, theirs)
    assert all(each.category is gridrun.CacheWarning for each in caught)
    return ours.run_.counts.cached, [str(each.message) for each in caught]


def settle(folder):
    """Move the logs into the database, as the end of the process would, and return its path."""
    store = Store(folder)
    store.commit()
    assert not store.logs.run_ids()
    return store.database.path


def connect(database):
    return closing(sqlite3.connect(database, isolation_level=None))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
