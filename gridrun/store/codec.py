"""Values to JSON and back, arrays included, with no pickle."""

import base64
import json
import math
import zlib
from typing import Any

import numpy as np

_TAG = "§"
_COMPRESS_ABOVE = 2048
_SCALARS = frozenset({type(None), bool, int, float, str})
_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Unstorable(TypeError):
    """A value that the store cannot hold."""


def dumps(value: Any) -> bytes:
    text = _encode_json(_pack(value)).encode()
    return b"z" + zlib.compress(text, 1) if len(text) > _COMPRESS_ABOVE else text


def loads(data: bytes) -> Any:
    text = zlib.decompress(data[1:]) if data[:1] == b"z" else data
    return _decode_json(text.decode())[0]


def _pack(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [item if type(item) in _SCALARS else _pack(item) for item in value]
    if isinstance(value, dict):
        if _TAG not in value and all(type(key) is str for key in value):
            return {key: _pack(item) for key, item in value.items()}
        return {_TAG: "dict", "items": [[_pack(key), _pack(item)] for key, item in value.items()]}
    if kind is tuple:
        return {_TAG: "tuple", "items": _pack(list(value))}
    if isinstance(value, np.generic) and type(value.item()) in _SCALARS:
        return value.item()
    if kind is np.ndarray and value.dtype.kind in "biufcmMSUO":
        return _pack_array(value)
    if kind.__module__.startswith("scipy.sparse"):
        rows = value.tocsr()
        parts = [rows.data, rows.indices, rows.indptr, value.shape]
        return {_TAG: "sparse", "type": kind.__name__, "items": _pack(parts)}
    raise Unstorable(f"a value of type {kind.__name__} is not a number, a string or an array")


def _pack_array(array: np.ndarray) -> dict[str, Any]:
    packed = {_TAG: "array", "type": array.dtype.str, "shape": array.shape}
    if array.dtype.hasobject:
        return packed | {"items": _pack(array.ravel().tolist())}
    return packed | {"bytes": base64.b64encode(array.tobytes()).decode()}


def _unpack(packed: dict[str, Any]) -> Any:
    if _TAG not in packed:
        return packed
    match packed[_TAG]:
        case "tuple":
            return tuple(packed["items"])
        case "dict":
            return dict(packed["items"])
        case "sparse":
            return _unpack_sparse(packed["type"], *packed["items"])
    if "items" in packed:
        flat = np.fromiter(packed["items"], object, math.prod(packed["shape"]))
    else:
        flat = np.frombuffer(bytearray(base64.b64decode(packed["bytes"])), packed["type"])
    return flat.reshape(packed["shape"])


def _unpack_sparse(kind: str, data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    from scipy import sparse

    layout, _, flavour = kind.partition("_")
    build = sparse.csr_array if flavour == "array" else sparse.csr_matrix
    return build((data, indices, indptr), shape=shape).asformat(layout)


_decode_json = json.JSONDecoder(object_hook=_unpack).raw_decode
