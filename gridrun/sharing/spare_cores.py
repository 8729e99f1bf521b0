"""Letting the refit use the cores that the search has freed, where the model stays identical."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gridrun.fitting.templates import class_name, last_step
from gridrun.sharing.rule import sklearn_classes

# Each tree has its seed before any is grown, so threads change nothing.
_FORESTS = sklearn_classes(
    "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor"
)
_FEWEST_ROWS = 2000  # below, the threads mostly wait for the GIL


@contextmanager
def spare_cores(estimator: Any, rows: int, cores: int) -> Iterator[None]:
    model = last_step(estimator)
    if class_name(type(model)) not in _FORESTS or model.n_jobs is not None or rows < _FEWEST_ROWS:
        yield
        return
    model.n_jobs = cores
    try:
        yield
    finally:
        model.n_jobs = None  # threads would add up its predictions in any order
