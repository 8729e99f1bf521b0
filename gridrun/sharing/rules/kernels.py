"""Support vector machines: one kernel matrix serves every `C`, and its distances every `gamma`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils.validation import validate_data

from gridrun.sharing.equivalence import KERNEL_MACHINES, effective_settings
from gridrun.sharing.libsvm import Kernel, dots_agree
from gridrun.sharing.probe import clock, probe, same_bits
from gridrun.sharing.rule import Fitted, Part, Rule, StandDown, Step

T = TypeVar("T")

_SOLVER_SETTINGS = ("C", "nu", "epsilon", "class_weight", "tol", "shrinking", "max_iter")
_VOTING_SETTINGS = ("decision_function_shape", "break_ties")
_MOST_BYTES = 128_000_000  # of one matrix, of which each side of the fold has two


class Kernels(Rule):
    name = "kernels"
    shares = "one kernel matrix between values of C"
    classes = KERNEL_MACHINES

    def objection(self, estimator: Any) -> str | None:
        if estimator.kernel not in ("rbf", "linear", "poly"):
            return "the kernel is not rbf, linear or poly"
        if estimator.probability not in (False, "deprecated") or estimator.verbose:
            return "it is verbose or estimates probabilities"
        return None

    def family(self, estimator: Any) -> Any:
        own, free = effective_settings(estimator), _SOLVER_SETTINGS + _VOTING_SETTINGS
        return {name: value for name, value in own.items() if name not in free}

    def order(self, estimator: Any) -> float:
        """From few support vectors to many, so that a fit errs against the matrix for the rest."""
        strength = estimator.C
        return -strength if isinstance(strength, int | float) and strength > 0 else 0.0

    def fit(self, step: Step) -> Fitted | None:
        if not _is_covered(step) or not _agrees(step.estimator.kernel):
            return None
        rows = step.keep(("rows", type(step.estimator)), lambda: _check(step), "rows")
        return _fit(step, *rows) if rows else None


@dataclass
class Progress:
    """Of one family. `share` is the part of the kernel matrix that a plain fit computes."""

    fits: int
    share: float
    done: set[str] = field(default_factory=set)
    has_matrix: bool = False

    def pays(self, features: int) -> bool:
        # Rough nanoseconds for each cell of the matrix.
        left, evaluation = self.fits - len(self.done), 15 + 0.25 * features
        return self.has_matrix or left * self.share * evaluation > 0.8 * evaluation + left


def _is_covered(step: Step) -> bool:
    X, weights = step.X, step.params.get("sample_weight")
    if step.params.keys() - {"sample_weight"} or sparse.issparse(X):
        return False
    # libsvm drops rows without weight, and then misnumbers the columns of a given kernel.
    return 8 * len(X) ** 2 <= _MOST_BYTES and (weights is None or np.min(weights) > 0)


def _check(step: Step) -> tuple[Any, Any] | None:
    """An estimator that has seen the features' names, and the rows as libsvm gets them."""
    checker = copy.copy(step.estimator)
    X, _ = validate_data(checker, step.X, step.y, dtype=np.float64, order="C")
    return (checker, X) if dots_agree(X) else None


def _fit(step: Step, checker: Any, X: Any) -> Fitted:
    # What the latest family's first fit needed stands in, until this family has had a fit.
    openings: dict[str, float] = step.keep("openings", dict, "call")
    kind, name = step.estimator.kernel, repr(effective_settings(step.estimator))
    progress = step.keep("progress", lambda: Progress(_distinct(step), openings.get(kind, 0.0)))
    progress.has_matrix = progress.pays(X.shape[1])
    if progress.has_matrix:
        kernel = step.keep("kernel", lambda: Kernel.of(step.estimator, X))
        model, seconds = step.keep(name, lambda: _fit_on_matrix(step, kernel, X))
        fitted = Fitted(model, partial(_respond, step, model, kernel, checker, X), seconds=seconds)
    else:
        fitted = Fitted(step.estimator.fit(step.X, step.y, **step.params))
    progress.share = _share(fitted.estimator, len(X))
    if not progress.done:
        openings[kind] = progress.share
    progress.done.add(name)
    return fitted


def _fit_on_matrix(step: Step, kernel: Kernel, X: Any) -> tuple[Any, float]:
    model, is_rbf = step.estimator, kernel.name == "rbf"
    base, base_seconds = step.keep(is_rbf, lambda: _timed(kernel.training_base, X), "rows")
    matrix, matrix_seconds = step.keep("matrix", lambda: _timed(kernel.for_training, base))
    step.keep("finite", lambda: _require_finite(matrix))
    model.kernel = "precomputed"
    with config_context(assume_finite=True):  # the targets were checked along with the rows
        _, seconds = _timed(lambda: model.fit(matrix, step.y, **step.params))
    # Alone, it would compute its share of the matrix, and gain nothing from symmetry.
    return model, seconds + 2 * (base_seconds + matrix_seconds) * _share(model, len(X))


def _respond(
    step: Step, model: Any, kernel: Kernel, checker: Any, X: Any, method: str, part: Part
) -> Any:
    def make_base() -> Any:
        rows = validate_data(checker, part.X, dtype=np.float64, order="C", reset=False)
        if 8 * len(rows) * len(X) > _MOST_BYTES:
            raise StandDown
        return _timed(kernel.predicting_base, rows, X)[0]

    base = step.keep((part.side, kernel.name == "rbf"), make_base, "rows")
    return getattr(model, method)(step.keep(part.side, lambda: _timed(kernel.apply, base)[0]))


def _distinct(step: Step) -> int:
    return len({repr(effective_settings(each)) for each in step.kin})


def _share(model: Any, rows: int) -> float:
    """Each support vector meets the rows of its pair of classes."""
    pair = 2 / len(model.classes_) if hasattr(model, "classes_") else 1
    return float(np.count_nonzero(model.dual_coef_) * pair / rows)


def _require_finite(matrix: Any) -> None:
    if not np.isfinite(matrix).all():
        raise StandDown


def _timed(call: Callable[..., T], *args: Any) -> tuple[T, float]:
    started = clock()
    with np.errstate(all="ignore"):  # as in libsvm
        return call(*args), clock() - started


@probe
def _agrees(name: str) -> bool:
    from sklearn.svm import SVR

    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(70, 37)), rng.normal(size=70), rng.normal(size=(20, 37))
    real = SVR(kernel=name, coef0=0.3, C=0.1).fit(X, y)
    kernel = Kernel.of(real, X)
    ours = SVR(kernel="precomputed", C=0.1).fit(kernel.for_training(kernel.training_base(X)), y)
    return same_bits(
        ours.predict(kernel.apply(kernel.predicting_base(rows, X))), real.predict(rows)
    )
