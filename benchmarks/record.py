"""The raw results: saved, merged and judged."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.rows import GRIDRUN, SKLEARN

Sample = dict[str, Any]
Samples = dict[str, list[Sample]]


@dataclass
class Record:
    """By `section/row`: the conditions of the measurement, and each contender's samples."""

    rows: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None) -> "Record":
        return cls(json.loads(path.read_text())) if path and path.exists() else cls()

    def save(self, path: Path) -> None:
        draft = path.with_name(path.name + ".part")
        draft.write_text(json.dumps(self.rows, indent=1) + "\n")
        draft.replace(path)

    def merge(self, name: str, conditions: dict[str, Any], samples: Samples) -> None:
        """Replace these contenders' samples. The others stay if the conditions are the same."""
        old = self.rows.get(name, {})
        kept = old["samples"] if old.get("conditions") == conditions else {}
        self.rows[name] = {"conditions": conditions, "samples": kept | samples}


def median_seconds(samples: list[Sample]) -> float | None:
    """`None` for a contender that has not run, or has failed."""
    if not samples or any("error" in sample for sample in samples):
        return None
    return float(median(sample["seconds"] for sample in samples))


def fastest_peer(samples: Samples) -> float | None:
    times = [median_seconds(runs) for name, runs in samples.items() if name != GRIDRUN]
    return min((seconds for seconds in times if seconds is not None), default=None)


def speedup(samples: Samples) -> float | None:
    ours, theirs = median_seconds(samples.get(GRIDRUN, [])), fastest_peer(samples)
    return theirs / ours if ours and theirs else None


def scores_equal(samples: Samples) -> bool | None:
    """Whether every run of gridrun gave scikit-learn's scores; `None` if either has none."""
    ours, theirs = (
        {sample["scores"] for sample in samples.get(name, []) if sample.get("scores")}
        for name in (GRIDRUN, SKLEARN)
    )
    return len(ours | theirs) == 1 if ours and theirs else None


def fault(samples: Samples) -> str | None:
    """What fails the benchmark. A peer's failure only shows in the table."""
    if any("error" in sample for sample in samples.get(GRIDRUN, [])):
        return "gridrun did not finish"
    if scores_equal(samples) is False:
        return "gridrun's scores differ from scikit-learn's"
    return None
