"""NumPy's global generator during one task: seeded from the run's draw, and watched.

The task gets a generator of its own in the global one's place, so the caller's state does not
depend on which tasks ran here. Of tasks in several threads only one can have that place; the
others are guests, whose draws no seed decides.
"""

import ctypes
import os
import sys
import threading
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

_State = ctypes.c_char * (625 * 4)  # the Mersenne Twister's words, then its position


class MT19937(np.random.MT19937):  # NumPy accepts legacy states only under this name
    """Tells its stream when the task calls `np.random.seed`, under whatever name."""

    stream: "Stream | None" = None

    def _legacy_seeding(self, seed: Any) -> None:
        if self.stream:
            self.stream.note_seeding(seed)
        super()._legacy_seeding(seed)

    def __reduce__(self) -> Any:
        plain = np.random.MT19937(0)
        plain.state = self.state
        return plain.__reduce__()


class _Place:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owners: list[Stream] = []  # nested tasks of one thread
        self.spare: list[MT19937] = []
        self.guests = self.visits = self.draws = 0


_place = _Place()


def is_contested() -> bool:
    """Whether the global generator belongs to a task of another thread just now."""
    return any(owner.thread != threading.get_ident() for owner in _place.owners[:1])


class Stream:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.thread = threading.get_ident()
        self.used = False  # the result depends on the seed
        self.unrepeatable = False  # or on more than the seed
        self.self_seeded = False

    def __enter__(self) -> None:
        with _place.lock:
            self.is_guest = is_contested()
            self._visits, self._draws = _place.visits - _place.guests, _place.draws
            if self.is_guest:
                _place.guests += 1
                _place.visits += 1
                self._generator = _place.owners[0].callers
                self._start = peek(self._generator)
                return
            self.callers: Any = get_bit_generator()
            self._generator = _place.spare.pop() if _place.spare else MT19937(0)
            set_bit_generator(self._generator)
            self._reseed(self._seed)
            _place.owners.append(self)

    def __exit__(self, *exception: object) -> None:
        with _place.lock:
            if self.is_guest:
                _place.guests -= 1
                self.unrepeatable |= self.guest_drew()
                return
            self._settle()
            self.unrepeatable |= self.used and self._visits != _place.visits
            self._generator.stream = None
            _place.spare.append(self._generator)
            _place.owners.pop()
            set_bit_generator(self.callers)

    @property
    def moved(self) -> bool:
        return peek(self._generator) != self._start

    def guest_drew(self) -> bool:
        """Whether this is a guest, and anybody has drawn since it came."""
        return self.is_guest and (
            self._draws != _place.draws or any(each.moved for each in [self, *_place.owners])
        )

    def position(self) -> object:
        return peek(self._generator)

    def restart(self) -> None:
        """Make what follows independent of how many numbers were drawn so far."""
        if not self.is_guest and not self.self_seeded and self.moved:
            self._settle()
            self._reseed(self._seed ^ 1)

    def rewind(self) -> None:
        if not self.is_guest:
            self._settle()
            self.self_seeded = False
            self._reseed(self._seed)

    def note_seeding(self, seed: Any) -> None:
        self._settle()
        self.self_seeded = True
        self.unrepeatable |= seed is None

    def _settle(self) -> None:
        if self.moved:
            _place.draws += 1
            self.used |= not self.self_seeded

    def _reseed(self, seed: int) -> None:
        self._generator.stream = None
        np.random.mtrand._rand.seed(seed)
        self._generator.stream = self
        self._start = peek(self._generator)


def peek(generator: Any) -> object:
    """A value that changes with the generator's state, at a hundredth of `get_state`'s cost."""
    if isinstance(generator, np.random.MT19937):
        return _State.from_address(generator.ctypes.state_address).raw
    return repr(generator.state)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _place.__init__())  # type: ignore[misc]
