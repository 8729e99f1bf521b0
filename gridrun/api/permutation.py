"""The permutation test of a cross-validated score."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.model_selection._validation import _permutation_test_score, _shuffle
from sklearn.utils import _safe_indexing, check_random_state, indexable
from sklearn.utils.validation import _num_samples

from gridrun.api.evaluator import Proposal, results_of
from gridrun.api.functions import Arguments, check_arguments, like_sklearn
from gridrun.api.sequences import run_sequences
from gridrun.config import Cache, ProgressMode
from gridrun.engine.batch import refuse_if_too_large
from gridrun.fitting.folds import Fold, Rows, as_folds
from gridrun.fitting.templates import walk
from gridrun.workers.parcels import Parcel


@like_sklearn
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
    cache: Cache | None = None,
    share: bool | None = None,
    timeout: float | None = None,
    progress: ProgressMode | None = None,
) -> tuple[float, NDArray[Any], float]:
    """scikit-learn's `permutation_test_score`, cached, with the options of `set_config`."""
    scorer = check_scoring(estimator, scoring=scoring)
    arguments = check_arguments("permutation_test_score", locals() | {"verbose": 0}, scorer)
    refuse_if_too_large(n_permutations, "Lower n_permutations.")
    [groups] = indexable(groups)

    def shuffles() -> Iterator[tuple[Any, Arguments]]:
        """The real targets first, then each permutation of them."""
        generator, rows = check_random_state(random_state), np.arange(_num_samples(arguments.y))
        yield None, arguments
        for _ in range(n_permutations):
            order = _shuffle(rows, groups, generator)
            yield order, replace(arguments, y=_safe_indexing(arguments.y, order))

    run = _in_sequence if _remembers_earlier_fits(estimator) else _fold_by_fold
    score, *others = run(arguments, shuffles(), (n_permutations, random_state))
    scores = np.array(others)
    return score, scores, (np.sum(scores >= score) + 1.0) / (n_permutations + 1)


def _fold_by_fold(
    arguments: Arguments, shuffles: Iterator[tuple[Any, Arguments]], proposer: Any
) -> list[Any]:
    def make_folds() -> list[list[Fold]]:
        made = []
        for order, shuffled in shuffles:
            targets = None if order is None else Rows(order)
            made.append([replace(fold, targets=targets) for fold in as_folds(shuffled.splits())])
        return made

    with arguments.evaluator(*proposer) as evaluator:
        groups = evaluator.session.draw.propose(make_folds)
        owners = [number for number, folds in enumerate(groups) for _ in folds]
        proposal = Proposal(
            [None] * len(groups),
            Parcel([fold for folds in groups for fold in folds]),
            pairs=[(owner, fold) for fold, owner in enumerate(owners)],
            splits=[split for folds in groups for split in range(len(folds))],
            labels={"permutation": list(range(len(groups)))},
        )
        scores = iter(task["test_scores"] for task in results_of(evaluator.evaluate(proposal)))
    return [np.mean([next(scores) for _ in folds]) for folds in groups]


def _in_sequence(
    arguments: Arguments, shuffles: Iterator[tuple[Any, Arguments]], proposer: Any
) -> list[Any]:
    def sequences() -> list[dict[str, Any]]:
        return [{"y": each.y, "cv": check_cv(list(each.splits()))} for _, each in shuffles]

    fixed: dict[str, Any] = {"split_params": {}}
    return list(run_sequences(arguments, _permutation_test_score, fixed, sequences, proposer))


def _remembers_earlier_fits(estimator: Any) -> bool:
    """scikit-learn fits one clone on all folds of a permutation, which shows in such a one."""
    return any(
        isinstance(part, np.random.RandomState) or getattr(part, "warm_start", None) is True
        for part in walk(estimator)
    )
