"""The prefix rule's memory: a fold's rows after some steps, kept on a worker within a bound."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from scipy import sparse

from gridrun.engine.watch import Shared, Watch
from gridrun.fitting.data import Cut, Side
from gridrun.sharing.copies import faithful_copy, is_shareable, size_in_bytes
from gridrun.sharing.rule import StandDown
from gridrun.sharing.scores import FoldScores

_SPARE_BYTES = 32_000_000  # for stages other than the one in use


class Source:
    """Values that are made on first use and then lent: as they are, or as a copy."""

    def __init__(self, make: Callable[[Watch], Any], is_cut: bool = False) -> None:
        self._make = make
        self._is_cut = is_cut  # making them again is as good as a copy
        self._shared: Shared[Any] | None = None
        self._lent_to: Watch | None = None
        self.size = 0

    @classmethod
    def holding(cls, values: Any) -> "Source":
        source = cls(_gone)
        source._shared, source.size = Shared(values, 0.0), size_in_bytes(values)
        return source

    def lend(self, watch: Watch, harmless: bool) -> Any:
        if self._is_cut and not harmless:
            return self._make(watch)
        if self._shared is None:
            shared = watch.share(lambda: self._make(watch))
            if shared.generator_state or not shared.reusable:
                return shared.value  # a random transform is drawn anew for each task
            if shared.value is not None and not is_shareable(shared.value):
                if self._is_cut:
                    return shared.value
                raise StandDown
            self._shared, self.size = shared, size_in_bytes(shared.value)
        elif self._lent_to is not watch:
            watch.reuse(self._shared)
        self._lent_to = watch
        values = self._shared.value
        # Even scikit-learn sorts a sparse matrix's indices in place, which reorders later sums.
        return values if harmless and not sparse.issparse(values) else faithful_copy(values)

    def release(self) -> None:
        self._shared, self.size = None, 0


def _gone(watch: Watch) -> Any:
    raise StandDown


@dataclass
class Stage:
    """What the next step is fitted on and asked about."""

    X: Source
    y: Source
    parts: dict[Side, Source]  # `transform` of each side, which is not what `fit_transform` gave
    fitted: tuple[tuple[str | None, Any], ...] = ()
    effects: tuple[Shared[Any], ...] = ()
    seconds: float = 0.0
    is_held: bool = False  # an earlier step may have kept `X` itself, and predict from it

    @property
    def size(self) -> int:
        return self.X.size + sum(part.size for part in self.parts.values())


@dataclass
class FoldState:
    cut: Cut
    stages: dict[str, Stage] = field(default_factory=dict)  # by `Link.key`, least recent first
    scores: dict[Side, FoldScores] = field(default_factory=dict)

    def root(self) -> Stage:
        cut = self.cut
        parts: dict[Side, Source] = {
            "train": Source(lambda _: cut.X("train"), is_cut=True),
            "test": Source(lambda _: cut.X("test"), is_cut=True),
        }
        # One object for fitting and scoring, since distances take another path where `X is Y`.
        return Stage(parts["train"], Source(lambda _: cut.y("train"), is_cut=True), parts)


@dataclass
class Shelf:
    """What one rule keeps for one stage."""

    family: str | None = None
    for_family: dict[Hashable, Shared[Any]] = field(default_factory=dict)
    for_rows: dict[Hashable, Shared[Any]] = field(default_factory=dict)
    broken: bool = False


@dataclass
class Memory:
    """All that a worker keeps between tasks. Any of it may be dropped."""

    folds: dict[Hashable, FoldState] = field(default_factory=dict)  # least recent first
    shelves: dict[tuple[str, str], Shelf] = field(default_factory=dict)  # by stage, then rule
    for_call: dict[Hashable, Shared[Any]] = field(default_factory=dict)
    unshareable: set[str] = field(default_factory=set)  # keys of links
    valid: dict[str, bool] = field(default_factory=dict)  # by the digest of a step
    fitted_once: set[str] = field(default_factory=set)

    def turn_to(self, key: Hashable, cut: Callable[[], Cut]) -> FoldState:
        if key != next(reversed(self.folds), None):
            self.shelves.clear()
            state = self.folds.pop(key, None)
            while self.folds and self._size() > _SPARE_BYTES:
                del self.folds[next(iter(self.folds))]
            self.folds[key] = state or FoldState(cut())
        return self.folds[key]

    def make_room(
        self, fold: FoldState, needed: set[str], route: set[str], incoming: int = 0
    ) -> None:
        """Drop what is not `needed` if much is held, and what rules keep off the `route`."""
        self.shelves = {key: shelf for key, shelf in self.shelves.items() if key[0] in route}
        while len(self.folds) > 1 and self._size() + incoming > _SPARE_BYTES:
            del self.folds[next(iter(self.folds))]
        for key in [key for key in fold.stages if key not in needed]:
            if self._size() + incoming <= _SPARE_BYTES:
                break
            fold.stages.pop(key).X.release()

    def _size(self) -> int:
        folds = self.folds.values()
        overhead = 20_000  # a guess at a fitted step, which also bounds how many stages there are
        indices = sum(overhead + rows.nbytes for fold in folds for rows in fold.cut.rows.values())
        return indices + sum(overhead + s.size for fold in folds for s in fold.stages.values())
