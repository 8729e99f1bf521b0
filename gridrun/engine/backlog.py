"""Which of a plan's units a free worker takes next.

A worker walks along the plan, where neighbours share work. One that has run out starts on the
largest stretch that is left. A unit that is long enough to hold up the end goes before either.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gridrun.engine.plan import Plan

SLICE_SECONDS = 0.1  # of work handed out at once, where units are short
_LARGEST_SLICE = 2000
_FEW = 50


class Backlog:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._kinds = np.array([unit.kind for unit in plan.units], dtype=int)
        self._bonds = np.array([unit.bond for unit in plan.units])
        self._weights = np.zeros(self._kinds.max(initial=0) + 1)
        self._weights[self._kinds] = [unit.weight for unit in plan.units]
        self._seconds = [0.0] * len(self._weights)
        self._runs = [0] * len(self._weights)
        self._waiting = np.ones(len(plan.units), dtype=bool)
        self._cursors: dict[int, int] = {}
        self.left = len(plan.units)

    def take(self, slot: int, workers: int) -> Sequence[int]:
        if workers == 1 and self.left <= _FEW:  # there is nothing to balance
            return self._hand_out(slot, int(self._waiting.argmax()), True)
        costs, measured = self._costs()
        share = costs.sum() / workers
        start = self._start(slot, costs, share, workers)
        seconds = np.cumsum(costs[start : start + _LARGEST_SLICE])
        return self._hand_out(slot, start, measured & (seconds <= min(SLICE_SECONDS, share / 3)))

    def _hand_out(self, slot: int, start: int, within: bool | NDArray[np.bool_]) -> Sequence[int]:
        fits = np.append(self._waiting[start : start + _LARGEST_SLICE] & within, False)
        stop = start + max(1, int(fits.argmin()))
        self._waiting[start:stop] = False
        self._cursors[slot] = stop
        self.left -= stop - start
        return range(start, stop)

    def give_back(self, slot: int, units: Sequence[int]) -> None:
        if units:
            self._waiting[list(units)] = True
            self._cursors[slot] = units[0]
            self.left += len(units)

    def observe(self, unit: int, seconds: float) -> None:
        kind = self.plan.units[unit].kind
        self._seconds[kind] += seconds
        self._runs[kind] += 1

    def seconds_left(self, running: Sequence[int] = ()) -> float | None:
        """Of one worker's time, counting half of each running unit."""
        by_kind, measured = self._costs_by_kind()
        waiting = by_kind[self._kinds[self._waiting]].sum()
        return float(waiting + by_kind[self._kinds[list(running)]].sum() / 2) if measured else None

    def _costs_by_kind(self) -> tuple[NDArray[np.float64], bool]:
        runs = np.array(self._runs)
        seen = runs > 0
        if not seen.any():
            return self._weights, False
        means = np.array(self._seconds) / np.maximum(runs, 1)
        rate = means[seen].sum() / self._weights[seen].sum()
        return np.where(seen, means, self._weights * rate), True

    def _costs(self) -> tuple[NDArray[np.float64], bool]:
        by_kind, measured = self._costs_by_kind()
        return by_kind[self._kinds] * self._waiting, measured

    def _start(self, slot: int, costs: NDArray[np.float64], share: float, workers: int) -> int:
        if self.plan.in_order or workers == 1:
            return int(self._waiting.argmax())
        cursor = self._cursors.get(slot, len(costs))
        if cursor >= len(costs) or not self._waiting[cursor]:
            cursor = self._new_stretch(costs)
        longest = int(costs.argmax())
        # Leaving shared work behind means doing it again, so that waits for the last moment.
        is_attached = self._bonds[[cursor, longest, (longest + 1) % len(costs)]].max() > 1
        urgent_from = share - costs[cursor] if is_attached else share / 3
        holds_up_the_end = costs[longest] > max(urgent_from, 1.5 * costs[cursor])
        return longest if holds_up_the_end else cursor

    def _new_stretch(self, costs: NDArray[np.float64]) -> int:
        edges = np.flatnonzero(np.diff(self._waiting, prepend=False, append=False))
        starts, stops = edges[::2], edges[1::2]
        walked = np.isin(starts, list(self._cursors.values()))
        gains = np.add.reduceat(costs, starts) / np.where(walked, 2, 1)
        best = int(gains.argmax())
        start, stop = int(starts[best]), int(stops[best])
        if not walked[best]:
            return start
        # Take over the far part, cut where least is shared and as near the middle as that allows.
        quarter = (stop - start) // 4
        cuts = np.arange(start + quarter, stop - quarter)
        return int(cuts[np.lexsort((abs(2 * cuts - start - stop), self._bonds[cuts]))[0]])
