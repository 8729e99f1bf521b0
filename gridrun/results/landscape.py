"""What a plot shows, worked out apart from drawing it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gridrun.results import text
from gridrun.results.standings import Floats, Integers, Standings

Scale = Literal["linear", "log", "category"]

_UNSET = "(not set)"
_FEWEST_FOR_A_TREND = 3
_SMALLEST_LOG_RANGE = 4


@dataclass(frozen=True)
class Axis:
    """One parameter. Its levels are its distinct values: the numbers in order, then the rest."""

    name: str
    labels: list[str]  # by level
    numbers: list[float]  # of the first levels
    scale: Scale
    levels: Integers  # by candidate
    is_tuned: bool  # unlike a label, such as a permutation's number

    @property
    def places(self) -> Floats:
        """Where each level is drawn."""
        return np.array(
            range(len(self.labels)) if self.scale == "category" else self.numbers, float
        )

    def edge(self, candidate: int) -> str | None:
        """Which end of the values tried the candidate is at, if any."""
        level = self.levels[candidate]
        if not self.is_tuned or len(self.numbers) < _FEWEST_FOR_A_TREND:
            return None
        if level == 0:
            return "smallest"
        # After the largest number may come None, which usually means that there is no limit.
        return "largest" if level == len(self.numbers) - 1 and "None" not in self.labels else None


@dataclass(frozen=True)
class Landscape:
    """Arrays are by candidate."""

    title: str
    metric: str
    axes: list[Axis]
    mean: Floats  # NaN where there is nothing to draw
    sem: Floats
    fit_time: Floats
    early: NDArray[np.bool_]  # dropped by a race or by halving, so judged on less
    order: Integers  # of those with a mean, the best first
    best: int
    best_by_split: dict[int, float]

    def leaders(self, *axes: Axis) -> Integers:
        """The best candidate at each combination of levels, in the order of the levels."""
        levels = np.array([axis.levels[self.order] for axis in axes])
        return self.order[np.unique(levels, axis=1, return_index=True)[1]]

    def edge_notes(self) -> list[str]:
        return [
            f"{axis.name} = {axis.labels[axis.levels[self.best]]} is the {edge} value tried"
            for axis in self.axes
            if (edge := axis.edge(self.best))
        ]


def survey(
    standings: Standings, metric: str | None = None, params: str | Sequence[str] | None = None
) -> Landscape:
    metric = standings.metric(metric)
    best = standings.require_best(metric)
    mean, sem = standings.summary(metric)
    mean = np.where(np.isfinite(mean), mean, np.nan)
    order = np.array([best, *(c for c in standings.order(metric).tolist() if c != best)])
    scores = standings.scores[metric]
    own_tasks = np.flatnonzero(standings.owners == best)
    return Landscape(
        title=text.printable(standings.ledger.header.subject, 70),
        metric=text.shown(metric, 40),
        axes=_axes(standings, params),
        mean=mean,
        sem=sem,
        fit_time=standings.fit_times,
        early=standings.stages < standings.stages[best],
        order=order[~np.isnan(mean[order])],
        best=best,
        best_by_split={standings.entries[task].split: scores[task] for task in own_tasks},
    )


def _axes(standings: Standings, params: str | Sequence[str] | None) -> list[Axis]:
    columns = standings.labels | {
        name: [candidate.get(name, _UNSET) for candidate in standings.params]
        for name in standings.param_names
    }
    tuned = standings.param_names
    if params is None:
        every = (_axis(name, columns[name], bool(tuned)) for name in tuned or columns)
        return [axis for axis in every if len(axis.labels) > 1]
    names = [params] if isinstance(params, str) else list(params)
    for name in names:
        if name not in columns:
            raise text.unknown("parameter", name, columns)
    return [_axis(name, columns[name], name in tuned) for name in dict.fromkeys(names)]


def _axis(name: str, values: list[Any], is_tuned: bool) -> Axis:
    keys = [value if _is_finite_number(value) else str(value) for value in values]
    numbers = sorted({key for key in keys if not isinstance(key, str)})
    words = list({key: None for key in keys if isinstance(key, str)})
    level_of = {key: level for level, key in enumerate(numbers + words)}
    return Axis(
        name=text.shown(name, 40),
        labels=[text.shown(key, 30) for key in level_of],
        numbers=numbers,
        scale="category" if words else _scale(np.array(numbers, float)),
        levels=np.array([level_of[key] for key in keys], np.intp),
        is_tuned=is_tuned,
    )


def _is_finite_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _scale(numbers: Floats) -> Scale:
    if len(numbers) < _FEWEST_FOR_A_TREND:
        return "category"
    if _is_log_spaced(numbers):
        return "log"
    # A log axis has no place for the 0 of [0, 0.01, 0.1, 1].
    return "category" if numbers[0] == 0 and _is_log_spaced(numbers[1:], 30) else "linear"


def _is_log_spaced(numbers: Floats, smallest_range: float = _SMALLEST_LOG_RANGE) -> bool:
    if numbers[0] <= 0 or numbers[-1] < numbers[0] * smallest_range:
        return False
    return _unevenness(np.log(numbers)) < _unevenness(numbers)


def _unevenness(numbers: Floats) -> float:
    even = np.linspace(numbers[0], numbers[-1], len(numbers))
    return float(np.abs(numbers - even).mean() / (numbers[-1] - numbers[0]))
