"""Whose code a file is (Python's, a library's or the user's), and which build a library is."""

import os
import string
import sys
from bisect import bisect
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from gridrun.keys.digests import Unfingerprintable, digest
from gridrun.keys.files import file_digest, read_bytes
from gridrun.keys.upgrades import changed_since_import

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_STANDARD_FOLDERS = (os.path.dirname(os.__file__), os.path.join(sys.base_exec_prefix, "DLLs"))
SITE_NAMES = ("site-packages", "dist-packages")
_NAME_CHARACTERS = string.ascii_letters + string.digits + "._-"
# Only saves a search: a distribution's list of files has the last word.
_LIKELY = {"sklearn": "scikit_learn", "imblearn": "imbalanced_learn", "dateutil": "python_dateutil"}


class Owner(NamedTuple):
    """A top-level import name and the folder that it is installed in."""

    name: str
    site: str


PYTHON = Owner("", "")
GRIDRUN = Owner("gridrun", "")


class Distribution(NamedTuple):
    name: str
    build: str
    requires: tuple[str, ...]
    packages: frozenset[str]
    installed: float


def owner_of(namespace: Mapping[str, Any]) -> Owner | None:
    """The owner of a module's globals; None is the user."""
    name, file = namespace.get("__name__"), namespace.get("__file__")
    if isinstance(file, str):
        return owner_of_file(file)
    if not isinstance(name, str) or name == "__main__":
        return None
    if name.partition(".")[0] in sys.stdlib_module_names:
        return PYTHON
    for folder in namespace.get("__path__") or ():
        return owner_of_file(os.path.join(folder, ""))
    parent = sys.modules.get(name.rpartition(".")[0])  # extensions make submodules without a file
    return owner_of(vars(parent)) if parent else None


def owner_of_name(module: str) -> Owner | None:
    """The owner of a module, which need not be imported."""
    top = module.partition(".")[0]
    if loaded := sys.modules.get(module) or sys.modules.get(top):
        return owner_of(getattr(loaded, "__dict__", {}))
    if not top or (spec := find_spec(top)) is None:
        return PYTHON if top in sys.stdlib_module_names else None
    file = spec.origin if spec.has_location else None
    return owner_of(
        {"__name__": top, "__file__": file, "__path__": spec.submodule_search_locations}
    )


@lru_cache(maxsize=16384)
def owner_of_file(file: str) -> Owner | None:
    if file.startswith(_OWN_FOLDER + os.sep):
        return GRIDRUN
    for site in sorted(filter(os.path.isabs, map(str, sys.path)), key=len, reverse=True):
        prefix = os.path.join(site, "")
        if file.startswith(prefix) and not site.startswith(_STANDARD_FOLDERS[1]):
            owner = Owner(file[len(prefix) :].partition(os.sep)[0].partition(".")[0], site)
            if owner.name and _providers(owner, _modified(site)):
                return owner
    in_site = any(name in file for name in SITE_NAMES)
    standard = any(file.startswith(folder + os.sep) for folder in _STANDARD_FOLDERS)
    return PYTHON if standard and not in_site else None


def builds(owner: Owner) -> dict[str, str]:
    """The version and build of a library and of all that it requires, by distribution name."""
    if owner == PYTHON:
        return {"Python": f"{sys.version.split()[0]} {digest((sys.version, sys.platform))[:16]}"}
    if owner == GRIDRUN:
        return {"gridrun": _OWN_BUILD}
    sites = [owner.site, *filter(os.path.isabs, map(str, sys.path))]
    listings = [_listing(site, _modified(site)) for site in sites]
    pending = list(_providers(owner, _modified(owner.site)))
    if not pending:
        raise Unfingerprintable(f"the library `{owner.name}`, which is no longer installed")
    found = {}
    for folder in pending:
        library = _distribution(folder, _modified(folder + os.sep + "RECORD"), _modified(folder))
        if changed_since_import(library.name, library.packages, library.build, library.installed):
            raise Unfingerprintable(
                f"the library `{library.name}`, which changed on disk after it was imported "
                "(restart Python to use the new one)"
            )
        found[library.name] = library.build
        for name in library.requires:
            required = next((listing[name] for listing in listings if name in listing), None)
            if required and required not in pending:
                pending.append(required)
    return found


