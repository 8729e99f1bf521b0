"""Out-of-fold predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection._validation import _check_is_permutation, _enforce_prediction_order
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.validation import _num_samples

from gridrun.api.evaluator import Proposal
from gridrun.api.functions import check_arguments, like_sklearn
from gridrun.config import Cache, ProgressMode


@like_sklearn
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str | None = "2*n_jobs",
    method: str = "predict",
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
) -> Any:
    """scikit-learn's `cross_val_predict`, cached and resumable, with the options of `set_config`.

    The predictions are its result, so they are stored.
    """
    arguments = check_arguments("cross_val_predict", locals() | {"verbose": 0}, None)
    splitting = replace(arguments)
    by_class = method != "predict" and y is not None
    if by_class:
        arguments.y = _class_numbers(arguments.y)
    with arguments.evaluator(method=method) as evaluator:
        folds = evaluator.folds(splitting.splits)
        rows = np.concatenate([fold.test.array() for fold in folds.value])
        if not _check_is_permutation(rows, _num_samples(arguments.X)):
            raise ValueError("cross_val_predict only works for partitions")
        records = evaluator.evaluate(Proposal([None], folds)).records
    stored = [record.predictions for record in records if record and record.predictions]
    parts = [
        _in_class_order(each[method], each["classes"], arguments.y, method)
        if by_class
        else each[method]
        for each in stored
    ]
    back = np.argsort(rows)
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format=parts[0].format)[back]
    if by_class and isinstance(parts[0], list):
        return [np.concatenate(output)[back] for output in zip(*parts, strict=True)]
    return np.concatenate(parts)[back]


def _class_numbers(y: Any) -> Any:
    y = np.asarray(y)
    if y.ndim == 2:
        return np.column_stack([LabelEncoder().fit_transform(column) for column in y.T])
    return LabelEncoder().fit_transform(y) if y.ndim == 1 else y


def _in_class_order(output: Any, classes: Any, y: Any, method: str) -> Any:
    """Give a column to each class, even one that the fold's training rows lacked."""
    if classes is None:
        raise AttributeError(f"method={method!r} needs an estimator with the attribute `classes_`.")
    if isinstance(output, list):
        return [_in_class_order(*each, method) for each in zip(output, classes, y.T, strict=True)]
    count = len(np.unique(y)) if y.ndim == 1 else y.shape[1]
    return _enforce_prediction_order(np.asarray(classes), output, count, method)
