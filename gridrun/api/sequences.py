"""Fits that build on one another, and so are one task: scikit-learn's own loop runs them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import clone, config_context, get_config

from gridrun.api.evaluator import subject_of
from gridrun.api.experiment import Experiment
from gridrun.api.functions import Arguments


def run_sequences(
    arguments: Arguments,
    loop: Callable[..., Any],
    fixed: dict[str, Any],
    sequences: Callable[[], list[dict[str, Any]]],
    proposer: Any,
) -> NDArray[Any]:
    """What `loop` returns for each of the `sequences`, which hold its remaining arguments."""
    fixed = fixed | {
        "loop": loop,
        "config": get_config(),
        "estimator": clone(arguments.estimator),
        "X": arguments.X,
        "scorer": arguments.scorer,
        "fit_params": arguments.fit_params,
        "score_params": arguments.score_params,
    }
    experiment = Experiment(
        kind=arguments.kind,
        subject=subject_of(arguments.estimator),
        function=_run_loop,
        fixed=fixed,
        proposer=[arguments.cv, arguments.split_params, proposer],
        options=replace(arguments.options, keep_predictions=False),
        n_jobs=arguments.n_jobs,
        raises=True,
        shows_params=False,
    )
    [records] = experiment.run(sequences, seeds=None).records
    return np.array([record.test["value"] for record in records if record])


def _run_loop(loop: Callable[..., Any], config: Any, estimator: Any, **arguments: Any) -> Any:
    with config_context(**config):
        return loop(clone(estimator), **arguments)