def builds_by_name(name: str) -> dict[str, str]:
    """As `builds`, but empty for a library that is missing or in doubt."""
    owner = owner_of_name(name) if name else PYTHON
    try:
        return builds(owner) if owner else {}
    except Unfingerprintable:
        return {}


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _normal(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


@lru_cache(maxsize=256)
def _listing(site: str, modified: int) -> dict[str, str]:
    """Metadata folders by name. Outside a site folder, an egg-info marks a source checkout."""
    endings = (".dist-info", ".egg-info") if site.endswith(SITE_NAMES) else (".dist-info",)
    try:
        names = sorted(name for name in os.listdir(site) if name.endswith(endings))
    except OSError:  # such as the zip file on every sys.path
        return {}
    return {
        _normal(name.rpartition(".")[0].partition("-")[0]): site + os.sep + name for name in names
    }


@lru_cache(maxsize=1024)
def _providers(owner: Owner, modified: int) -> tuple[str, ...]:
    """The distributions that put files under a top-level name. An editable one puts none."""
    listing = _listing(owner.site, modified)
    likely = listing.get(_LIKELY.get(owner.name, _normal(owner.name)))
    shared = os.path.isdir(folder := os.path.join(owner.site, owner.name)) and not os.path.exists(
        os.path.join(folder, "__init__.py")
    )
    if likely and not shared and _provides(likely, owner.name):
        return (likely,)
    return tuple(folder for folder in listing.values() if _provides(folder, owner.name))


def _provides(folder: str, package: str) -> bool:
    name = os.fsencode(package)
    if record := read_bytes(folder, "RECORD"):
        rows = b"\n" + record
        return b"\n" + name + b"/" in rows or b"\n" + name + b"." in rows
    # System package managers leave RECORD out.
    named = _normal(os.path.basename(folder).partition("-")[0])
    listed = name in read_bytes(folder, "top_level.txt").split()
    return listed or named == _LIKELY.get(package, _normal(package))


@cache
def _distribution(folder: str, *modified: int) -> Distribution:
    metadata = read_bytes(folder, "METADATA") or read_bytes(folder, "PKG-INFO")
    name, version = ((_field(metadata, key) or ["?"])[0] for key in (b"Name", b"Version"))
    requires = tuple(
        _normal(line[: len(line) - len(line.lstrip(_NAME_CHARACTERS))])
        for line in _field(metadata, b"Requires-Dist")
        if "extra" not in line.partition(";")[2]
    )
    rows, packages = _installed_files(read_bytes(folder, "RECORD"))
    build = digest(rows or (metadata, modified))[:16]
    return Distribution(name, f"{version} {build}", requires, packages, max(modified) / 1e9)


def _installed_files(record: bytes) -> tuple[list[bytes], frozenset[str]]:
    """Without scripts, bytecode and the installer's notes, which differ between equal installs."""
    rows = record.splitlines()
    if b".pyc," in record:
        rows = [row for row in rows if b".pyc," not in row]
    rows.sort()
    kept, packages, start = [], set(), 0
    while start < len(rows):
        top = rows[start].partition(b"/")[0]
        end = max(start + 1, bisect(rows, top + b"/\xff"))
        if top.endswith(b".dist-info"):
            kept += [row for row in rows[start:end] if b"/METADATA," in row]
        elif top != b"..":
            kept += rows[start:end]
            packages.add(os.fsdecode(top).partition(".")[0])
        start = end
    return kept, frozenset(packages)


def _field(metadata: bytes, key: bytes) -> list[str]:
    lines = (b"\n" + metadata).split(b"\n" + key + b": ")[1:]
    return [line.partition(b"\n")[0].decode(errors="replace").strip() for line in lines]


def _own_build() -> str:
    sources = []
    for folder, subfolders, names in os.walk(_OWN_FOLDER):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        sources += [file_digest(folder + os.sep + name) for name in names if name.endswith(".py")]
    return digest(sorted(sources))[:16]


_OWN_BUILD = _own_build()  # at import, while the files are still those that were loaded
