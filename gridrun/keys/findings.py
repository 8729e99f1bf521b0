"""What a task depended on, as `{"kind:name": state}`, and whether that still holds."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping

from gridrun.keys.digests import digest
from gridrun.keys.files import ABSENT, FOLDER, UNKNOWN, file_digest, folder_contents
from gridrun.keys.hooks import unwatched
from gridrun.keys.libraries import builds_by_name


def merge(found: dict[str, str], more: Mapping[str, str]) -> None:
    """A result that saw one thing in two states holds for neither."""
    for key, state in more.items():
        if found.setdefault(key, state) != state:
            found[key] = UNKNOWN


def family(name: str) -> str:
    """Files at one depth of a folder with one extension are taken to serve one purpose."""
    return f"{name.count(os.sep)}{os.path.splitext(name)[1]}".replace("|", "").replace(",", "")


def folder_state(contents: Mapping[str, str], outputs: Collection[str]) -> str:
    return digest(sorted(item for item in contents.items() if family(item[0]) not in outputs))


def _folder(name: str) -> str:
    path, _, outputs = name.rpartition("|")
    return folder_state(folder_contents(path), outputs.split(","))


def _presence(path: str) -> str:
    return FOLDER if os.path.isdir(path) else "file" if os.path.exists(path) else ABSENT


def _listing(path: str) -> str:
    try:
        return digest(sorted(set(os.listdir(path)) - {"__pycache__"}))
    except (OSError, ValueError):
        return ABSENT


def _library(name: str) -> str:
    builds = builds_by_name(name)
    return digest(sorted(builds.items())) if builds else UNKNOWN


def _variable(name: str) -> str:
    value = os.environ.get(name) if name else "\0".join(sorted(os.environ))
    # Values can be secrets, so the hash is one that cannot be inverted.
    return ABSENT if value is None else hashlib.sha256(os.fsencode(f"{name}={value}")).hexdigest()


_KINDS: dict[str, tuple[Callable[[str], str], str]] = {
    "file": (file_digest, "the file `{}` changed"),
    "named": (file_digest, "the file `{}` changed"),
    "folder": (_folder, "the folder `{}` changed"),
    "listing": (_listing, "the folder `{}` changed"),
    "exists": (_presence, "`{}` appeared or disappeared"),
    "left": (lambda path: str(os.path.lexists(path)), "the file `{}` that it wrote is gone"),
    "variable": (_variable, "the environment variable `{}` changed"),
    "library": (_library, "the library `{}` changed"),
}


def state_of(key: str) -> str:
    kind, _, name = key.partition(":")
    return _KINDS[kind][0](name)


def restate_variables(found: dict[str, str], names: Collection[str]) -> None:
    """Put this process's state in place of a worker's, for variables that the worker was given."""
    for key in found.keys() & {f"variable:{name}" for name in ("", *names)}:
        if found[key] != UNKNOWN:
            found[key] = state_of(key)


class ReadChecker:
    """Checks stored findings for one public call, looking at each thing once."""

    def __init__(self) -> None:
        self._states: dict[str, str] = {}

    def changed(self, found: Mapping[str, str]) -> str | None:
        """None if all of `found` still holds, else the reason why not."""
        for key, state in found.items():
            kind, _, name = key.partition(":")
            if kind not in _KINDS:
                return "it depends on something that this version cannot check"
            if key not in self._states:
                with unwatched():
                    self._states[key] = state_of(key)
            if state == UNKNOWN or state != self._states[key]:
                return _KINDS[kind][1].format(name.rpartition("|")[0] if kind == "folder" else name)
        return None
