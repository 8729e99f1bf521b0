"""What model searches and sweeps both do on their way into the engine."""

import os
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from gridrun.config import Options
from gridrun.engine import warned
from gridrun.engine.session import Call, Session, new_run_id
from gridrun.keys import Fingerprint, Fingerprinter, Unfingerprintable
from gridrun.results.progress import Progress
from gridrun.results.text import counted
from gridrun.store.ledger import Header

_LONGEST_TEXT = 200


class Keys:
    """Fingerprints for one call. What has none is None, and runs uncached."""

    def __init__(self, options: Options) -> None:
        self.fingerprinter = Fingerprinter()
        self.wanted = options.cache is not False
        self.problems: list[str] = []

    def of(self, value: Any) -> Fingerprint | None:
        return self._try(self.fingerprinter.of, value)

    def of_data(self, value: Any) -> Fingerprint | None:
        return self._try(self.fingerprinter.of_data, value) if self.wanted else None

    def quietly(self, value: Any) -> Fingerprint | None:
        """For a value whose fingerprint no stored result depends on."""
        try:
            return self.fingerprinter.of(value)
        except Unfingerprintable:
            return None

    def of_surroundings(self, *more: Any) -> Fingerprint | None:
        return self.of([warned.describe(warned.raising_filters()), np.geterr(), *more])

    def report(self, session: Session) -> None:
        for problem in self.problems[:1]:
            session.complain(f"{problem}.")

    def _try(self, fingerprint: Callable[[Any], Fingerprint], value: Any) -> Fingerprint | None:
        try:
            return fingerprint(value)
        except Unfingerprintable as error:
            self.problems.append(str(error))
            return None


def joined(*fingerprints: Fingerprint | None) -> Fingerprint | None:
    found = [each for each in fingerprints if each]
    if len(found) < len(fingerprints):
        return None
    return Fingerprint(
        xxh3_128_hexdigest("".join(each.digest for each in found).encode()),
        frozenset().union(*(each.paths for each in found)),
        frozenset().union(*(each.libraries for each in found)),
        any(each.user_code for each in found),
    )


def key_or_unique(fingerprint: Fingerprint | None) -> str:
    return fingerprint.digest if fingerprint else os.urandom(16).hex()


def new_header(kind: str, subject: str) -> Header:
    return Header(new_run_id(), time.time(), kind, subject, {}, None, None, {})


def open_session(
    header: Header,
    identity: Fingerprint | None,
    keys: Keys,
    options: Options,
    n_jobs: int | None,
    dry: bool = False,
) -> Session:
    progress = partial(Progress, mode=options.progress)
    call_id = identity.digest if identity else None
    return Session(
        Call(header, call_id, options, n_jobs, keys.fingerprinter, keys.problems, progress, dry)
    )


def budget_spent(left: int, noun: str) -> str:
    verb = "is" if left == 1 else "are"
    return f"The time budget is spent, and {counted(left, noun)} {verb} left."


class Wording:
    """Parameters as a run's table shows them: plain values as they are, the rest as text."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Any]] = {}

    def params(self, params: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: self._value(value) for name, value in (params or {}).items()}

    def _value(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) not in self._known:
            self._known[id(value)] = self._word(value), value
        return self._known[id(value)][0]

    def _word(self, value: Any) -> Any:
        if isinstance(value, np.number | np.bool_ | np.str_) and not np.iscomplexobj(value):
            return float(value) if isinstance(value, np.floating) else value.item()
        if type(value) is tuple and len(value) < 20:
            return tuple(map(self._value, value))
        text = getattr(value, "__name__", None) if callable(value) else None
        text = re.sub(r"\s+", " ", text if isinstance(text, str) else repr(value))
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
