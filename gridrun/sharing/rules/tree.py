"""Decision trees: rows are checked once, and a tree serves all settings that would grow it."""

import time
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, compute_sample_weight

from gridrun.sharing.rule import Fitted, Part, Step, sklearn_classes
from gridrun.sharing.rules.growing import Drawn, grow, pruned
from gridrun.sharing.rules.planting import Bed, TreeRule, response


class Tree(TreeRule):
    name = "tree"
    shares = "checked rows, and each tree between the limits and prunings that grow it alike"
    classes = sklearn_classes(
        "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
    )

    def plant(self, step: Step, bed: Bed) -> Fitted:
        weights, drawn = step.keep("inputs", lambda: (_weights(step, bed), _draw(step)))
        inputs = bed.rows, bed.stump, bed.design, bed.limits, weights, drawn
        [grown] = bed.nursery.first(1, bed.design, bed.limits, lambda _: [grow(*inputs)])
        started = time.perf_counter()
        tree = pruned(grown.tree, step.estimator.ccp_alpha)
        seconds = bed.seconds + grown.seconds + time.perf_counter() - started

        def respond(method: str, part: Part) -> Any:
            X = step.keep(part.side, lambda: bed.model._validate_X_predict(part.X, True))
            return response(bed.model, method, tree.predict(X))

        return Fitted(bed.model, respond, seconds=seconds)


def _draw(step: Step) -> Drawn:
    return Drawn.by(check_random_state(step.estimator.random_state))


def _weights(step: Step, bed: Bed) -> Any:
    weights = step.params.get("sample_weight")
    if weights is not None:
        weights = np.full(bed.rows.count, weights, dtype=np.float64)
    if bed.model.class_weight is None or not bed.rows.has_classes:
        return weights
    by_class = compute_sample_weight(bed.model.class_weight, bed.rows.labels)
    return by_class if weights is None else weights * by_class
