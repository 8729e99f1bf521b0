"""Copies that compute exactly as their originals do, for steps that may write into their input."""

import io
import pickle
import random
from typing import Any

import numpy as np
from scipy import sparse
from xxhash import xxh3_128_digest

from gridrun.fitting.templates import ATOMS, walk
from gridrun.sharing.rule import StandDown

_FRAMES = ("pandas", "polars")
_LONG = 100  # items, from which a list is data rather than part of an object's state
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)


def is_shareable(values: Any) -> bool:
    """Whether it can be read many times over. A generator, for one, cannot."""
    kind = type(values)
    is_frame = kind.__name__ in ("DataFrame", "Series") and kind.__module__.startswith(_FRAMES)
    return kind in (np.ndarray, list) or is_frame or sparse.issparse(values)


def faithful_copy(values: Any) -> Any:
    """A deep copy with the same memory layout, which decides the order of sums."""
    if values is None:
        return None
    if _is_numeric(values):
        return _copy_array(values)
    arrays: list[Any] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, obj: Any) -> int | None:
            if _is_numeric(obj):
                arrays.append(_copy_array(obj))
            elif _has_only_atoms(obj):  # or this would be called for each of them
                arrays.append(obj.copy() if type(obj) is list else _copy_array(obj))
            else:
                return None
            return len(arrays) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, pid: Any) -> Any:
            return arrays[pid]

    if sparse.issparse(values) and values.format in ("csr", "csc"):
        return values.copy()
    stream = io.BytesIO()
    try:
        Pickler(stream, protocol=5).dump(values)
        return Unpickler(io.BytesIO(stream.getvalue())).load()
    except Exception as error:
        raise StandDown from error


def content(*values: Any) -> bytes:
    """Changes when any of `values` is written into."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, protocol=5)
    pickler.fast = True  # the memo depends on reference counts
    try:
        pickler.dump([(v.data, v.indices) if hasattr(v, "indptr") else v for v in values])
    except Exception as error:
        raise StandDown from error
    return xxh3_128_digest(stream.getbuffer())


def generators(estimator: Any) -> list[Any]:
    return [part for part in walk(estimator) if type(part) in _GENERATORS]


def holds(estimator: Any, values: Any) -> bool:
    """Whether a write into `values` may change an attribute of `estimator`."""
    return any(
        part is values
        or (_is_numeric(part) and _is_numeric(values) and np.may_share_memory(part, values))
        for part in getattr(estimator, "__dict__", {}).values()
    )


def size_in_bytes(values: Any) -> int:
    if sparse.issparse(values):
        return int(values.nnz * 12)
    shape = getattr(values, "shape", None)
    return 8 * int(np.prod(shape)) if shape is not None else 100 * len(values or ())


def _is_numeric(values: Any) -> bool:
    return type(values) is np.ndarray and not values.dtype.hasobject


def _has_only_atoms(values: Any) -> bool:
    if type(values) is np.ndarray and values.dtype == object:
        return ATOMS.issuperset(map(type, values.ravel("K").tolist()))
    return type(values) is list and len(values) > _LONG and ATOMS.issuperset(map(type, values))


def _copy_array(array: Any) -> Any:
    copy = _copy_memory(array)
    copy.flags.writeable = array.flags.writeable  # a frame's values, for one, refuse writes
    return copy


def _copy_memory(array: Any) -> Any:
    if array.flags.forc or not array.size or array.dtype.hasobject:
        return array.copy(order="K")
    base = array.base
    if not (_is_numeric(base) and base.flags.forc):
        raise StandDown
    offset = array.ctypes.data - base.ctypes.data
    return np.ndarray(array.shape, array.dtype, base.ravel("K").copy(), offset, array.strides)
