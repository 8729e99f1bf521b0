"""Folds, held compactly and named by their rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

_SHORT = 500  # rows, below which packing costs more than it saves


class Rows:
    """Row numbers. Long runs are kept as their ends, so leave-one-out takes linear memory."""

    __slots__ = ("_are_runs", "_numbers", "digest", "size")

    def __init__(self, rows: Any) -> None:
        numbers = np.asarray(rows)
        if numbers.dtype == bool:
            numbers = np.flatnonzero(numbers)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise IndexError(
                "Each fold of `cv` must be two one-dimensional arrays of row numbers, not "
                f"{numbers.dtype} of shape {numbers.shape}."
            )
        numbers = numbers.astype(np.int64, copy=False)
        self.size = len(numbers)
        self._are_runs = False
        if self.size > _SHORT:
            breaks = np.flatnonzero(numbers[1:] != numbers[:-1] + 1)
            self._are_runs = 16 * (len(breaks) + 1) < self.size
        if self._are_runs:
            firsts, lasts = np.append(0, breaks + 1), np.append(breaks, self.size - 1)
            numbers = np.stack([numbers[firsts], numbers[lasts] + 1])
        is_small = not numbers.size or np.abs(numbers).max() < 2**31
        self._numbers = numbers.astype(np.int32 if is_small else np.int64)
        self.digest = xxh3_128_hexdigest(
            self._numbers.data.cast("B") if self.size else b"", 2 * self._are_runs + int(is_small)
        )

    def array(self) -> NDArray[np.intp]:
        if not self._are_runs:
            return self._numbers.astype(np.intp)
        starts, stops = self._numbers.astype(np.intp)
        lengths = stops - starts
        rows: NDArray[np.intp] = np.repeat(stops - np.cumsum(lengths), lengths)
        return rows + np.arange(self.size)


@dataclass(frozen=True, slots=True)
class Fold:
    train: Rows
    test: Rows
    targets: Rows | None = None  # a permutation that `y` is read through

    @property
    def key(self) -> str:
        names = self.train.digest, self.test.digest, self.targets.digest if self.targets else ""
        return xxh3_128_hexdigest("".join(names).encode())


def as_folds(splits: Iterable[tuple[Any, Any]]) -> list[Fold]:
    return [Fold(Rows(train), Rows(test)) for train, test in splits]
