"""Words and numbers for people to read. Users' text passes through here to stay text."""

import math
import re
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from gridrun.store.ledger import Counts

# Control codes, the marks that reorder text, and surrogates, which no encoding can write.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, longest: int | None = None) -> str:
    """One line, with each control code spelled out."""
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.rstrip().split("\n"))


def shown(value: Any, longest: int | None = None) -> str:
    """A parameter's value or a score, in brief."""
    # A whole float keeps its point: max_features=1.0 is not max_features=1.
    return printable(str(float(f"{value:.6g}") if isinstance(value, float) else value), longest)


def settings(params: Mapping[str, Any], longest: int | None = 60) -> str:
    pairs = (f"{shown(name)}={shown(value, longest)}" for name, value in params.items())
    return ", ".join(pairs)


def score(value: float) -> str:
    if math.isnan(value):
        return "–"
    if value == 0 or 0.0005 <= abs(value) < 100:
        return f"{value:.4f}"
    return f"{value:.1f}" if 100 <= abs(value) < 1e7 else f"{value:.3e}"


def duration(seconds: float) -> str:
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    if seconds < 59.5:
        return f"{seconds:.{1 if 0 < seconds < 10 else 0}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(counts: Counts) -> str:
    done = counts.cached + counts.computed + counts.failed
    text = f"{done:,}/{counts.total:,} tasks"
    text += f", {counts.cached:,} reused" if counts.cached else ""
    return text + (f", {counts.failed:,} failed" if counts.failed else "")


def unknown(what: str, given: Any, valid: Iterable[Any]) -> ValueError:
    return ValueError(f"Unknown {what} {given!r}. The {what}s are {list(valid)}.")


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Rows as padded columns. Those numbered in `right` are flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if number in right else str.ljust for number in range(len(widths))]
    lines = (
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def moment(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(timestamp))


def size(n_bytes: int) -> str:
    for unit, power in (("GB", 9), ("MB", 6), ("kB", 3)):
        if n_bytes >= 10**power:
            return f"{n_bytes / 10**power:,.1f} {unit}"
    return counted(n_bytes, "byte")
