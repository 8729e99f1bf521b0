"""Describes arrays, frames and tensors by their values, however memory or chunks hold them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from xxhash import xxh3_128

from gridrun.keys.digests import Unfingerprintable

if TYPE_CHECKING:
    from gridrun.keys.values import Walker

_BLOCK = 65536  # elements copied at a time, where a copy is needed
_FRAME_ROWS = 4096


def describer(cls: type) -> Callable[[Walker, Any], Any] | None:
    for module, name, describe in _KINDS:
        base = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if base is not None and issubclass(cls, base):
            return describe
    return None


def _array(walker: Walker, array: Any) -> Any:
    plain = np.asarray(array)
    long_axes = [axis for axis in range(plain.ndim) if plain.shape[axis] > 1]
    order = sorted(long_axes, key=lambda axis: -abs(plain.strides[axis]))
    in_memory_order = plain.transpose(order + [a for a in range(plain.ndim) if a not in order])
    if type(array) in (np.ndarray, np.memmap):
        kind = walker.describe(np.ndarray)
    elif isinstance(array, np.ma.MaskedArray):
        mask = (np.ma.getmaskarray(array), array.fill_value, array.hardmask)
        kind = walker.describe((type(array), mask))
    else:
        kind = walker.describe((type(array), getattr(array, "__dict__", None)))
    return (kind, plain.shape, order, _elements(walker, in_memory_order))


def _elements(walker: Walker, array: Any) -> Any:
    dtype = array.dtype
    if dtype.names:  # by field, as padding holds anything
        return (str(dtype), [_elements(walker, array[name]) for name in dtype.names])
    if dtype.kind in "OT":
        return (str(dtype), [walker.cells(block.tolist()) for block in _blocks(array)])
    hasher = xxh3_128()
    for block in _blocks(array):
        hasher.update(np.ascontiguousarray(block).view(np.uint8).data)
        if dtype.kind in "US":
            texts = block.tolist()
            walker.note_cells(texts if dtype.kind == "U" else [t.decode("latin1") for t in texts])
    return (str(dtype), hasher.hexdigest())


def _blocks(array: Any) -> Iterator[Any]:
    """The elements in C order, as flat pieces."""
    if array.ndim < 2 or array.flags.c_contiguous or array.dtype.kind in "OT":
        flat = array.reshape(-1)
        yield from (flat[start : start + _BLOCK] for start in range(0, len(flat), _BLOCK))
    else:
        rows = max(1, _BLOCK * len(array) // array.size)
        yield from (array[start : start + rows].ravel() for start in range(0, len(array), rows))


def _scalar(walker: Walker, value: Any) -> Any:
    return (walker.describe(type(value)), _elements(walker, np.asarray(value)))


def _pandas_extras(walker: Walker, value: Any) -> Any:
    subclass_state = {name: getattr(value, name, None) for name in value._metadata}
    subclass_state.pop("_name", None)
    labels = value.flags.allows_duplicate_labels
    return walker.describe((type(value), value.index, value.attrs, labels, subclass_state))


def _pandas_frame(walker: Walker, frame: Any) -> Any:
    described, numeric = [], []
    for _, column in frame.items():
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufc":
            described.append(column.dtype.str)
            numeric.append((column.to_numpy(), xxh3_128()))
        else:
            described.append(_pandas_values(walker, column.array))
    # A band of rows at a time, so that the columns of a row-major block are read from the cache.
    for start in range(0, len(frame), _FRAME_ROWS):
        for values, hasher in numeric:
            hasher.update(np.ascontiguousarray(values[start : start + _FRAME_ROWS]).data)
    digests = [hasher.digest() for _, hasher in numeric]
    return (_pandas_extras(walker, frame), walker.labels(frame.columns), described, digests)


def _pandas_series(walker: Walker, series: Any) -> Any:
    name = walker.labels(series.name)
    return (_pandas_extras(walker, series), name, _pandas_values(walker, series.array))


def _pandas_index(walker: Walker, index: Any) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(index, pandas.MultiIndex):
        values = walker.describe((list(index.levels), list(index.codes)))
    else:
        values = _pandas_values(walker, index.array)
    kind = pandas.Index if type(index) is pandas.RangeIndex else type(index)
    return (walker.describe((kind, list(index.names), getattr(index, "freq", None))), values)


def _pandas_values(walker: Walker, array: Any) -> Any:
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.StringDtype):
        texts = array.to_numpy(dtype=object, na_value=None)
        return (str(dtype), dtype.storage, _elements(walker, texts))
    if isinstance(array, pandas.arrays.NumpyExtensionArray):
        return _elements(walker, np.asarray(array))
    parts: tuple[Any, ...]
    if isinstance(dtype, pandas.CategoricalDtype):
        parts = (array.codes, dtype.categories, dtype.ordered)
    elif isinstance(dtype, pandas.ArrowDtype):
        parts = (array.__arrow_array__(),)
    elif hasattr(array, "asi8"):
        parts = (array.asi8,)
    elif isinstance(dtype, pandas.IntervalDtype):
        parts = (array.left, array.right)
    elif isinstance(dtype, pandas.SparseDtype):
        parts = (array.sp_values, array.sp_index.to_int_index().indices, len(array), array.kind)
    elif type(array).__name__ in ("IntegerArray", "FloatingArray", "BooleanArray"):
        parts = (array.isna(), array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)))
    else:
        parts = (array,)
    return (str(dtype), walker.describe(parts))


def _arrow_table(walker: Walker, table: Any) -> Any:
    fields = [(field.name, field.nullable, field.metadata) for field in table.schema]
    schema = walker.labels((type(table), table.num_rows, fields, table.schema.metadata))
    return (schema, walker.describe(table.columns))


def _arrow_array(walker: Walker, array: Any) -> Any:
    arrow, kind = sys.modules["pyarrow"], array.type
    if isinstance(array, arrow.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    parts: Any
    if arrow.types.is_dictionary(kind):
        parts = (array.indices, array.dictionary)
    elif arrow.types.is_temporal(kind) and kind.bit_width <= 64:
        parts = array.view(arrow.int64() if kind.bit_width == 64 else arrow.int32())
    elif arrow.types.is_integer(kind) or kind in (arrow.float32(), arrow.float64()):
        nulls = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
        parts = (nulls, (array if nulls is None else array.fill_null(0)).to_numpy())
    elif kind in (arrow.string(), arrow.large_string(), arrow.bool_()):
        parts = array.to_numpy(zero_copy_only=False)
    else:
        parts = array.to_pylist()
    return (str(kind), walker.describe((arrow.Array, parts)))


def _polars_frame(walker: Walker, frame: Any) -> Any:
    return walker.describe((type(frame), frame.shape, frame.get_columns()))


def _polars_series(walker: Walker, series: Any) -> Any:
    polars, dtype = sys.modules["polars"], series.dtype
    parts: Any
    if dtype.is_float() or dtype.is_temporal() or (dtype.is_integer() and "128" not in str(dtype)):
        nulls = series.is_null().to_numpy() if series.null_count() else None
        parts = (nulls, series.to_physical().fill_null(0).to_numpy())
    elif dtype == polars.Enum:
        parts = (dtype.categories, series.to_physical())
    elif dtype == polars.Categorical or dtype.is_nested():
        parts = (series.to_list(), series.to_physical().to_list())  # codes and nanoseconds
    else:
        parts = series.to_list()
    return (series.name, str(dtype), walker.describe((type(series), parts)))


def _lazy(walker: Walker, value: Any) -> Any:
    raise Unfingerprintable(f"a `{type(value).__name__}`, whose data is not loaded (collect it)")


def _sparse(walker: Walker, matrix: Any) -> Any:
    arrays: list[Any]
    if matrix.format == "dok":
        arrays = [list(matrix.items())]
    else:
        names = ("data", "indices", "indptr", "coords", "offsets", "rows")
        arrays = [getattr(matrix, name, None) for name in names]
    return (str(matrix.dtype), walker.describe((type(matrix), matrix.shape, arrays)))


def _tensor(walker: Walker, tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.is_quantized or tensor.is_meta:
        raise Unfingerprintable("a quantized or meta tensor")
    values = tensor.detach().cpu()
    if tensor.layout == torch.strided:
        flat = values.resolve_conj().resolve_neg().contiguous().reshape(-1)
        parts = (tensor.stride(), flat.view(torch.uint8).numpy())
    else:
        values = values.to_sparse_coo().coalesce()
        parts = (values.indices(), values.values())
    kind = (str(tensor.dtype), str(tensor.layout), tensor.device.type, tensor.requires_grad)
    return (kind, tuple(tensor.shape), walker.describe((type(tensor), parts)))


_KINDS: list[tuple[str, str, Callable[[Walker, Any], Any]]] = [
    ("numpy", "ndarray", _array),
    ("numpy", "generic", _scalar),
    ("pandas", "DataFrame", _pandas_frame),
    ("pandas", "Series", _pandas_series),
    ("pandas", "Index", _pandas_index),
    ("pyarrow", "Table", _arrow_table),
    ("pyarrow", "RecordBatch", _arrow_table),
    ("pyarrow", "Array", _arrow_array),
    ("pyarrow", "ChunkedArray", _arrow_array),
    ("polars", "DataFrame", _polars_frame),
    ("polars", "Series", _polars_series),
    ("polars", "LazyFrame", _lazy),
    ("scipy.sparse", "spmatrix", _sparse),
    ("scipy.sparse", "sparray", _sparse),
    ("torch", "Tensor", _tensor),
]
