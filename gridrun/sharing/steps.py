"""Fitting one step on a stage: by a rule where one applies, else by its own `fit`."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from sklearn import config_context

from gridrun.engine.watch import Shared, Watch, current_watch
from gridrun.fitting.candidates import Blueprint
from gridrun.fitting.templates import ATOMS
from gridrun.sharing.copies import content, generators
from gridrun.sharing.probe import clock
from gridrun.sharing.repeats import REPEATS, Repeats, name_rows
from gridrun.sharing.routes import Link, Membership
from gridrun.sharing.rule import Fitted, Scope, StandDown
from gridrun.sharing.stages import Memory, Shelf, Source, Stage

T = TypeVar("T")


@dataclass(frozen=True)
class Setting:
    """The task that a step is fitted for."""

    watch: Watch
    memory: Memory
    kin: Callable[[Link, Membership], Sequence[Blueprint]]
    # The rows are used again after the step, so in scikit-learn its writes would show.
    writes_show: bool


class LentPart:
    def __init__(self, side: str, source: Source, watch: Watch, harmless: bool) -> None:
        self.side = side
        self._lend: Callable[[], Any] = lambda: source.lend(watch, harmless)

    @cached_property
    def X(self) -> Any:
        return self._lend()


class StepFit:
    """The `Step` that rules are given."""

    def __init__(
        self, estimator: Any, link: Link, stage: Stage, params: dict[str, Any], setting: Setting
    ) -> None:
        self.estimator = estimator
        self.params = params
        self._link, self._stage = link, stage
        self._setting = replace(setting, writes_show=True) if stage.is_held else setting
        self._borrowed = 0.0

    @cached_property
    def X(self) -> Any:
        return self._stage.X.lend(self._setting.watch, self._link.blueprint.harmless)

    @cached_property
    def y(self) -> Any:
        return self._stage.y.lend(self._setting.watch, self._link.blueprint.harmless)

    @property
    def kin(self) -> list[Any]:
        blueprints = self._setting.kin(self._link, self._member)
        return [each.template for each in blueprints if self._is_valid(each)]

    @cached_property
    def inner(self) -> dict[Any, "InnerFit"]:
        shelves: dict[tuple[str, str], Shelf] = self.keep("inner", dict, "rows")
        setting = replace(self._setting, memory=replace(self._setting.memory, shelves=shelves))
        return {name: InnerFit(link, setting) for name, link in self._link.inner.items()}

    def keep(self, key: Hashable, make: Callable[[], T], scope: Scope = "family") -> T:
        # A transformer's `respond` may call this in a later task, when the shelf has moved on.
        watch, shelf = current_watch.get() or self._setting.watch, self._shelf
        held = self._for_family if scope == "family" else shelf.for_rows
        if scope == "call":
            held, key = self._setting.memory.for_call, (self._member.rule.name, key)
        value: T
        if key in held:
            self._borrowed += held[key].seconds
            value = watch.reuse(held[key])
            return value
        borrowed = self._borrowed
        try:
            shared = watch.share(make)
        except Exception:
            shelf.broken = True
            raise
        shared.seconds += self._borrowed - borrowed
        # Other rows, and other families, find the generator in other states.
        if shared.reusable and (scope == "family" or not shared.generator_state):
            held[key] = shared
        return shared.value

    def fit(self) -> Fitted:
        link, watch, shelves = self._link, self._setting.watch, self._setting.memory.shelves
        if not link.twin or watch.stream.self_seeded or not self._is_valid(link.blueprint):
            return self._fit_afresh()
        own = shelves.setdefault((link.before, REPEATS), Shelf()).for_rows
        if "rows" not in own:
            own["rows"] = Shared(name_rows(self.X, self.y) or link.before, 0.0)
        for_fold = shelves.setdefault(("", REPEATS), Shelf()).for_rows
        repeats: Repeats = for_fold.setdefault("fits", Shared(Repeats(), 0.0)).value
        return repeats.fit((link.twin, own["rows"].value), self.estimator, self._fit_afresh, watch)

    def _fit_afresh(self) -> Fitted:
        started = clock()
        fitted = self._by_rule() or self._by_itself()
        if fitted.seconds is None:
            fitted.seconds = clock() - started + self._borrowed
        return fitted

    def _by_rule(self) -> Fitted | None:
        link, memory = self._link, self._setting.memory
        if not link.memberships or self._setting.watch.stream.self_seeded:
            return None
        for member in link.memberships if self._is_valid(link.blueprint) else ():
            shelf = memory.shelves.setdefault((link.before, member.rule.name), Shelf())
            if shelf.family != member.family:
                shelf.family, shelf.for_family, shelf.broken = member.family, {}, False
            self._member, self._shelf, self._for_family = member, shelf, shelf.for_family
            try:
                if not shelf.broken and (fitted := member.rule.fit(self)):
                    return fitted
            except Exception as error:
                raise StandDown from error
        return None

    def _by_itself(self) -> Fitted:
        link, memory = self._link, self._setting.memory
        digest = link.blueprint.fingerprint.digest if link.blueprint.fingerprint else ""
        checked = digest in memory.fitted_once
        with config_context(skip_parameter_validation=True) if checked else nullcontext():
            fitted = guarded(self._call_fit, link, self._setting, self.X, self.y)
        if not checked and _has_only_own_parameters(link.blueprint):
            memory.fitted_once.add(digest)
        return fitted

    def _call_fit(self) -> Fitted:
        estimator, X, y, params = self.estimator, self.X, self.y, self.params
        if self._link.is_last:
            bare = y is None and self._link.name is None  # a pipeline passes None on
            estimator.fit(*((X,) if bare else (X, y)), **params)
            return Fitted(estimator)
        if self._link.is_sampler and not hasattr(estimator, "transform"):
            output, self.y = estimator.fit_resample(X, y, **params)
            return Fitted(estimator, lambda method, part: part.X, output)
        if hasattr(estimator, "fit_transform"):
            return Fitted(estimator, output=estimator.fit_transform(X, y, **params))
        return Fitted(estimator, output=estimator.fit(X, y, **params).transform(X))

    def _is_valid(self, blueprint: Blueprint) -> bool:
        assert blueprint.fingerprint  # a step without one belongs to no family
        known, template = self._setting.memory.valid, blueprint.template
        digest = blueprint.fingerprint.digest
        if digest not in known:
            try:
                if hasattr(template, "_parameter_constraints"):
                    template._validate_params()
                known[digest] = True
            except (TypeError, ValueError):  # its own fit raises this again
                known[digest] = False
        return known[digest]


@dataclass(frozen=True)
class InnerFit:
    """The `Inner` that rules are given."""

    _link: Link
    _setting: Setting

    @property
    def key(self) -> str:
        return self._link.key

    @property
    def is_common(self) -> bool:
        return self._link.holders > 1

    @property
    def has_rules(self) -> bool:
        return bool(self._link.memberships)

    def fit(self, estimator: Any, X: Any, y: Any, by_rules: bool = True) -> Fitted:
        link = self._link if by_rules else replace(self._link, memberships=[])
        stage = Stage(Source.holding(X), Source.holding(y), {})
        return StepFit(estimator, link, stage, {}, self._setting).fit()


def guarded(call: Callable[[], T], link: Link, setting: Setting, *inputs: Any) -> T:
    """Call a step's method, standing down if it writes where that would change a score."""
    if link.blueprint.harmless or not setting.writes_show:
        return call()
    before = content(*inputs)
    result = call()
    if content(*inputs) != before:
        setting.memory.unshareable.add(link.key)
        raise StandDown
    return result


def respond(fitted: Fitted, method: str, part: LentPart, link: Link, setting: Setting) -> Any:
    by_rule = fitted.respond
    if by_rule and link.blueprint.harmless:
        return by_rule(method, part)
    X = part.X
    if by_rule:
        return guarded(lambda: by_rule(method, part), link, setting, X)
    # A transform that draws gives other rows each time, and scikit-learn asks for each method.
    is_watched = setting.writes_show and not (link.is_last or link.blueprint.harmless)
    own = generators(fitted.estimator) if is_watched else ()
    return guarded(lambda: getattr(fitted.estimator, method)(X), link, setting, X, *own)


def _has_only_own_parameters(blueprint: Blueprint) -> bool:
    """Whether a fit that passed validation on one fold must pass it on the others."""
    template = blueprint.template
    return not blueprint.foreign and all(type(v) in ATOMS for v in vars(template).values())
