"""Ridge regression: centre the rows and multiply them once, then solve for each `alpha`."""

import copy
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.validation import validate_data

from gridrun.sharing.probe import probe, same_bits
from gridrun.sharing.rule import Fitted, Rule, Step, settings, sklearn_classes


class Gram(Rule):
    name = "gram"
    shares = "one Gram matrix between values of alpha"
    classes = sklearn_classes("Ridge")

    def objection(self, estimator: Any) -> str | None:
        if estimator.solver not in ("auto", "cholesky") or estimator.positive:
            return "the solver is not Cholesky's"
        return None if isinstance(estimator.alpha, Real) else "alpha is not one number"

    def family(self, estimator: Any) -> Any:
        return settings(estimator, "alpha")

    def fit(self, step: Step) -> Fitted | None:
        if step.params or not _agrees():
            return None
        products = step.keep("products", lambda: _multiply(step.estimator, step.X, step.y))
        return Fitted(step.estimator) if products and _solve(step.estimator, products) else None


class Products(NamedTuple):
    features: dict[str, Any]  # their number and names, as fitted attributes
    gram: Any
    moments: Any
    offsets: tuple[Any, ...]


def _multiply(estimator: Any, X: Any, y: Any) -> Products | None:
    from sklearn.linear_model._base import _preprocess_data

    shape: Any = getattr(X, "shape", ())
    # With more features than rows, scikit-learn solves another system.
    if sparse.issparse(X) or len(shape) != 2 or shape[1] > shape[0] or np.ndim(y) != 1:
        return None
    checker, floats = copy.copy(estimator), [np.float64, np.float32]
    X, y = validate_data(checker, X, y, dtype=floats, force_writeable=True, y_numeric=True)
    X, y, *offsets = _preprocess_data(X, y, fit_intercept=estimator.fit_intercept)[:5]
    features = {name: value for name, value in vars(checker).items() if name.endswith("_in_")}
    return Products(features, X.T @ X, X.T @ y.reshape(-1, 1), tuple(offsets))


def _solve(estimator: Any, products: Products) -> bool:
    """False for an ill-conditioned system, where scikit-learn warns or turns to another solver."""
    system = products.gram.copy(order="K")
    system[np.diag_indices_from(system)] += system.dtype.type(estimator.alpha)
    try:
        with warnings.catch_warnings(action="error"):
            solution = linalg.solve(system, products.moments, assume_a="pos", overwrite_a=True)
    except (linalg.LinAlgError, Warning):
        return False
    vars(estimator).update(products.features, coef_=solution.ravel())
    estimator._set_intercept(*products.offsets)
    return True


@probe
def _agrees() -> bool:
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    X, y = rng.normal(3, size=(50, 9)), rng.normal(3, size=50)
    for rows in (X, np.asfortranarray(X, dtype=np.float32)):
        ours, real = Ridge(0.3), Ridge(0.3).fit(rows, y)
        products = _multiply(ours, rows, y)
        if not (products and _solve(ours, products)):
            return False
        if not same_bits(ours.predict(rows), real.predict(rows)):
            return False
    return True
