"""The new process in which one contender runs one row, once."""

import hashlib
import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.rows import Row, Setting
from benchmarks.sections import load_section


def cpu_seconds() -> float:
    """The CPU time of this process and all its descendants, living or ended."""
    me = psutil.Process()
    total = 0.0
    for process in [me, *me.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):  # It has just ended, and counts in its parent.
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def digest(scores: Any) -> str:
    """Equal only for scores that are equal to the last bit."""
    values = np.asarray(scores, dtype=np.float64)
    return hashlib.sha256(repr(values.shape).encode() + values.tobytes()).hexdigest()[:24]


def take_sample(row: Row, setting: Setting) -> dict[str, Any]:
    work = row.prepare(setting)
    cpu_before = cpu_seconds()
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    return {
        "seconds": seconds,
        "cpu_seconds": cpu_seconds() - cpu_before,
        "scores": digest(row.scores(result)) if row.scores else None,
        "figures": row.figures(result) if row.figures else {},
    }


def main() -> None:
    order = json.loads(sys.argv[1])
    (row,) = (row for row in load_section(order["section"]).rows if row.name == order["row"])
    data = Path(order["data"]) if order["data"] else None
    setting = Setting(order["contender"], order["n_jobs"], data, Path(order["scratch"]))
    if order["prime"] and row.primer:
        row.primer(setting)()
        sample = {}
    else:
        sample = take_sample(row, setting)
    Path(order["answer"]).write_text(json.dumps(sample))


if __name__ == "__main__":
    main()
