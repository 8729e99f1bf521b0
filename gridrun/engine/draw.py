"""The random draw of one call: fresh, decided by `np.random.seed`, or resumed."""

import os
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.random.mtrand import get_bit_generator
from xxhash import xxh3_64_hexdigest, xxh3_128_intdigest, xxh32_intdigest

from gridrun.engine.entropy import Entropy
from gridrun.engine.stream import is_contested, peek
from gridrun.store import codec
from gridrun.store.draws import OpenDraws
from gridrun.store.folder import Store
from gridrun.store.records import CERTAIN, FAILED, Record

T = TypeVar("T")


class Draw:
    """`call` identifies the call, so that only the same one resumes an interrupted draw."""

    def __init__(self, store: Store | None, call: str | None) -> None:
        generator: Any = get_bit_generator()
        self._entry = self._start = np.random.get_state(legacy=False)
        self.seeded = generator.seed_seq is None and not is_contested()
        self._fresh = os.urandom(8).hex()
        state = xxh3_64_hexdigest(codec.dumps(self._entry)) if self.seeded else ""
        self._open = OpenDraws(store, call + state) if store and call else None
        resumed = self._open.resume() if self._open else None
        self._saved = self.resumed = resumed is not None
        if resumed:
            self._fresh, self._start = resumed
            np.random.set_state(self._start)
        self._name = state or self._fresh
        self._entropy = (xxh3_128_intdigest(f"{self._fresh}{n}".encode()) for n in count())
        self.proposals_drew = False

    def slots(self) -> list[str]:
        """Where earlier runs may have stored the drawn results that this one can use."""
        return [self._name] * self.seeded + [self._fresh] * self.resumed

    def slot_of(self, record: Record) -> str:
        if record.failure:
            return CERTAIN if record.failure.stage == "timeout" else FAILED
        if record.used_entropy:
            return self._fresh
        return self._name if record.used_global_generator else CERTAIN

    def seed(self, stream: str, repeat: int) -> int:
        return xxh32_intdigest(f"{self._name}{stream}{repeat}".encode())

    def propose(self, make: Callable[[], T]) -> T:
        """Make folds or candidates, so that a resumed run makes the same."""
        generator = get_bit_generator()
        before = peek(generator)
        entropy = Entropy(foreign=False, source=self._entropy)
        with entropy:
            made = make()
        self.proposals_drew |= entropy.used or (not self.seeded and peek(generator) != before)
        return made

    def save(self) -> None:
        if self._open and not self._saved:
            self._saved = True
            self._open.save([self._fresh, self._start])

    def finish(self, tasks_drew: bool) -> None:
        if self._open and self._saved:
            self._open.finish()
        if self.resumed and codec.dumps(self._start) != codec.dumps(self._entry):
            self.rewind()  # the other process's stream must not become this one's
        elif tasks_drew:
            np.random.random()  # so that the next call is another draw

    def leave_open(self) -> None:
        """The same call, made again, has to find the generator as this one did."""
        if self.seeded or self.resumed:
            self.rewind()

    def rewind(self) -> None:
        np.random.set_state(self._entry)
