"""The file that says which format a store has."""

import os
from pathlib import Path

from gridrun.store.locks import private

FORMAT = 1


def read_format(root: Path) -> int | None:
    """The store's format, or None if the file is garbled. A store yet to be made has ours."""
    try:
        text = (root / "FORMAT").read_bytes().strip()
    except FileNotFoundError:
        return FORMAT
    return int(text) if text.isdigit() and int(text) >= FORMAT else None


def write_format(root: Path) -> None:
    draft = root / f"FORMAT.{os.urandom(4).hex()}"
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(b"%d\n" % FORMAT)
        draft.replace(root / "FORMAT")
    finally:
        draft.unlink(missing_ok=True)
