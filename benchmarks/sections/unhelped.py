"""Searches where a sharing rule applies but does not pay, and so must cost nothing."""

from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from benchmarks.rows import GRIDRUN, SKLEARN, Section
from benchmarks.searches import search_row
from benchmarks.workloads import Workload, scaled


def easy_svm(folder: Path | None) -> Workload:
    """Few support vectors: libsvm needs almost none of the kernel matrix."""
    grid = {"model__C": [1, 10, 100, 1000], "model__gamma": [0.01, 0.03, 0.1]}
    return Workload(scaled(SVC()), grid, make_blobs(8000, 10, centers=2, random_state=0))


def binding_depths(folder: Path | None) -> Workload:
    """Every limit is reached, and an unlimited tree would be far deeper."""
    data = make_friedman1(30_000, noise=1, random_state=0)
    return Workload(DecisionTreeRegressor(random_state=0), {"max_depth": [2, 3, 4, 5, 6]}, data)


def binding_forest(folder: Path | None) -> Workload:
    model = RandomForestRegressor(n_estimators=30, random_state=0)
    return Workload(model, {"max_depth": [2, 3, 4]}, make_friedman1(4000, noise=1, random_state=0))


def many_ties(folder: Path | None) -> Workload:
    """Points on a small lattice: neighbours tie at every `k`."""
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(10_000, 6)).astype(float)
    y = X.sum(axis=1) + rng.normal(size=len(X)) > 6
    return Workload(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15, 25]}, (X, y))


def one_candidate(folder: Path | None) -> Workload:
    model = scaled(RandomForestRegressor(random_state=0))
    grid = {"model__n_estimators": [100], "model__max_depth": [10]}
    return Workload(model, grid, make_friedman1(2000, noise=1, random_state=0))


UNHELPED = Section(
    "unhelped",
    "Generated data on which sharing does not pay.",
    [
        search_row(build, contenders=(GRIDRUN, SKLEARN))
        for build in (easy_svm, binding_depths, binding_forest, many_ties, one_candidate)
    ],
)
