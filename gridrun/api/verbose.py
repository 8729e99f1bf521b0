"""The line for each task that `verbose` above 1 asks for, laid out like scikit-learn's."""

from collections.abc import Callable
from functools import partial
from typing import Any

from joblib.logger import short_format_time

from gridrun.fitting.batch import ModelBatch
from gridrun.store.records import Record

_WIDTH = 80


def print_task(verbose: int) -> Callable[[ModelBatch, int, Record], None] | None:
    return partial(_print, verbose) if verbose > 1 else None


def _print(verbose: int, batch: ModelBatch, task: int, record: Record) -> None:
    listing, request = batch.listing, batch.work.request
    candidate, fold = listing.task_candidates[task], listing.task_folds[task]
    params = batch.work.candidates[candidate].params
    tag = "CV"
    if verbose > 2 and params is not None:
        tag += f" {listing.splits[fold] + 1}/{listing.splits[-1] + 1}"
        tag += f"; {candidate + 1}/{len(listing.rows)}" if verbose > 9 else ""
    settings = ", ".join(f"{name}={value}" for name, value in sorted((params or {}).items()))
    if verbose > 9:
        print(f"[{tag}] START {settings}".ljust(_WIDTH, "."))
    text = f"{settings};" if settings else ""
    if verbose > 2:
        train = request.scoring.shape(record.train or {}) if request.train_scores else None
        text += _scores(request.scoring.shape(record.test), train)
    text += f" total time={short_format_time(record.fit_time + record.score_time)}"
    opening = f"[{tag}] END "
    print(opening + text.rjust(_WIDTH - len(opening), "."))


def _scores(test: Any, train: Any) -> str:
    def pair(test: float, train: float | None) -> str:
        return f"({'' if train is None else f'train={train:.3f}, '}test={test:.3f})"

    if isinstance(test, dict):
        return "".join(
            f" {name}: {pair(test[name], train and train[name])}" for name in sorted(test)
        )
    return f", score={test:.3f}" if train is None else f", score={pair(test, train)}"
