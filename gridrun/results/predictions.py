"""Kept out-of-fold predictions: as a table, pooled over folds, and scored anew."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from gridrun.responses import RESPONSE_METHODS, Responder
from gridrun.results.standings import Standings
from gridrun.results.tables import candidate_table
from gridrun.results.text import unknown
from gridrun.store.ledger import Entry

Kept = dict[str, Any]

_COLUMNS = {
    "y_true": "y_true",
    "predict": "y_pred",
    "predict_proba": "proba",
    "decision_function": "decision",
}


def prediction_table(standings: Standings, candidate: int | None) -> pd.DataFrame:
    _require_kept(standings)
    position = standings.require_best() if candidate is None else standings.position(candidate)
    entries = [standings.entries[task] for task in np.flatnonzero(standings.owners == position)]
    folds = [
        kept | {"split": np.full(len(kept["rows"]), entry.split)}
        for entry in entries
        if (kept := _kept(entry))
    ]
    if not folds:
        raise ValueError(
            f"Candidate {standings.rows[position]} has no predictions, since its tasks failed or "
            "have not run. `tasks()` shows which."
        )
    pool = _pool(folds)
    columns = {"row": pool["rows"], "split": pool["split"]}
    for key, title in _COLUMNS.items():
        if pool.get(key) is not None:
            by_class = key in ("predict_proba", "decision_function")
            columns |= _spread(title, pool[key], pool["classes"] if by_class else None)
    return pd.DataFrame(columns)


def pooled_scores(standings: Standings, metric: str | Callable[..., Any], method: str) -> pd.Series:
    _require_kept(standings)
    judge = _pool_judge(standings, metric, method)
    by_candidate: dict[int, list[Kept]] = {row: [] for row in standings.rows.tolist()}
    for entry in standings.entries:
        by_candidate[entry.row].append(_kept(entry))
    scores = [judge(_pool(folds)) if all(folds) else np.nan for folds in by_candidate.values()]
    name = metric if isinstance(metric, str) else getattr(metric, "__name__", None)
    return pd.Series(scores, pd.Index(standings.rows, name="candidate"), name=name)


def rescored_table(standings: Standings, scoring: Any) -> pd.DataFrame:
    _require_kept(standings)
    score = _scorer(standings, scoring)
    found: list[Any] = [score(kept) if (kept := _kept(e)) else {} for e in standings.entries]
    scores = [value if isinstance(value, dict) else {"score": value} for value in found]
    rescored = Standings(standings.ledger, standings.entries, scores)
    return candidate_table(rescored, next(iter(rescored.scores)))


def _kept(entry: Entry) -> Kept:
    return (entry.record and entry.record.predictions) or {}


def _require_kept(standings: Standings) -> None:
    if standings.ledger.header.kind == "sweep":
        raise ValueError("A sweep has no predictions. `tasks()` has what its function returned.")
    if standings.ledger.header.kind == "cross_val_predict":
        raise ValueError("cross_val_predict returns its predictions. Call it again to get them.")
    if not any(_kept(entry) for entry in standings.entries):
        raise ValueError(
            "This run holds no predictions. Pass keep_predictions=True and run it again: that "
            "fits the tasks once more, and from then on their predictions are stored."
        )


def _pool_judge(standings: Standings, metric: Any, method: str) -> Callable[[Kept], Any]:
    if isinstance(metric, str) or type(metric).__module__.startswith("sklearn.metrics"):
        return _scorer(standings, metric)
    if not callable(metric):
        raise TypeError(
            "`metric` must be a function of (y_true, y_pred), a scorer or the name of a scorer. "
            f"Got {metric!r} instead."
        )

    def judge(pool: Kept) -> Any:
        if method not in _methods(pool):
            raise unknown("kept method", method, _methods(pool))
        return metric(_targets(pool), pool[method])

    return judge


def _methods(kept: Kept) -> list[str]:
    return [method for method in RESPONSE_METHODS if kept.get(method) is not None]


def _targets(kept: Kept) -> Any:
    if kept["y_true"] is None:
        raise ValueError("This run had no `y`, so there is nothing to hold predictions against.")
    return kept["y_true"]


class _NoFeatures:
    """Stands for X, so that a scorer which looks into it fails instead of giving a wrong number."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AttributeError("X is not stored")

    __array__ = __getattr__ = __getitem__ = __iter__ = __len__ = _refuse


def _scorer(standings: Standings, scoring: Any) -> Callable[[Kept], Any]:
    from sklearn.metrics import check_scoring
    from sklearn.utils import Tags, TargetTags

    if scoring is None:
        raise ValueError("`scoring` must name a scorer: the estimator's own `score` needs a fit.")
    scorer = check_scoring(scoring=scoring)
    tags = Tags(standings.ledger.header.estimator_type, TargetTags(required=False))

    def score(kept: Kept) -> Any:
        responder = Responder(lambda name: kept[name], _methods(kept), tags, kept["classes"])
        try:
            return scorer(responder, _NoFeatures(), _targets(kept))
        except AttributeError as error:
            raise ValueError(
                f"The scorer needs more than the kept answers of {_methods(kept)} ({error}). "
                "Pass it as `scoring` to the search instead."
            ) from error

    return score


def _pool(folds: list[Kept]) -> Kept:
    """The folds as one, in the order of the data's rows, as `cross_val_predict` has them."""
    classes = folds[0]["classes"]
    has_one_output = isinstance(classes, np.ndarray) and classes.ndim == 1
    if has_one_output and any(not np.array_equal(fold["classes"], classes) for fold in folds):
        classes = np.unique(np.concatenate([fold["classes"] for fold in folds]))
        folds = [_with_classes(fold, classes) for fold in folds]
    order = np.argsort(np.concatenate([fold["rows"] for fold in folds]), kind="stable")
    shared = [key for key in folds[0] if all(fold.get(key) is not None for fold in folds)]
    pool = {key: _stack([f[key] for f in folds], order) for key in shared if key != "classes"}
    return {"y_true": None, "classes": classes} | pool


def _with_classes(fold: Kept, classes: Any) -> Kept:
    """Add a column for each class that the fold's training rows lacked."""
    widened = dict(fold)
    for method in ("predict_proba", "decision_function"):
        answer = widened.pop(method, None)
        if answer is not None and answer.shape[1:] == (len(fold["classes"]),):
            never = 0 if method == "predict_proba" else np.finfo(answer.dtype).min
            widened[method] = np.full((len(answer), len(classes)), never, answer.dtype)
            widened[method][:, np.searchsorted(classes, fold["classes"])] = answer
    return widened


def _stack(parts: list[Any], order: Any) -> Any:
    if isinstance(parts[0], list) and np.ndim(parts[0][0]) == 2:  # probabilities for each output
        return [_stack(list(output), order) for output in zip(*parts, strict=True)]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")[order]
    return np.concatenate(parts)[order]


def _spread(title: str, values: Any, classes: Any) -> dict[str, Any]:
    """One-dimensional columns, named after their class or output."""
    if isinstance(values, list):
        columns: dict[str, Any] = {}
        for number, output in enumerate(values):
            own = classes[number] if isinstance(classes, list) else None
            columns |= _spread(f"{title}_{number}", output, own)
        return columns
    values = values.toarray() if sparse.issparse(values) else values
    if values.ndim == 1:
        return {title: values}
    flat = values.reshape(len(values), -1).T
    is_by_class = isinstance(classes, np.ndarray) and classes.shape == (len(flat),)
    names = classes if is_by_class else range(len(flat))
    return {f"{title}_{name}": column for name, column in zip(names, flat, strict=True)}
