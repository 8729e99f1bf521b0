"""`sweep` beside `joblib.Parallel` with `joblib.Memory`."""

from functools import partial
from itertools import product

from joblib import Memory, Parallel, delayed

from benchmarks.experiment import experiment
from benchmarks.rows import GRIDRUN, Row, Section, Setting, Work, computed_tasks

CONTENDERS = (GRIDRUN, "joblib")
GRID = {"a": list(range(50)), "b": list(range(20))}
SEEDS = list(range(10))
CALLS = list(product(GRID["a"], GRID["b"], SEEDS))


def prepare_sweep(setting: Setting) -> Work:
    if setting.contender == GRIDRUN:
        from gridrun import sweep

        return partial(sweep, experiment, GRID, seeds=SEEDS, n_jobs=setting.n_jobs)
    cached = delayed(Memory(setting.scratch / "memory", verbose=0).cache(experiment))
    return lambda: Parallel(n_jobs=setting.n_jobs)(cached(*call) for call in CALLS)


sweep_row = partial(
    Row,
    prepare=prepare_sweep,
    contenders=CONTENDERS,
    scores=None,
    figures=computed_tasks,
    tasks=len(CALLS),
)

SWEEP = Section(
    "sweep",
    "10,000 calls of a function that does next to nothing.",
    [sweep_row("cold"), sweep_row("warm", primer=prepare_sweep, primed=CONTENDERS)],
)
