"""Deciding, without fitting anything, how a batch's missing tasks will share work."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from gridrun.engine.batch import Arrangement
from gridrun.engine.plan import Placement, Task
from gridrun.fitting.plain import PlainWork
from gridrun.fitting.templates import is_estimator, last_step, walk
from gridrun.keys import Fingerprint
from gridrun.sharing.repeats import REPEATS
from gridrun.sharing.routes import PREFIX, Route, Router, kin_tables, place
from gridrun.sharing.work import SharedWork

# Searches within these limits take milliseconds a fit, and cannot take the caller down with them.
_QUICK_TASKS = 300
_QUICK_CELLS = 10_000
_QUICK_MODULES = frozenset(
    """compose decomposition discriminant_analysis dummy feature_selection impute linear_model
    naive_bayes neighbors pipeline preprocessing svm tree""".split()  # noqa: SIM905
)


@dataclass
class Arranger:
    """`objection` says why nothing may be shared, if so. `notes` explains the last arrangement."""

    fingerprint: Callable[[Any], Fingerprint | None]
    objection: str | None
    one_by_one: bool = False  # later batches bring candidates that this one's prefixes may serve
    _routes: dict[int, Route] = field(default_factory=dict)
    _objections: Counter[tuple[str, str]] = field(default_factory=Counter)

    def __call__(self, plain: PlainWork, missing: Sequence[Task]) -> Arrangement:
        candidates = sorted({task.candidate for task in missing})
        router = Router(plain, self.fingerprint)
        self.objection = self.objection or _data_objection(plain)
        routes = {} if self.objection else router.routes(candidates)
        if len(routes) == 1 and not self.one_by_one and not _is_small(plain):
            # A lone candidate saves only checks, which on large data is not worth any copy.
            routes = {
                each: route for each, route in routes.items() if any(s.memberships for s in route)
            }
        self._routes, self._objections = routes, router.objections
        placements = [Placement()] * len(plain.candidates)
        for candidate in candidates:
            weight = _guess_cost(plain.candidates[candidate].blueprint.template)
            route = routes.get(candidate)
            placements[candidate] = place(route, weight) if route else Placement(weight=weight)
        work = SharedWork(plain, routes, kin_tables(routes, missing)) if routes else plain
        quick = len(missing) <= _QUICK_TASKS and _is_quick(plain, candidates)
        in_order = plain.callbacks is not None
        return Arrangement(work, [plain.data, plain.folds], placements, in_order, quick)

    def notes(self) -> list[str]:
        if self.objection:
            return [f"nothing is shared: {self.objection}"]
        routes, notes = self._routes.values(), []
        prefixes = [link.key for route in routes for link in route[:-1]]
        if len(set(prefixes)) < len(prefixes):
            fits = f"cutting their fits a fold from {len(prefixes)} to {len(set(prefixes))}"
            notes.append(f"{PREFIX}: shares the pipeline's earlier steps, {fits}")
        links = {link.key: link for route in routes for link in route if link.memberships}
        for rule in dict.fromkeys(link.memberships[0].rule for link in links.values()):
            own = [link for link in links.values() if link.memberships[0].rule is rule]
            groups = len({(link.before, link.memberships[0].family) for link in own})
            extent = f"settings: {len(own)}, groups: {groups}"
            notes.append(f"{rule.name}: shares {rule.shares} ({extent})")
        if any(route[-1].twin for route in routes):
            notes.append(
                f"{REPEATS}: shares a last step's fit wherever its rows and settings recur"
            )
        return notes + [f"{rule} stands down: {reason}" for rule, reason in self._objections]


def _data_objection(plain: PlainWork) -> str | None:
    if plain.request.reuses_rows and not getattr(plain.data.value.X, "has_canonical_format", True):
        return "a fit may sort the sparse X in place, which would show in later sums"
    return None


def _guess_cost(template: Any) -> float:
    """Only the order matters, and only until the first fits are timed."""
    settings = getattr(last_step(template), "__dict__", {})

    def number(name: str, default: float) -> float:
        value = settings.get(name)
        return float(value) if isinstance(value, Real) and 0 < value < math.inf else default  # type: ignore[operator]

    size = number("n_estimators", 1) * number("max_iter", 1) ** 0.5
    leaves = min(
        number("num_leaves", 31), number("max_leaf_nodes", 31 if "num_leaves" in settings else 255)
    )
    return float(size * min(number("max_depth", 16), 16) * leaves**0.5 * number("C", 1) ** 0.1)


def _is_small(plain: PlainWork) -> bool:
    shape = getattr(plain.data.value.X, "shape", ())
    return len(shape) > 1 and math.prod(shape) <= _QUICK_CELLS


def _is_quick(plain: PlainWork, candidates: Sequence[int]) -> bool:
    if not _is_small(plain):
        return False
    for candidate in candidates:
        blueprint = plain.candidates[candidate].blueprint
        parts = filter(is_estimator, walk(blueprint.template))
        modules = {(*type(part).__module__.split("."), "")[1] for part in parts}
        if (
            plain.exposures[candidate].foreign
            or not blueprint.harmless
            or not modules <= _QUICK_MODULES
        ):
            return False
    return True
