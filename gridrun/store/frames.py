"""The checksummed frame around every stored value, in the logs and in the database alike."""

import struct

from xxhash import xxh3_64_intdigest

MAGIC = b"\xa7GR1"
_HEAD = struct.Struct("<4sHQQ")  # magic, key length, value length, checksum of key and value


def frame(key: str, value: bytes) -> bytes:
    name = key.encode()
    body = name + value
    return _HEAD.pack(MAGIC, len(name), len(value), xxh3_64_intdigest(body, len(name))) + body


def unframe(data: bytes, start: int = 0) -> tuple[str, bytes, int] | None:
    """The key, value and end of the frame at `start`, or None if it is not sound."""
    if len(data) < start + _HEAD.size:
        return None
    magic, key_size, value_size, checksum = _HEAD.unpack_from(data, start)
    end = start + _HEAD.size + key_size + value_size
    if magic != MAGIC or end > len(data):
        return None
    body = data[start + _HEAD.size : end]
    if xxh3_64_intdigest(body, key_size) != checksum:
        return None
    return body[:key_size].decode(), body[key_size:], end


def scan(data: bytes) -> tuple[dict[str, bytes], bool]:
    """Every sound record anywhere in `data`, and whether they are all that it holds."""
    records: dict[str, bytes] = {}
    whole, position = True, 0
    while 0 <= position < len(data):
        if found := unframe(data, position):
            key, records[key], position = found
        else:
            whole, position = False, data.find(MAGIC, position + 1)
    return records, whole
