"""The cost of showing a search."""

from dataclasses import replace
from functools import partial

from benchmarks.rows import GRIDRUN, Row, Section, Setting, Work
from benchmarks.searches import prepare_search
from benchmarks.sections.many import no_op
from benchmarks.workloads import tiny

QUIET = "progress=False"


def prepare_view(view: str, candidates: int, setting: Setting) -> Work:
    run = prepare_search(partial(no_op, candidates), setting, cv=5)().run_
    if view == "report":
        return partial(run.report, setting.scratch / "report.html")
    work: Work = getattr(run, view)
    return work


def prepare_progress(setting: Setting) -> Work:
    shown = setting.contender != QUIET
    return prepare_search(tiny, replace(setting, contender=GRIDRUN), progress=shown)


RESULTS = Section(
    "results",
    "The first call of each view at so many candidates, its imports included; "
    "and `tiny` with `progress=True`, written to a file.",
    [
        *(
            Row(f"{view}-{size}", partial(prepare_view, view, size), (GRIDRUN,), scores=None)
            for view in ("table", "plot", "report")
            for size in (100, 10_000)
        ),
        Row("progress", prepare_progress, (GRIDRUN, QUIET), scores=None),
    ],
)
