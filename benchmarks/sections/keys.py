"""The cost of fingerprints."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.models import Winsorizer, with_logs
from benchmarks.rows import GRIDRUN, Row, Section, Setting, Work


def prepare_pipeline(setting: Setting) -> Work:
    from gridrun.keys import Fingerprinter

    pipeline = make_pipeline(Winsorizer(), FunctionTransformer(with_logs), Ridge())
    return lambda: Fingerprinter().of(pipeline)


def prepare_array(setting: Setting) -> Work:
    from gridrun.keys import Fingerprinter

    X = np.random.default_rng(0).random((1_000_000, 50))
    return lambda: Fingerprinter().of_data(X)


KEYS = Section(
    "keys",
    "A process's first fingerprint: of a pipeline with home-made steps, and of a 400 MB array.",
    [
        Row("pipeline", prepare_pipeline, (GRIDRUN,), scores=None),
        Row("array", prepare_array, (GRIDRUN,), scores=None),
    ],
)
