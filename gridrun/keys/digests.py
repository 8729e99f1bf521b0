"""Descriptions and their digests.

A description is a tree of built-in scalars, tuples and lists. A scalar describes itself; anything
else is a tuple that starts with a tag or a digest, so that no two kinds of value look alike.
"""

import marshal
from typing import Any

from xxhash import xxh3_128_hexdigest

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...)})


class Unfingerprintable(Exception):
    """Something that can change a result has no trustworthy fingerprint."""

    def __init__(self, thing: str) -> None:
        super().__init__(thing)
        self.route: list[str] = []  # innermost first

    def __str__(self) -> str:
        return ", reached through ".join([self.args[0], *self.route[:3]])


def digest(description: Any) -> str:
    # Format 2 tags types and prefixes lengths, and is the last to ignore object identity.
    return xxh3_128_hexdigest(marshal.dumps(description, 2))
