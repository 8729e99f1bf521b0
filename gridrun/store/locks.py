"""File locks, which the system releases when their holder dies however it dies."""

import os
import sys
from pathlib import Path
from typing import IO
from weakref import WeakSet

import portalocker

_held: WeakSet[IO[bytes]] = WeakSet()


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner can read."""
    return os.open(path, flags, 0o600)


def try_lock(path: Path) -> IO[bytes] | None:
    """Take the lock, or return None if it is held. Closing the file releases it."""
    file = open(path, "ab", buffering=0, opener=private)  # noqa: SIM115
    try:
        portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.LockException as error:
        file.close()
        if isinstance(error, portalocker.AlreadyLocked):
            return None
        raise OSError(f"cannot lock {path.name}: {error}") from error
    _held.add(file)
    return file


def is_locked(path: Path) -> bool:
    """Whether a holder may be alive. A lock that cannot be tested counts as held."""
    try:
        with open(path, "rb", buffering=0) as file:
            portalocker.lock(file, portalocker.LOCK_SH | portalocker.LOCK_NB)
    except FileNotFoundError:
        return False
    except (portalocker.LockException, OSError):
        return True
    return False


def _drop_inherited() -> None:
    # A forked child shares its parent's locks, and would keep a dead run looking alive.
    for file in list(_held):
        file.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_inherited)
