"""The random draws of unfinished runs, so that the same call can go on with one.

Each is a file named after the call and its owner. Renaming it is the claim, which only one process
can win, and it is deleted when the run finishes.
"""

import os
from pathlib import Path
from typing import Any

from gridrun.store import codec
from gridrun.store.folder import Store
from gridrun.store.frames import frame, unframe
from gridrun.store.locks import private


class OpenDraws:
    def __init__(self, store: Store, call: str) -> None:
        self._store = store
        self._call = call
        self._folder = store.root / "draws"
        self._own = self._folder / f"{call}.{store.run_id}"

    def abandoned(self) -> list[Path]:
        """The draws of this call whose owners are known to have stopped."""
        try:
            names = os.listdir(self._folder) if self._store.readable else []
        except OSError:  # no run has left one
            return []
        owned = (name.partition(".") for name in sorted(names))
        return [
            self._folder / f"{call}.{owner}"
            for call, _, owner in owned
            if call == self._call and not self._store.logs.is_live(owner)
        ]

    def resume(self) -> Any:
        """An abandoned draw, or None. A store that is open for writing also claims it."""
        for path in self.abandoned():
            try:
                if self._store.writable:
                    path = path.rename(self._own)
                elif self._store.run_id:
                    return None  # unclaimed, it would be replayed by every later run
                found = unframe(path.read_bytes())
            except OSError:  # another process won it
                continue
            if found:
                return codec.loads(found[1])
        return None

    def save(self, draw: Any) -> None:
        if self._store.writable:
            with self._store.writing():
                self._folder.mkdir(0o700, exist_ok=True)
                with open(self._own, "wb", buffering=0, opener=private) as file:
                    file.write(frame(self._call, codec.dumps(draw)))

    def finish(self) -> None:
        if self._store.writable:
            with self._store.writing():
                self._own.unlink(missing_ok=True)
