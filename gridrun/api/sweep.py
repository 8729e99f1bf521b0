"""Any function over a grid and seeds."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, Literal

from sklearn.model_selection import ParameterGrid

from gridrun.api.calls import budget_spent
from gridrun.api.experiment import Experiment
from gridrun.api.spaces import refuse_large_grid
from gridrun.config import Cache, ProgressMode, resolve
from gridrun.results.run import Run
from gridrun.store.ledger import Ledger


def sweep(
    function: Callable[..., Any],
    grid: Any,
    *,
    fixed: Mapping[str, Any] | None = None,
    seeds: int | Iterable[int] | None = None,
    n_jobs: int | None = None,
    on_error: Literal["warn", "raise"] = "warn",
    cache: Cache | None = None,
    timeout: float | None = None,
    time_budget: float | None = None,
    progress: ProgressMode | None = None,
) -> Run:
    """Call `function(**fixed, **params)` for each point of a grid: cached, resumable, in parallel.

    Parameters
    ----------
    function
        Returns a number, or a dict of numbers, strings and arrays.
    grid
        A dict of lists, or a list of such dicts.
    fixed
        Arguments of every call. They are hashed once and sent to each worker once. Each call gets
        its own copy, except that an array above 1 MB is lent read-only.
    seeds
        Whole numbers, or how many to count from 0. Each point is then called with each `seed=`.
    n_jobs
        As in joblib.
    on_error
        "warn" records a failed call and goes on; "raise" stops at the first.

    Returns
    -------
    Run
        Its `table()` has the mean and standard error over seeds, and `tasks()` each call.
    """
    options = resolve(cache=cache, timeout=timeout, time_budget=time_budget, progress=progress)
    if on_error not in ("warn", "raise"):
        raise ValueError(f"on_error must be 'warn' or 'raise'. Got {on_error!r} instead.")
    if not isinstance(n_jobs, Integral | None):
        raise ValueError(f"n_jobs must be a whole number or None. Got {n_jobs!r} instead.")
    fixed, seed_list, points = dict(fixed or {}), _seed_list(seeds), ParameterGrid(grid)
    refuse_large_grid(grid, len(seed_list or [None]))
    if not len(points):
        raise ValueError("The grid is empty. Give a dict of lists, or {} for a single call.")
    for space in points.param_grid:
        _check_call(function, [*fixed, *space, *(["seed"] if seed_list else [])])
    name = getattr(function, "__name__", type(function).__name__)
    experiment = Experiment(
        "sweep", name, function, fixed, grid, options, n_jobs, raises=on_error == "raise"
    )
    ledger = experiment.run(lambda: list(points), seed_list)
    _warn_of_gaps(ledger)
    return Run(ledger)


def _seed_list(seeds: Any) -> list[int] | None:
    if seeds is None:
        return None
    listed = list(seeds) if isinstance(seeds, Iterable) else seeds
    listed = list(range(int(seeds))) if isinstance(seeds, Integral) else listed
    is_whole = isinstance(listed, list) and all(isinstance(seed, Integral) for seed in listed)
    if not listed or not is_whole or len(set(listed)) < len(listed):
        raise ValueError(
            f"seeds must be a count, or a list of different whole numbers. Got {seeds!r} instead."
        )
    return [int(seed) for seed in listed]


def _check_call(function: Any, names: list[str]) -> None:
    if not callable(function):
        raise TypeError(f"The first argument must be a function. Got {function!r} instead.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{twice[0]!r} is given twice. Keep it in one of grid, fixed and seeds.")
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled functions may have none
        return
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        raise TypeError(
            f"The function cannot be called with {names}: {error}. "
            f"Its parameters are {list(signature.parameters)}."
        ) from None


def _warn_of_gaps(ledger: Ledger) -> None:
    [records], counts = ledger.records, ledger.counts()
    failures = [record.failure for record in records if record and record.failure]
    if failures:
        warnings.warn(
            f"{counts.failed} of {counts.total} calls failed; `tasks()` lists them. "
            f"The first:\n{failures[0].details}",
            stacklevel=3,
        )
    if left := records.count(None):
        warnings.warn(f"{budget_spent(left, 'call')} Call sweep again to go on.", stacklevel=3)
