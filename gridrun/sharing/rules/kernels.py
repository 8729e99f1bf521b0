"""Support vector machines: one kernel matrix serves every `C`, and its distances every `gamma`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from gridrun.sharing.equivalence import KERNEL_MACHINES, effective_settings
from gridrun.sharing.libsvm import Kernel, dots_agree
from gridrun.sharing.probe import clock, probe, same_bits
from gridrun.sharing.rule import Fitted, Part, Rule, StandDown, Step

T = TypeVar("T")

_SOLVER_SETTINGS = ("C", "nu", "epsilon", "class_weight", "tol", "shrinking", "max_iter")
_VOTING_SETTINGS = ("decision_function_shape", "break_ties")
_FEWEST_ROWS = 200  # below, the kernel is a small part of a fit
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
        rows = step.keep(type(step.estimator).__name__, lambda: _check(step), "rows")
        return _fit(step, rows) if rows else None


@dataclass(frozen=True)
class Rows:
    checker: Any  # an estimator that has seen the features' names
    X: Any
    order: Any  # of the matrix's columns, and of `y` and `params`
    y: Any
    params: dict[str, Any]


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
    is_weighed_plainly = weights is None or (np.shape(weights) == (len(X),) and np.min(weights) > 0)
    return len(X) >= _FEWEST_ROWS and 8 * len(X) ** 2 <= _MOST_BYTES and is_weighed_plainly


def _check(step: Step) -> Rows | None:
    checker = copy.copy(step.estimator)
    X, y = validate_data(checker, step.X, step.y, dtype=np.float64, order="C")
    # libsvm puts the rows in this order itself. If they come so, it reads the matrix in runs.
    order = np.argsort(y, kind="stable") if is_classifier(checker) else slice(None)
    given = {name: weights for name, weights in step.params.items() if weights is not None}
    params = {name: np.asarray(weights)[order] for name, weights in given.items()}
    return Rows(checker, X, order, y[order], params) if dots_agree(X) else None


def _fit(step: Step, rows: Rows) -> Fitted:
    # What the latest family's first fit needed stands in, until this family has had a fit.
    openings: dict[str, float] = step.keep("openings", dict, "call")
    kind, name = step.estimator.kernel, repr(effective_settings(step.estimator))
    progress = step.keep("progress", lambda: Progress(_distinct(step), openings.get(kind, 0.0)))
    progress.has_matrix = progress.pays(rows.X.shape[1])
    if progress.has_matrix:
        kernel = step.keep("kernel", lambda: Kernel.of(step.estimator, rows.X))
        model, seconds = step.keep(name, lambda: _fit_on_matrix(step, kernel, rows))
        fitted = Fitted(model, partial(_respond, step, model, kernel, rows), seconds=seconds)
    else:
        fitted = Fitted(step.estimator.fit(step.X, step.y, **step.params))
    progress.share = _share(fitted.estimator, len(rows.X))
    if not progress.done:
        openings[kind] = progress.share
    progress.done.add(name)
    return fitted


def _fit_on_matrix(step: Step, kernel: Kernel, rows: Rows) -> tuple[Any, float]:
    model, X = step.estimator, rows.X
    base, base_seconds = step.keep(
        _base_name(model, kernel), lambda: _timed(kernel.training_base, X[rows.order]), "rows"
    )
    matrix, matrix_seconds = step.keep("matrix", lambda: _timed(kernel.for_training, base))
    step.keep("finite", lambda: _require_finite(matrix))
    model.kernel = "precomputed"
    with config_context(assume_finite=True):  # the targets were checked along with the rows
        _, seconds = _timed(lambda: model.fit(matrix, rows.y, **rows.params))
    # Alone, it would compute its share of the matrix, and gain nothing from symmetry.
    return model, seconds + 2 * (base_seconds + matrix_seconds) * _share(model, len(X))


def _respond(step: Step, model: Any, kernel: Kernel, rows: Rows, method: str, part: Part) -> Any:
    def make_base() -> Any:
        X = validate_data(rows.checker, part.X, dtype=np.float64, order="C", reset=False)
        if 8 * len(X) * len(rows.X) > _MOST_BYTES:
            raise StandDown
        return _timed(kernel.predicting_base, X, rows.X[rows.order])[0]

    base = step.keep((part.side, _base_name(model, kernel)), make_base, "rows")
    return getattr(model, method)(step.keep(part.side, lambda: _timed(kernel.apply, base)[0]))


def _base_name(model: Any, kernel: Kernel) -> tuple[bool, bool]:
    return kernel.name == "rbf", is_classifier(model)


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
