"""Calling scikit-learn's tree builder directly, and knowing which other limits a tree serves."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

UNLIMITED = 2**31 - 1
SPARE_BYTES = 16_000_000  # for trees other than those in use
_PURE = np.finfo(float).eps  # the builder leaves a node with no more impurity alone


class Design(NamedTuple):
    """The settings that decide how a node is split."""

    criterion: str
    splitter: str
    max_features: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    max_leaf_nodes: int | None
    min_impurity_decrease: float


class Limits(NamedTuple):
    """The settings that only decide whether the builder tries to split a node."""

    depth: int
    split: int


def resolve(estimator: Any, stump: Any, rows: int) -> tuple[Design, Limits]:
    """`estimator`'s settings as the builder takes them. `stump` is a fitted tree of its kind."""

    def count(size: Any) -> int:
        return int(size) if isinstance(size, Integral) else math.ceil(size * rows)

    leaf = count(estimator.min_samples_leaf)
    design = Design(
        stump.criterion,
        stump.splitter,
        stump.max_features_,
        leaf,
        estimator.min_weight_fraction_leaf,
        estimator.max_leaf_nodes,
        estimator.min_impurity_decrease,
    )
    split = max(count(estimator.min_samples_split), 2 * leaf)
    return design, Limits(int(estimator.max_depth or UNLIMITED), split)


class Drawn(NamedTuple):
    """Stands for a generator, of which a splitter asks one number."""

    number: int

    @classmethod
    def by(cls, generator: Any) -> "Drawn":
        return cls(generator.randint(0, UNLIMITED))

    def randint(self, low: int, high: int) -> int:
        return self.number


class Rows:
    """Training rows that a real fit of `stump` has accepted, cast as the builder takes them."""

    def __init__(self, X: Any, y: Any, stump: Any) -> None:
        self.X = check_array(X, dtype=np.float32, accept_sparse="csc", ensure_all_finite=False)
        self.missing = stump._compute_missing_values_in_feature_mask(self.X)
        if sparse.issparse(self.X):
            self.X.sort_indices()
        self.count = self.X.shape[0]
        self.labels = check_array(y, ensure_2d=False, dtype=None).reshape(self.count, -1)
        self.has_classes = hasattr(stump, "classes_")
        y = np.unique(self.labels, return_inverse=True)[1] if self.has_classes else self.labels
        self.y = np.ascontiguousarray(y, dtype=np.float64).reshape(self.count, -1)


@dataclass
class Grown:
    tree: Any
    design: Design
    limits: Limits
    seconds: float

    def serves(self, limits: Limits) -> bool:
        """Whether the builder would try the same nodes, and so draw the same random numbers."""
        own = self.limits
        if limits.depth != own.depth and self.tree.max_depth >= min(limits.depth, own.depth):
            return False
        return limits.split == own.split or limits.split in self._splits

    @cached_property
    def _splits(self) -> range:
        """The values of `Limits.split` that stop at the same nodes."""
        tree, sizes = self.tree, self.tree.n_node_samples
        is_open = ~(tree.impurity <= _PURE) & (tree.compute_node_depths() <= self.limits.depth)
        sizes = sizes[is_open]
        stopped = sizes < self.limits.split
        return range(
            sizes[stopped].max(initial=0) + 1, int(sizes[~stopped].min(initial=UNLIMITED)) + 1
        )

    @property
    def size(self) -> int:
        tree = self.tree
        return int(tree.node_count * (64 + 8 * tree.n_outputs * tree.max_n_classes))


def grow(
    rows: Rows, stump: Any, design: Design, limits: Limits, weights: Any, drawn: Drawn
) -> Grown:
    from sklearn.tree import _classes as trees

    started, shape = time.perf_counter(), stump.tree_
    if rows.has_classes:
        criterion = trees.CRITERIA_CLF[design.criterion](shape.n_outputs, shape.n_classes)
    else:
        criterion = trees.CRITERIA_REG[design.criterion](shape.n_outputs, rows.count)
    leaf = design.min_samples_leaf
    lightest = design.min_weight_fraction_leaf * (rows.count if weights is None else weights.sum())
    splitters = trees.SPARSE_SPLITTERS if sparse.issparse(rows.X) else trees.DENSE_SPLITTERS
    splitter = splitters[design.splitter](
        criterion, design.max_features, leaf, lightest, drawn, None
    )
    common = splitter, limits.split, leaf, lightest, limits.depth
    if design.max_leaf_nodes is None:
        builder = trees.DepthFirstTreeBuilder(*common, design.min_impurity_decrease)
    else:
        builder = trees.BestFirstTreeBuilder(
            *common, design.max_leaf_nodes, design.min_impurity_decrease
        )
    tree = _empty_like(shape)
    builder.build(tree, rows.X, rows.y, weights, rows.missing)
    return Grown(tree, design, limits, time.perf_counter() - started)


def pruned(tree: Any, alpha: float) -> Any:
    if alpha == 0:
        return tree
    from sklearn.tree._tree import _build_pruned_tree_ccp

    smaller = _empty_like(tree)
    _build_pruned_tree_ccp(smaller, tree, alpha)
    return smaller


def _empty_like(tree: Any) -> Any:
    return type(tree)(tree.n_features, tree.n_classes.copy(), tree.n_outputs)


class Nursery:
    """The trees grown on one set of rows, by their design and their place in the forest."""

    def __init__(self) -> None:
        self._held: dict[str, dict[int, list[Grown]]] = {}
        self._bytes = 0
        self._wanted: tuple[str, Limits] | None = None
        self._in_use: dict[int, Grown] = {}
        self.sums: dict[Any, tuple[int, Any]] = {}  # of the values of the first trees in use

    def first(
        self,
        count: int,
        design: Design,
        limits: Limits,
        grow_at: Callable[[Sequence[int]], Iterable[Grown]],
    ) -> list[Grown]:
        """The first `count` trees, of which `grow_at` grows those that no held tree serves."""
        name = repr(design)  # np.float32(0.1) equals 0.1, but does not multiply like it
        if (name, limits) != self._wanted:
            self._turn_to(name, limits)
        missing = [place for place in range(count) if place not in self._in_use]
        for place, grown in zip(missing, grow_at(missing) if missing else (), strict=True):
            self._in_use[place] = grown
            self._held[name].setdefault(place, []).append(grown)
            self._bytes += grown.size
        return [self._in_use[place] for place in range(count)]

    def _turn_to(self, name: str, limits: Limits) -> None:
        self._wanted, self._in_use, self.sums = (name, limits), {}, {}
        for place, versions in self._held.setdefault(name, {}).items():
            if grown := next((each for each in reversed(versions) if each.serves(limits)), None):
                self._in_use[place] = grown
        if self._bytes > SPARE_BYTES:
            self._held = {name: {place: [grown] for place, grown in self._in_use.items()}}
            self._bytes = sum(grown.size for grown in self._in_use.values())
