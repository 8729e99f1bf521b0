"""Tells whether a library on disk is still the one that this process imported."""

import dis
import os
import sys
import time
from collections.abc import Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType

_IMPORTED_AT = time.time()
_LOADED_THEN = frozenset(sys.modules)
_first_builds: dict[str, str] = {}


@cache
def process_start() -> float:
    try:
        with open("/proc/self/stat", "rb") as file:
            ticks = int(file.read().rpartition(b")")[2].split()[19])
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    except (OSError, AttributeError):  # not Linux: versions are still compared
        return _IMPORTED_AT - 60
    return time.time() - age


def changed_since_import(name: str, packages: frozenset[str], build: str, installed: float) -> bool:
    loaded = frozenset(package for package in packages if package in sys.modules)
    if not loaded:
        return False
    return _first_builds.setdefault(name, build) != build or _is_stale(loaded, build, installed)


@cache
def _is_stale(loaded: frozenset[str], build: str, installed: float) -> bool:
    """Quick, unless the library was installed while this process ran."""
    if _IMPORTED_AT < installed <= time.time() and loaded & _LOADED_THEN:
        return True
    version = build.partition(" ")[0]
    versions = (getattr(sys.modules[name], "__dict__", {}).get("__version__") for name in loaded)
    if installed < process_start() and all(found in (None, version) for found in versions):
        return False
    modules = [it for name, it in list(sys.modules.items()) if name.partition(".")[0] in loaded]
    return any(_differs_from_source(module) for module in modules)


def _differs_from_source(module: ModuleType) -> bool:
    namespace = getattr(module, "__dict__", {})
    loader = namespace.get("__loader__")
    if not isinstance(loader, SourceFileLoader):
        return False
    try:
        source = loader.get_code(loader.name)
    except (OSError, SyntaxError):
        return True
    assert source is not None
    members = list(namespace.values())
    members += [it for cls in members if issubclass(type(cls), type) for it in vars(cls).values()]
    loaded = {it.__code__ for it in members if type(it) is FunctionType}
    on_disk = {(code.co_code, code.co_names, code.co_consts) for code in _nested(source)}
    return any(
        code.co_filename == loader.path
        and (code.co_code, code.co_names, code.co_consts) not in on_disk
        for code in loaded
    ) or any(namespace.get(name, value) != value for name, value in _constants(source).items())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constants(module: CodeType) -> dict[str, object]:
    """Public constants and the version, where the module assigns them once, from a literal."""
    assigned: dict[str, list[dis.Instruction]] = {}
    for before, step in pairwise(dis.get_instructions(module)):
        if step.opname == "STORE_NAME":
            assigned.setdefault(step.argval, []).append(before)
    return {
        name: sources[0].argval
        for name, sources in assigned.items()
        if (name == "__version__" or (name.isupper() and name[0] != "_"))
        and [source.opname for source in sources] in (["LOAD_CONST"], ["LOAD_SMALL_INT"])
        and sources[0].argval is not None
    }
