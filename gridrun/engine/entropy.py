"""Noticing randomness that no seed of the run decides: `default_rng()`, `random` and PyTorch."""

import _random
import ctypes
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numpy.random import bit_generator

from gridrun.engine.hooks import Hook

_fresh_bits: Callable[[int], int] = bit_generator.randbits  # type: ignore[attr-defined]
# Named, as a sampling profiler such as dask's can keep `_Bits` alive for a moment too long.
_SET_THE_STATE_NEXT = ("numpy.random._pickle", "sklearn.utils.validation")

_RANDOM: Any = random.random.__self__  # type: ignore[attr-defined]
_RANDOM_BYTES = (
    ctypes.c_char * (_random.Random.__basicsize__ - object.__basicsize__)
).from_address(id(_RANDOM) + object.__basicsize__)


class _Bits(int):
    """Entropy that knows whether it was kept.

    `RandomState(seed)` also asks the system for entropy, but drops it before it returns, that is
    while its caller is still at the same instruction.
    """

    place: tuple[int, int]
    watchers: list["Entropy"]

    def __del__(self) -> None:
        frame = sys._getframe().f_back
        if frame and self.place == (id(frame), frame.f_lasti):
            for watcher in self.watchers:
                watcher.sources -= 1


class Entropy:
    """Watches one task. `carriers` are generators and containers that outlive it: a task that
    changes one may give a result that depends on the tasks before it.

    With `source`, NumPy's new generators take their entropy from it instead of the system.
    """

    def __init__(
        self, foreign: bool, carriers: Sequence[Any] = (), source: Iterator[int] | None = None
    ) -> None:
        self.sources = 0
        self.source = source
        self.seeded_others = False
        self._foreign = foreign
        self._probes: dict[object, Callable[[], object]] = {id(c): _probe(c) for c in carriers}
        if foreign:
            self._probes |= {"random": _random_state, "torch": _torch_state}
        self._before = {name: probe() for name, probe in self._probes.items()}

    def __enter__(self) -> None:
        _numpy_hook.push(self)
        if self._foreign:
            _seeding_hook.push(self)

    def __exit__(self, *exception: object) -> None:
        if self._foreign:
            _seeding_hook.pop()
        _numpy_hook.pop()

    @property
    def used(self) -> bool:
        return self.sources > 0 or any(self._moved(name) for name in self._before)

    def note_seeding(self, name: str, seed: object) -> None:
        """From here on that generator follows the task's own seed."""
        if name in self._before:
            self.sources += self._moved(name)
            del self._before[name]
        self.sources += seed is None
        self.seeded_others = True

    def _moved(self, name: object) -> bool:
        return self._probes[name]() != self._before[name]


def _probe(generator: Any) -> Callable[[], object]:
    if isinstance(generator, list | dict | set):
        return generator.__len__
    if isinstance(generator, random.Random):
        return object if isinstance(generator, random.SystemRandom) else generator.getstate
    bits = getattr(generator, "bit_generator", None) or getattr(generator, "_bit_generator", None)
    return lambda: [
        {
            k: v.tobytes() if hasattr(v, "tobytes") else v
            for k, v in (bits or generator).state["state"].items()
        }
    ]


def _random_state() -> object:
    """The bytes of the module's generator, at a fiftieth of `getstate`'s cost."""
    return _RANDOM_BYTES.raw, _RANDOM.gauss_next


def _torch_state() -> object:
    torch = sys.modules.get("torch")
    if not torch:
        return None
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [state.numpy().tobytes() for state in (torch.get_rng_state(), *on_gpus)]


def _watched_bits(count: int) -> int:
    caller = sys._getframe(1)
    if caller.f_globals.get("__name__") in _SET_THE_STATE_NEXT:
        return _fresh_bits(count)
    watchers = _numpy_hook.listeners()
    source = watchers[0].source if watchers else None
    bits = _Bits(next(source) if source else _fresh_bits(count))
    bits.place, bits.watchers = (id(caller), caller.f_lasti), watchers
    for watcher in watchers:
        watcher.sources += 1
    return bits


def _replace(owner: Any, name: str, value: Any) -> Callable[[], object]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    return lambda: setattr(owner, name, original)


def _noting_seeds(generator: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def seed(*args: Any, **kwargs: Any) -> Any:
        for watcher in _seeding_hook.listeners():
            watcher.note_seeding(generator, next(iter((*args, *kwargs.values())), None))
        return original(*args, **kwargs)

    return seed


def _seed_instance(self: random.Random, a: Any = None, version: int = 2) -> None:
    if a is None and sys._getframe(1).f_back.f_globals.get("__name__") != "tempfile":  # type: ignore[union-attr]
        for watcher in _seeding_hook.listeners():
            watcher.sources += 1
    _plain_seed(self, a, version)


def _install_seeding() -> Callable[[], object]:
    undo = [_replace(random, "seed", _seed_module), _replace(random.Random, "seed", _seed_instance)]
    if torch := sys.modules.get("torch"):
        undo.append(_replace(torch, "manual_seed", _noting_seeds("torch", torch.manual_seed)))
    return lambda: [each() for each in undo]


_plain_seed = random.Random.seed
_seed_module = _noting_seeds("random", random.seed)
_numpy_hook: Hook[Entropy] = Hook(lambda: _replace(bit_generator, "randbits", _watched_bits))
_seeding_hook: Hook[Entropy] = Hook(_install_seeding)
