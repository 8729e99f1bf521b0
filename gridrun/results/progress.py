"""How a running search is going. It starts no thread and never writes to stdout."""

import time

from gridrun.config import ProgressMode
from gridrun.results import text
from gridrun.results.displays import Display, Status, choose_display
from gridrun.results.leader import leader
from gridrun.store.ledger import Ledger

_SHORT_WORK = 2.0
# Counting and ranking each rest this many times as long as they took: together 1% of the run.
_REST = 200


class Progress:
    """Shows `ledger`, which the caller fills in place."""

    def __init__(self, ledger: Ledger, mode: ProgressMode) -> None:
        self._ledger = ledger
        self._mode = mode
        self._started = time.monotonic()
        self._display: Display | None = None
        self._next_draw = self._started + (0 if mode is True else _SHORT_WORK)
        self._next_ranking = self._started
        self._best = ""
        self._drawn = False

    def update(self, seconds_left: float | None) -> None:
        now = time.monotonic()
        if self._mode is False or now < self._next_draw:
            return
        display = self._chosen_display()
        if self._mode == "auto" and now - self._started < display.quiet_for:
            return
        if now >= self._next_ranking:
            self._best = leader(self._ledger)
            self._next_ranking = _after_rest(now)
        began = time.monotonic()
        left = "" if seconds_left is None else f"{text.duration(max(seconds_left, 1))} left"
        display.draw(self._status(left))
        # The first drawing pays for imports, which says nothing of the next one's cost.
        rested = _after_rest(began) if self._drawn else began
        self._next_draw = max(rested, began + display.pause(began - self._started))
        self._drawn = True

    def note(self, message: str) -> None:
        if self._mode is not False:
            self._chosen_display().note(text.printable(message))

    def close(self) -> None:
        if self._drawn or (self._mode is True and self._ledger.listings):
            self._best = leader(self._ledger)
            took = text.duration(time.monotonic() - self._started)
            self._chosen_display().finish(self._status(f"took {took}"))
        self._mode, self._drawn = False, False

    def _chosen_display(self) -> Display:
        self._display = self._display or choose_display()
        return self._display

    def _status(self, timing: str) -> Status:
        counts = self._ledger.counts()
        words = "; ".join(
            filter(None, [text.tally(counts), timing, self._best and f"best {self._best}"])
        )
        return Status(counts.cached + counts.computed + counts.failed, counts.total, words)


def _after_rest(began: float) -> float:
    now = time.monotonic()
    return now + (now - began) * _REST
