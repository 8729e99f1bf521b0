"""Large values that reach each worker once, and that jobs then only refer to."""

import os
import pickle
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

import cloudpickle

T = TypeVar("T")

_live: "WeakValueDictionary[str, Parcel[Any]]" = WeakValueDictionary()


class Parcel(Generic[T]):
    """Pickles as its token alone, and unpickles where a parcel with that token is alive."""

    def __init__(self, value: T, token: str | None = None) -> None:
        self.value = value
        self.token = token or os.urandom(12).hex()
        _live[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _held, (self.token,)

    def pack(self, shipping: AbstractContextManager[None]) -> list[memoryview]:
        """The pickled value, then its arrays' memory, which is not copied."""
        buffers: list[pickle.PickleBuffer] = []
        try:
            with shipping:
                head = cloudpickle.dumps(self.value, protocol=5, buffer_callback=buffers.append)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise pickle.PicklingError(
                f"The work cannot be sent to other processes: {error}. Make that object picklable, "
                "or run with n_jobs=1 and no timeout."
            ) from error
        return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def unpack(token: str, pieces: list[Any]) -> Parcel[Any]:
    return Parcel(pickle.loads(pieces[0], buffers=pieces[1:]), token)


def live_parcels() -> dict[str, Parcel[Any]]:
    return dict(_live)


def _held(token: str) -> Parcel[Any]:
    return _live[token]
