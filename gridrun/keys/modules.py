"""Follows the names that code uses into modules, and no further into a module than is used."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable, Mapping
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, resolve_name
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from gridrun.keys.bytecode import Chain, Import, Summary
from gridrun.keys.digests import SCALARS, Unfingerprintable, digest
from gridrun.keys.files import file_digest
from gridrun.keys.libraries import SITE_NAMES, owner_of, owner_of_name
from gridrun.keys.upgrades import process_start

if TYPE_CHECKING:
    from gridrun.keys.values import Walker


class ShippedModule:
    """A user's module in a worker. Unlike a real module, it can adopt its functions' globals."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.__dict__ = namespace


MODULES = (ModuleType, ShippedModule)
MISSING = object()
_NOTEBOOK_NAMES = {"In", "Out", "exit", "quit", "get_ipython", "open"}
_extension_digests: dict[str, str] = {}


def label(name: str, namespace: Mapping[str, Any]) -> str:
    file = namespace.get("__file__") or namespace.get("__name__") or "generated code"
    return f"`{name}` in `{os.path.basename(file)}`"


def find(module: str, chain: Iterable[str]) -> Any:
    value: Any = sys.modules.get(module, MISSING)
    for name in chain:
        value = getattr(value, name, MISSING)
    return value


def is_extension(namespace: Mapping[str, Any]) -> bool:
    return str(namespace.get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))


def public_names(namespace: Mapping[str, Any]) -> list[str]:
    """All but the interpreter's and a notebook's own variables."""
    names = [name for name in namespace if name.isidentifier() and not name.startswith("__")]
    if "get_ipython" not in namespace:
        return names
    history = {"_ih", "_oh", "_dh", *_NOTEBOOK_NAMES}
    return [it for it in names if it not in history and (it[0] != "_" or it.strip("_i0123456789"))]


def loaded_user_modules() -> list[ModuleType]:
    return [
        module
        for name, module in sorted(sys.modules.items())
        if isinstance(module, ModuleType)
        and name not in ("__main__", "__mp_main__")
        and (file := vars(module).get("__file__"))
        and not any(site in file for site in SITE_NAMES)  # spares a search for each owner
        and owner_of(vars(module)) is None
    ]


def note_user_code(walker: Walker, namespace: Mapping[str, Any]) -> None:
    walker.current.facts.add(("user", None))
    name = namespace.get("__name__", "")
    if name != "__main__" and name in sys.modules:
        walker.user_modules[name] = sys.modules[name]


def describe_variable(
    walker: Walker, namespace: Mapping[str, Any], name: str, chains: Iterable[Chain]
) -> Any:
    """A global of user code, on which that code looks up `chains`."""
    value = namespace[name]
    if name == "__file__":  # counts, since files beside it may be read; its text does not
        return value
    if name == "__name__":
        return "__main__" if value == "__mp_main__" else value
    try:
        if isinstance(value, MODULES):
            return describe_uses(walker, value, chains)
        description = walker.describe(value)
    except Unfingerprintable as error:
        error.route.append(label(name, namespace))
        raise
    if not isinstance(value, FunctionType | type):
        walker.parts[label(name, namespace)].add(digest(description))
    reads_docstring = any("__doc__" in chain for chain in chains)
    return (description, str(value.__doc__)) if reads_docstring else description


def describe_uses(walker: Walker, module: Any, chains: Iterable[Chain]) -> Any:
    return ("uses", [(chain, _describe_use(walker, module, chain)) for chain in sorted(chains)])


def _describe_use(walker: Walker, module: Any, chain: Chain) -> Any:
    namespace = vars(module)
    if not chain or is_extension(namespace):
        return walker.describe(module)
    if owner_of(namespace):
        return (walker.describe(module), _library_attribute(walker, module, chain))
    note_user_code(walker, namespace)
    shipped = walker.attributes[id(module)]
    if chain[0] in namespace and chain[0] != "__dict__":
        description = describe_variable(walker, namespace, chain[0], [chain[1:]])
        shipped[chain[0]] = namespace[chain[0]]
        return description
    return walker.describe(module) if chain[0] == "__dict__" or "__getattr__" in namespace else None


def _library_attribute(walker: Walker, module: Any, chain: Chain) -> Any:
    """The user may have replaced a function or a setting; other state is the library's own."""
    try:
        value = getattr(module, chain[0], None)
    except Exception as error:  # a lazy import that fails, as it will in the fit
        return type(error).__name__
    if isinstance(value, ModuleType):
        return _describe_use(walker, value, chain[1:])
    if type(value) in SCALARS or value is sys.argv:
        if chain[0] in vars(module) and module.__name__ in sys.modules:
            walker.settings[module.__name__, chain[0]] = digest(value)
        return (value,)
    if isinstance(value, FunctionType) and owner_of(value.__globals__) is None:
        name = module.__name__
        walker.references[name, (name, chain[0])] = label(chain[0], vars(module))
        return walker.describe(value)
    if isinstance(value, type):
        return walker.describe(value)
    return str(getattr(value, "__name__", "")) if callable(value) else None


def describe_whole(walker: Walker, module: Any) -> Any:
    namespace = vars(module)
    if owner := owner_of(namespace):
        return (module.__name__, walker.library(owner))
    note_user_code(walker, namespace)
    if is_extension(namespace):
        return _describe_extension(walker, module)
    names = sorted(public_names(namespace) + ["__getattr__"] * ("__getattr__" in namespace))
    described = [(name, describe_variable(walker, namespace, name, [()])) for name in names]
    walker.attributes[id(module)].update((name, namespace[name]) for name in names)
    return ("module", described)


def _describe_extension(walker: Walker, module: ModuleType) -> Any:
    file, where = str(module.__file__), label(module.__name__, vars(module))
    if file not in _extension_digests:
        # Python cannot reload one. A notebook's %%cython builds under a name made of its source.
        rebuilt = not os.path.exists(file) or os.stat(file).st_mtime > process_start() + 0.02
        if rebuilt and not module.__name__.startswith("_cython_magic_"):
            raise Unfingerprintable(f"{where}, which was built after Python started (restart it)")
        _extension_digests[file] = file_digest(file)
    walker.parts[where].add(_extension_digests[file])
    walker.references[module.__name__, (module.__name__,)] = where
    return ("extension", _extension_digests[file])


def describe_import(
    walker: Walker, statement: Import, summary: Summary, namespace: Mapping[str, Any]
) -> Any:
    """An import inside a function. The user's modules are imported now; libraries are not."""
    dots, package = "." * statement.level, namespace.get("__package__")
    try:
        name = resolve_name(dots + statement.module, package)
        if owner := owner_of_name(name):
            return walker.library(owner)
        module = importlib.import_module(name)
        for attribute in statement.chain[:1] if statement.bound == statement.module else ():
            is_submodule = hasattr(module, "__path__") and not hasattr(module, attribute)
            if is_submodule and find_spec(f"{name}.{attribute}"):
                importlib.import_module(f"{name}.{attribute}")
    except ImportError as error:
        return ("cannot import", error.name)
    except Exception as error:
        raise Unfingerprintable(f"the module `{statement.module}` ({error!r})") from error
    bound = resolve_name(dots + statement.bound, package)
    chains = {statement.chain + it for it in summary.variables.get(statement.target, {()})}
    for chain in chains:
        walker.references[name, (bound, *chain)] = label(".".join(chain) or name, vars(module))
    return describe_uses(walker, sys.modules[bound], chains)
