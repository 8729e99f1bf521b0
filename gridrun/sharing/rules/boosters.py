"""What the ladder knows of boosted trees: which settings leave a fit as it is."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from gridrun.fitting.templates import class_name
from gridrun.sharing.rule import settings, sklearn_classes

GRADIENT = sklearn_classes("GradientBoostingClassifier GradientBoostingRegressor")
HISTOGRAMS = sklearn_classes("HistGradientBoostingClassifier HistGradientBoostingRegressor")
XGBOOST = frozenset({"xgboost.XGBClassifier", "xgboost.XGBRegressor"})
LIGHTGBM = frozenset({"lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor"})

_XGBOOST_EXTRAS = frozenset({"use_label_encoder", "seed", "nthread", "eta"})
# LightGBM takes any of its own parameters by keyword, under many aliases. These neither set the
# number of rounds or the limits of a tree, nor make a tree depend on them.
_LIGHTGBM_EXTRAS = frozenset(
    """verbose verbosity deterministic force_row_wise force_col_wise max_bin min_data_in_leaf
    feature_fraction bagging_fraction bagging_freq lambda_l1 lambda_l2 min_gain_to_split
    is_unbalance scale_pos_weight metric num_threads seed extra_trees path_smooth cat_smooth
    min_sum_hessian_in_leaf min_data_in_bin""".split()  # noqa: SIM905
)
_MOST = 131_072  # leaves that LightGBM accepts; no limit above this is trusted to be valid

Extent = dict[str, float]  # of a tree, or allowed to it, by the name of the limit


def is_plain(estimator: Any) -> bool:
    """Whether an XGBoost or LightGBM model cut short is the model of fewer rounds."""
    if class_name(type(estimator)) in LIGHTGBM:
        extras = estimator._other_params.keys() - estimator._get_param_names()
        return estimator.boosting_type in ("gbdt", "goss") and extras <= _LIGHTGBM_EXTRAS
    watched = estimator.early_stopping_rounds or estimator.callbacks
    extras = getattr(estimator, "kwargs", {}).keys()
    return estimator.booster in (None, "gbtree") and not watched and extras <= _XGBOOST_EXTRAS


def first_rounds(model: Any, size: int) -> dict[str, Any]:
    """The keywords with which XGBoost or LightGBM predicts as a model of `size` rounds."""
    if class_name(type(model)) in XGBOOST:
        return {"iteration_range": (0, size)}
    # It drops a round that finds no split, and goes on: other rows or columns may give one.
    return {"num_iteration": model.kept_rounds[size - 1]}


def bins_once(xgboost: Any) -> bool:
    """Its other methods bin anew for each tree or not at all, and may prune."""
    return xgboost.tree_method in (None, "auto", "hist")


def state(estimator: Any, *without: str) -> dict[str, Any]:
    """`settings`, also less the copies that LightGBM's `set_params` keeps."""
    found = settings(estimator, *without)
    if copies := found.get("_other_params"):
        found["_other_params"] = {name: copies[name] for name in sorted(copies.keys() - {*without})}
    return found


def ignored(estimator: Any) -> list[str]:
    """The parameters that are valid and have no effect."""
    if class_name(type(estimator)) not in LIGHTGBM or estimator.boosting_type != "gbdt":
        return []
    share, period = estimator.subsample, estimator.subsample_freq
    bags = type(period) is not int or period != 0 or "bagging_freq" in estimator._other_params
    return ["subsample"] if not bags and isinstance(share, Real) and _is_share(share) else []


def _is_share(number: Any) -> bool:
    return not isinstance(number, bool) and bool(0 < number <= 1)


def limits(estimator: Any) -> Extent:
    """The valid limits on a tree that make no difference as long as no tree reaches them."""
    name = class_name(type(estimator))
    unlimited: tuple[Any, ...] = (None,)
    if name in HISTOGRAMS:
        least = {"max_depth": 1, "max_leaf_nodes": 2}
    elif name in GRADIENT and estimator.ccp_alpha == 0:  # a pruned tree hides how deep it grew
        least = {"max_depth": 1}
    elif name in XGBOOST and bins_once(estimator):
        least, unlimited = {"max_depth": 1}, ()
    elif name in LIGHTGBM:
        least, unlimited = {"max_depth": 1, "num_leaves": 2}, (-1,)
    else:
        return {}
    found: Extent = {}
    for limit, lowest in least.items():
        value: Any = getattr(estimator, limit)
        is_whole = isinstance(value, Integral) and not isinstance(value, bool)
        if (is_whole or value is None) and value in unlimited and limit != "num_leaves":
            found[limit] = math.inf
        elif is_whole and lowest <= value <= _MOST:
            found[limit] = int(value)
    return found


def extents(model: Any) -> Iterator[Extent]:
    """Of each tree, lazily, since the first mostly shows that a limit was reached."""
    name = class_name(type(model))
    if name in GRADIENT:
        yield from ({"max_depth": tree.get_depth()} for tree in model.estimators_.flat)
    elif name in HISTOGRAMS:
        for tree in (tree for trees in model._predictors for tree in trees):
            yield {"max_depth": tree.get_max_depth(), "max_leaf_nodes": tree.get_n_leaf_nodes()}
    elif name in XGBOOST:
        booster = model.get_booster()
        rounds = booster.num_boosted_rounds()
        for start, stop in pairwise([0, *range(1, rounds, 10), rounds]):
            for text in booster[start:stop].get_dump():  # a line for each node, indented by depth
                yield {"max_depth": max(line.count("\t") for line in text.splitlines())}
    else:
        for rounds in (1, -1):
            text = model.booster_.model_to_string(num_iteration=rounds)
            for sides in re.findall(r"\nleft_child=(.*)\nright_child=(.*)", text):
                yield _lightgbm_extent(*(side.split() for side in sides))


def _lightgbm_extent(lefts: list[str], rights: list[str]) -> Extent:
    depths = {"0": 0}  # a split is listed after its parent
    for split, children in enumerate(zip(lefts, rights, strict=True)):
        depths |= dict.fromkeys(children, depths[str(split)] + 1)
    return {"max_depth": max(depths.values()), "num_leaves": len(lefts) + 1}
