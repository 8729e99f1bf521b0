"""The DataFrames of a run: one row per candidate, or one per task."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gridrun.results.standings import Floats, Integers, Standings, names_in, numeric_columns
from gridrun.store.ledger import Entry


def candidate_table(standings: Standings, metric: str | None = None) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for name in standings.scores:
        columns[f"mean_{name}"], columns[f"sem_{name}"] = standings.summary(name)
        columns[f"rank_{name}"] = standings.ranks(name)
    if len(set(standings.n_tasks.tolist())) > 1:
        columns["n_splits"] = standings.n_tasks
    columns.setdefault("mean_fit_time", standings.fit_times)
    if all(entry.record for entry in standings.entries):
        return by_candidate(standings, columns).iloc[standings.order(metric)]
    n_done, so_far = _so_far(standings, standings.metric(metric))
    order = np.lexsort([-so_far, standings.ranks(metric)])
    return by_candidate(standings, columns | {"n_done": n_done, "so_far": so_far}).iloc[order]


def _so_far(standings: Standings, metric: str) -> tuple[Integers, Floats]:
    """The number of each candidate's finished tasks, and their mean score."""
    done = np.array([entry.record is not None for entry in standings.entries])
    owners, size = standings.owners[done], len(standings.rows)
    n_done = np.bincount(owners, minlength=size)
    with np.errstate(invalid="ignore"):  # none is finished
        return n_done, np.bincount(owners, standings.scores[metric][done], size) / n_done


def by_candidate(standings: Standings, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Each candidate's parameters and labels, then `columns`, in the order of `cv_results_`."""
    everyone = np.arange(len(standings.rows))
    table = _frame(_described(standings, everyone, {}, columns))
    return table.set_axis(pd.Index(standings.rows, name="candidate"))


def task_table(standings: Standings) -> pd.DataFrame:
    ledger, entries = standings.ledger, standings.entries
    records = [entry.record for entry in entries]
    is_sweep = ledger.header.kind == "sweep"
    has_seeds = is_sweep and all(key.startswith("seed") for key in ledger.listings[0].fold_keys)
    first = {
        "candidate": standings.rows[standings.owners],
        "seed" if has_seeds else "split": _column([entry.split for entry in entries]),
    }
    train = numeric_columns([ledger.named(record.train) if record else {} for record in records])
    last = {f"train_{name}": values for name, values in train.items()} | {
        "fit_time": [record.fit_time if record else np.nan for record in records],
        "score_time": [record.score_time if record else np.nan for record in records],
        "status": [_status(entry) for entry in entries],
        "error": _column([r.failure.summary if r and r.failure else None for r in records]),
        "warnings": _column([_warnings(entry) for entry in entries]),
    }
    values: dict[str, Any] = {}
    for name in names_in([*standings.values, standings.scores]):
        title = _free(name, "test_", first | values | last) if is_sweep else f"test_{name}"
        if name in standings.scores:
            values[title] = standings.scores[name]
        else:
            values[title] = _column([task.get(name) for task in standings.values])
    table = _frame(_described(standings, standings.owners, first, values | last))
    return table.sort_values("candidate", kind="stable", ignore_index=True)


def _described(
    standings: Standings, positions: Integers, before: Mapping[str, Any], after: Mapping[str, Any]
) -> dict[str, Any]:
    """The parameters and labels of the candidates at `positions`, between other columns."""
    labels = {name: _column(values)[positions] for name, values in standings.labels.items()}
    reserved = {"candidate", *before, *labels, *after}
    columns = dict(before)
    for name in standings.param_names:
        taken = reserved | {*columns, *standings.param_names} if name in reserved else reserved
        values = [candidate.get(name, np.nan) for candidate in standings.params]
        columns[_free(name, "param_", taken)] = _column(values)[positions]
    return columns | labels | dict(after)


def _free(name: str, prefix: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"{prefix}{name}"
    return name


def _column(values: list[Any]) -> Any:
    kinds = {type(value) for value in values}
    if kinds in ({int}, {float}, {bool}, {int, float}):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    # Left to itself, pandas would turn the None among strings into NaN.
    dtypes = {name: getattr(values, "dtype", None) for name, values in columns.items()}
    return pd.DataFrame({name: pd.Series(columns[name], dtype=dtypes[name]) for name in columns})


def _status(entry: Entry) -> str:
    if entry.record is None:
        return "pending"
    if entry.record.failure:
        return "failed"
    return "cached" if entry.cached else "computed"


def _warnings(entry: Entry) -> list[str]:
    warnings = entry.record.warnings if entry.record else []
    return [f"{warned.categories[0].rpartition('.')[2]}: {warned.message}" for warned in warnings]
