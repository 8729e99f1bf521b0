"""Grids and samples of candidates, at sizes where scikit-learn's own counting overflows."""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.utils import check_random_state

from gridrun.engine.batch import refuse_if_too_large


def _sizes(spaces: Iterable[Mapping[str, Any]]) -> list[int]:
    return [math.prod(map(len, space.values())) for space in spaces]


def refuse_large_grid(grid: Any, folds: int) -> None:
    size = sum(_sizes(ParameterGrid(grid).param_grid))
    remedy = f"The grid has {size:,} candidates: sample from it with RandomizedSearchCV."
    refuse_if_too_large(size * max(folds, 1), remedy)


class Sampler(ParameterSampler):
    """Draws as `ParameterSampler` does, wherever that works."""

    def __len__(self) -> int:
        return int(self.n_iter if self.overflows else super().__len__())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if not self.overflows:
            yield from super().__iter__()
            return
        # Among so many, a candidate drawn twice is out of the question.
        generator, spaces = check_random_state(self.random_state), self.param_distributions
        sizes = _sizes(spaces)
        for _ in range(self.n_iter):
            space = spaces[generator.choice(len(spaces), p=[size / sum(sizes) for size in sizes])]
            yield {name: space[name][generator.randint(len(space[name]))] for name in sorted(space)}

    @property
    def overflows(self) -> bool:
        return self._is_all_lists() and (
            sum(_sizes(ParameterGrid(self.param_distributions).param_grid)) > sys.maxsize
        )
