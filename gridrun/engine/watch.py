"""All that a task does besides its result: warnings, reads and random draws."""

import time
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from gridrun.config import Options, configure_context
from gridrun.engine.entropy import Entropy
from gridrun.engine.stream import Stream
from gridrun.engine.warned import Filter, Recorder
from gridrun.keys import Reads, note_reads
from gridrun.store.records import Record, Warned

T = TypeVar("T")

current_watch: ContextVar["Watch | None"] = ContextVar("gridrun_watch", default=None)


@dataclass(frozen=True)
class Surroundings:
    """The caller's settings, which hold in each task wherever it runs."""

    filters: list[Filter]
    float_errors: dict[str, Any]
    options: Options  # for searches nested in a task
    generators: Sequence[Any]


@dataclass(frozen=True)
class Exposure:
    """What a candidate's fingerprint says that its tasks might do."""

    paths: Collection[str] = ()
    foreign: bool = True  # it runs code that may draw from `random` or PyTorch
    common_state: Sequence[Any] = ()  # containers that all of its fits hold


@dataclass(slots=True)
class Shared(Generic[T]):
    """Work done once, with the effects that each task that uses it must also show."""

    value: T
    seconds: float
    warnings: list[Warned] = field(default_factory=list)
    reads: dict[str, str] = field(default_factory=dict)
    generator_state: Any = None  # set if it drew from or seeded the global generator
    used_seed: bool = False
    self_seeded: bool = False
    used_entropy: bool = False
    reusable: bool = True


class Watch:
    def __init__(self, surroundings: Surroundings, exposure: Exposure, seed: int) -> None:
        self.seed = seed
        self.stream = Stream(seed)
        self.entropy = Entropy(exposure.foreign, [*surroundings.generators, *exposure.common_state])
        self.recorder = Recorder(surroundings.filters)
        self._reads = Reads(exposure.paths)
        self._surroundings = surroundings

    def run(self, task: Callable[[], T]) -> T:
        def watched() -> T:
            current_watch.set(self)
            configure_context(self._surroundings.options)
            np.seterr(**self._surroundings.float_errors)
            with self._reads, self.recorder, self.entropy, self.stream:
                return task()

        return copy_context().run(watched)  # which undoes the three settings

    def fill(self, record: Record) -> None:
        record.warnings = self.recorder.seen
        record.reads = self._reads.found
        record.used_global_generator = self.stream.used
        record.used_entropy = self.stream.unrepeatable or self.entropy.used

    def start_over(self) -> None:
        """Forget an attempt that was given up."""
        self.recorder.seen.clear()
        self.stream.rewind()

    def share(self, make: Callable[[], T]) -> Shared[T]:
        """Do work that other tasks may `reuse`."""
        stream, seen = self.stream, self.recorder.seen
        position, already = stream.position(), len(seen)
        started = time.perf_counter()
        with Reads(()) as reads:
            value = make()
        shared = Shared(value, time.perf_counter() - started, seen[already:], reads.found)
        if stream.position() != position:
            shared.generator_state = np.random.get_state(legacy=False)
        shared.used_seed, shared.self_seeded = stream.used, stream.self_seeded
        shared.used_entropy = stream.unrepeatable or stream.guest_drew() or self.entropy.used
        shared.reusable = not self.entropy.seeded_others
        return shared

    def reuse(self, shared: Shared[T]) -> T:
        for warned in shared.warnings:
            self.recorder.add(warned)
        if shared.reads:
            note_reads(shared.reads)
        if shared.generator_state and not self.stream.is_guest:
            np.random.set_state(shared.generator_state)
            self.stream.self_seeded |= shared.self_seeded
        self.stream.used |= shared.used_seed
        self.entropy.sources += shared.used_entropy
        return shared.value
