"""A store of a million results, and a split into 20,000 folds."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import LeaveOneOut

from benchmarks.models import NoOp
from benchmarks.rows import GRIDRUN, Figures, Row, Section, Setting, Work
from benchmarks.searches import prepare_search
from benchmarks.sections.many import no_op
from benchmarks.workloads import Workload

EMPTY = "an otherwise empty store"
RUNS = 10


def prepare_filling(setting: Setting) -> Work:
    candidates = 20 if setting.contender == EMPTY else 10_000
    ours = replace(setting, contender=GRIDRUN)

    def on_other_data(number: int, folder: Path | None) -> Workload:
        workload = no_op(candidates, folder)
        return replace(workload, data=(workload.data[0] + number, workload.data[1]))

    fits = [prepare_search(partial(on_other_data, number), ours) for number in range(RUNS)]
    return lambda: [fit() for fit in fits]


def prepare_reading(setting: Setting) -> Work:
    from gridrun import list_runs

    fit = prepare_search(partial(no_op, 20), replace(setting, contender=GRIDRUN))

    def read() -> Figures:
        computed = fit().run_.counts.computed
        started = time.perf_counter()
        list_runs()
        return {"computed": computed, "list_runs, s": time.perf_counter() - started}

    return read


def leave_one_out(folder: Path | None) -> Workload:
    data = np.zeros((20_000, 1)), np.linspace(0, 1, 20_000)
    return Workload(NoOp(), {"a": [0]}, data, LeaveOneOut())


SIZE = Section(
    "size",
    "A stored search of 200 tasks and then `list_runs`, in a store of a million results. "
    "Leave-one-out on 20,000 rows, whose indices would take 3,200 MB at once.",
    [
        Row(
            "million-results",
            prepare_reading,
            (GRIDRUN, EMPTY),
            primer=prepare_filling,
            primed=(GRIDRUN, EMPTY),
            scores=None,
            figures=dict,
        ),
        Row("leave-one-out", partial(prepare_search, leave_one_out), watch_memory=True),
    ],
)
