"""Forests: each tree is grown once for all the sizes and limits that would grow it alike."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from gridrun.sharing.rule import Fitted, Part, Step, sklearn_classes
from gridrun.sharing.rules.growing import SPARE_BYTES, UNLIMITED, Drawn, Grown, Rows, grow, pruned
from gridrun.sharing.rules.planting import Bed, TreeRule, response

_BYTES_A_ROW = 100  # of a tree that is grown in full
_per_thread = threading.local()


class Forest(TreeRule):
    name = "forest"
    shares = "each tree between the sizes and limits that grow it alike"
    classes = sklearn_classes(
        "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor"
    )
    inseparable = True
    smallest_family = 1  # most of a small tree's time goes into making and checking its estimator

    def objection(self, estimator: Any) -> str | None:
        if estimator.oob_score or estimator.verbose:
            return "it reports on the whole ensemble"
        return super().objection(estimator)

    def order(self, estimator: Any) -> float:
        size = estimator.n_estimators
        return float(size) if isinstance(size, int | np.integer) else 0.0

    def plant(self, step: Step, bed: Bed) -> Fitted | None:
        forest = step.estimator
        size, alpha, n_jobs = forest.n_estimators, forest.ccp_alpha, forest.n_jobs
        if alpha and size * bed.rows.count * _BYTES_A_ROW > SPARE_BYTES:
            return None  # scikit-learn would hold only the pruned trees
        largest = max(each.n_estimators for each in step.kin)
        seeds = step.keep(("seeds", largest), lambda: _draw_seeds(forest, largest))
        sample: Callable[[int], tuple[Any, Drawn]] = partial(_sample, bed.model, bed.rows)
        if len(seeds) * bed.rows.y.itemsize * bed.rows.count <= SPARE_BYTES:
            sample = step.keep("samples", partial(cache, sample))

        def grow_one(place: int) -> Grown:
            return grow(bed.rows, bed.stump, bed.design, bed.limits, *sample(seeds[place]))

        members = bed.nursery.first(size, bed.design, bed.limits, partial(_each, n_jobs, grow_one))
        started = time.perf_counter()
        trees = [pruned(each.tree, alpha) for each in members]
        growing = time.perf_counter() - started + sum(each.seconds for each in members)
        seconds = growing / effective_n_jobs(n_jobs) + (size - 1) * _overhead(forest.__class__)

        def respond(method: str, part: Part) -> Any:
            X = step.keep(part.side, lambda: bed.model._validate_X_predict(part.X))
            key = part.side, float(alpha)
            count, total = bed.nursery.sums.pop(key, (0, 0.0))
            if count > size:
                count, total = 0, 0.0
            for values in _each(n_jobs, lambda tree: tree.predict(X), trees[count:]):
                total += values
            bed.nursery.sums[key] = size, total
            return response(bed.model, method, total / size)

        return Fitted(bed.model, respond, seconds=bed.seconds + seconds)


def _draw_seeds(forest: Any, count: int) -> Any:
    return check_random_state(forest.random_state).randint(UNLIMITED, size=count).tolist()


def _each(n_jobs: int | None, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """The results in order, from as many threads as the forest would use."""
    if n_jobs in (None, 1):
        return map(function, items)
    threads = Parallel(n_jobs, require="sharedmem", return_as="generator")
    return threads(delayed(function)(item) for item in items)


class _WeightTaker:
    """Stands for a tree, to be told the weights of its bootstrap sample."""

    def __init__(self, generator: Any) -> None:
        self.random_state = generator
        self.weights: Any = None

    def _fit(self, X: Any, y: Any, sample_weight: Any, **unused: Any) -> None:
        if sample_weight is not None:
            self.weights = np.ascontiguousarray(sample_weight, dtype=np.float64)


def _sample(model: Any, rows: Rows, seed: int) -> tuple[Any, Drawn]:
    """The weights of the rows for the tree with this seed, and its splitter's number."""
    from sklearn.ensemble._forest import _parallel_build_trees

    weights = _parallel_build_trees(
        _WeightTaker(_seeded(seed)),
        model.bootstrap,
        rows.X,
        rows.y,
        getattr(model, "_sample_weight", None),  # where it is not kept, weights fail the probe
        tree_idx=0,
        n_trees=1,
        class_weight=model.class_weight,
        n_samples_bootstrap=model._n_samples_bootstrap,
    ).weights
    return weights, Drawn.by(_seeded(seed))


def _seeded(seed: int) -> Any:
    """As `RandomState(seed)`, which takes as long as a small tree."""
    if not hasattr(_per_thread, "generator"):
        _per_thread.generator = np.random.RandomState(0)
    _per_thread.generator.seed(seed)
    return _per_thread.generator


@cache
def _overhead(cls: type) -> float:
    """The seconds that scikit-learn spends on each tree, besides growing it."""
    size, started = 8, time.thread_time()
    cls(size, n_jobs=1, random_state=0).fit([[0], [1]], [0, 1])
    return (time.thread_time() - started) / (size + 1)
