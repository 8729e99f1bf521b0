"""Fingerprints for one public call, and the check that a worker would agree with them."""

import importlib
import os
import sys
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from gridrun.keys import modules, retention
from gridrun.keys.bytecode import Chain
from gridrun.keys.digests import Unfingerprintable, digest
from gridrun.keys.files import FOLDER, UNKNOWN, file_digest, folder_contents, is_broad
from gridrun.keys.graph import Fact
from gridrun.keys.hooks import unwatched
from gridrun.keys.libraries import PYTHON, builds_by_name
from gridrun.keys.shipping import shipping, track_classes
from gridrun.keys.values import Walker


@dataclass(frozen=True)
class Fingerprint:
    """A value's digest, and what the value reaches.

    `paths` is for `Reads`, and no part of a key. Beside names of files, where there is user code,
    it holds a mark of the call, by which `Reads` knows what that code's caches have loaded since.
    """

    digest: str
    paths: frozenset[str] = field(compare=False)
    libraries: frozenset[str]
    user_code: bool


@dataclass(frozen=True)
class Manifest:
    """What a worker must have for itself, because it cannot be sent."""

    libraries: dict[str, dict[str, str]]
    references: dict[tuple[str, Chain], tuple[str, str]]
    settings: dict[tuple[str, str], str]
    scope: str
    retained: dict[str, str]

    def differences(self) -> list[str]:
        """Labels of the libraries and user code that differ in this process."""
        retention.scope(self.scope).update(self.retained)
        different = set()
        with unwatched():
            for name, expected in self.libraries.items():
                found = builds_by_name(name)
                different |= {it for it in expected if found.get(it) != expected[it]}
            for reference, (label, expected_digest) in self.references.items():
                if _reference_digest(*reference) != expected_digest:
                    different.add(label)
            for (module, name), expected_digest in self.settings.items():
                if _setting_digest(module, name) != expected_digest:
                    different.add(f"`{module}.{name}`")
        return sorted(different)


class Fingerprinter:
    """Remembers code and estimators by identity: they must not change while it is in use."""

    def __init__(self) -> None:
        self._walker = Walker()
        self._python = self._walker.library(PYTHON)
        self._scope = retention.new_scope(self)
        self._reach: dict[frozenset[Fact], tuple[frozenset[str], frozenset[str], bool]] = {}

    def of(self, value: object) -> Fingerprint:
        """The fingerprint of any value. Files that it names are left to `Reads`."""
        return self._fingerprint(*self._walk(value))

    def of_data(self, value: object) -> Fingerprint:
        """The fingerprint of data, with the contents of the files that its cells name."""
        description, facts = self._walk(value)
        arguments = value.values() if type(value) is dict else [value]
        parameters = {os.fsdecode(it) for it in arguments if isinstance(it, str | os.PathLike)}
        cells = {fact for fact in facts if fact[0] == "path" and fact[1] not in parameters}
        with unwatched():
            contents = [(path, _contents(os.path.expanduser(path))) for _, path in sorted(cells)]
        return self._fingerprint((description, contents), facts - cells)

    @property
    def parts(self) -> dict[str, str]:
        """A digest for each piece of user code and each library reached so far, by label."""
        parts = {label: digest(sorted(found)) for label, found in self._walker.parts.items()}
        for builds in self._walker.libraries.values():
            parts.update(builds)
        return parts

    @property
    def generators(self) -> list[object]:
        """The random generators that user code holds, as opposed to parameters."""
        nodes = self._walker.nodes
        held = (
            fact for key in self._walker.definitions if key in nodes for fact in nodes[key].facts
        )

        return list({id(it): it for kind, it in held if kind == "generator"}.values())

    @property
    def user_modules(self) -> dict[str, ModuleType]:
        """The user's modules reached so far, other than `__main__`."""
        return dict(self._walker.user_modules)

    @property
    def outputs(self) -> list[Any]:
        """The streams and files, open for writing, that have been reached so far."""
        return list(self._walker.outputs.values())

    def prepare_for_forks(self) -> None:
        track_classes(self._walker)

    def shipping(self) -> AbstractContextManager[None]:
        """Within this, cloudpickle sends the user code reached so far by value."""
        return shipping(self._walker)

    def manifest(self) -> Manifest:
        """To be made and pickled together with the code that it vouches for."""
        walker = self._walker
        with unwatched():
            references = {
                reference: (label, _reference_digest(*reference) or UNKNOWN)
                for reference, label in walker.references.items()
            }
        libraries = {owner.name: builds for owner, builds in walker.libraries.items()}
        retained = dict(retention.scope(self._scope))
        return Manifest(libraries, references, dict(walker.settings), self._scope, retained)

    def _walk(self, value: object) -> tuple[Any, set[Fact]]:
        walker = self._walker
        try:
            with unwatched():
                description = walker.describe(value)
                if ("any module", None) in walker.current.facts:
                    description = (description, self._all_user_modules())
        except RecursionError as error:
            raise Unfingerprintable(f"a `{type(value).__name__}` nested too deeply") from error
        except Unfingerprintable:
            raise
        except Exception as error:  # objects can run any code when they are looked at
            raise Unfingerprintable(f"a `{type(value).__name__}` ({error!r})") from error
        finally:
            facts = walker.end_walk()
        return description, facts

    def _all_user_modules(self) -> Any:
        """Code that imports by a computed name can reach any of them."""
        loaded = modules.loaded_user_modules()
        for module in loaded:
            name = module.__name__
            self._walker.references[name, (name,)] = f"the module `{name}`"
        return self._walker.describe(loaded)

    def _fingerprint(self, description: Any, facts: set[Fact]) -> Fingerprint:
        key = frozenset(facts)
        if key not in self._reach:
            user_code = ("user", None) in facts
            paths = [it for kind, it in facts if kind == "path"] + [self._scope] * user_code
            libraries = frozenset(it for kind, it in facts if kind == "library")
            self._reach[key] = (frozenset(paths), libraries, user_code)
        return Fingerprint(digest((self._python, description)), *self._reach[key])


def _contents(path: str) -> Any:
    state = file_digest(path)
    if state == FOLDER and not is_broad(path):
        return sorted(folder_contents(path).items())
    return state


def _setting_digest(module: str, name: str) -> str | None:
    try:
        return digest(getattr(importlib.import_module(module), name))
    except Exception:  # reported as a difference
        return None


def _reference_digest(module: str, chain: Chain) -> str | None:
    walker = Walker()
    try:
        importlib.import_module(module)
        root = sys.modules[chain[0]]
        if chain[1:] and hasattr(root, "__path__") and not hasattr(root, chain[1]):
            with suppress(ModuleNotFoundError):  # it may be no submodule but a missing name
                importlib.import_module(f"{chain[0]}.{chain[1]}")
        return digest(modules.describe_uses(walker, root, [chain[1:]]))
    except Exception:  # reported as a difference
        return None
