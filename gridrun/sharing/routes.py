"""What each candidate will share: its steps, their names as prefixes, and the rules for each."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from gridrun.engine.plan import Placement
from gridrun.fitting.candidates import Blueprint
from gridrun.fitting.plain import PlainWork
from gridrun.fitting.templates import class_name, is_estimator
from gridrun.keys import Fingerprint
from gridrun.sharing.equivalence import effective_settings
from gridrun.sharing.registry import rules_for
from gridrun.sharing.repeats import SMALL_MODELS
from gridrun.sharing.rule import Rule
from gridrun.sharing.scores import scores_predictions_only

_PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline")
PREFIX = "prefix"


class Membership(NamedTuple):
    rule: Rule
    family: str


@dataclass(eq=False)
class Link:
    """A step of a candidate. `key` names it together with all that comes before."""

    key: str
    before: str
    name: str | None  # None where the candidate is not a pipeline
    blueprint: Blueprint
    is_last: bool
    memberships: list[Membership] = field(default_factory=list)
    forks: bool = False  # several different steps take its output
    twin: str | None = None  # names the last steps that fit alike on equal rows, if several do
    inner: dict[Any, "Link"] = field(default_factory=dict)  # see `Rule.inner`
    holders: int = 0  # the steps that have it within them

    @property
    def is_sampler(self) -> bool:
        return not self.is_last and hasattr(self.blueprint.template, "fit_resample")


Route = tuple[Link, ...]


class Router:
    """Finds the routes of a batch's candidates. A candidate with none is fitted plainly."""

    def __init__(self, work: PlainWork, fingerprint: Callable[[Any], Fingerprint | None]) -> None:
        self._work = work
        self._fingerprint = fingerprint
        self._links: dict[str, Link] = {}
        self._blueprints: dict[int, Blueprint] = {}
        self._checked: dict[tuple[Any, ...], bool] = {}
        self.objections: Counter[tuple[str, str]] = Counter()  # (rule, reason) -> distinct steps

    def routes(self, candidates: Iterable[int]) -> dict[int, Route]:
        routes = {each: route for each in candidates if (route := self._route(each))}
        followers = Counter(link.before for link in self._links.values())
        families = Counter(
            (link.before, member) for link in self._links.values() for member in link.memberships
        )
        twins = Counter(link.twin for link in self._links.values())
        for link in self._links.values():
            link.forks = followers[link.key] > 1
            link.twin = link.twin if twins[link.twin] > 1 else None
            link.memberships = [
                member
                for member in link.memberships
                if families[link.before, member] >= member.rule.smallest_family
            ]
        for link in self._links.values():
            within = link.inner.values()
            if within and not any(each.holders > 1 or each.memberships for each in within):
                link.memberships = []
        return routes

    def _route(self, candidate: int) -> Route | None:
        blueprint = self._work.candidates[candidate].blueprint
        template = blueprint.template
        if class_name(type(template)) not in _PIPELINES:
            return (self._link("", None, blueprint, True),) if self._gains(blueprint) else None
        if reason := self._pipeline_objection(template):
            self.objections[PREFIX, reason] += 1
            return None
        links: list[Link] = []
        for position, (name, step) in enumerate(template.steps, 1):
            if not is_skipped(step):
                before = links[-1].key if links else ""
                is_last = position == len(template.steps)
                links.append(self._link(before, name, self._blueprint(step), is_last))
        return tuple(links) if len(links) > 1 or self._work.request.scoring.standard else None

    def _gains(self, blueprint: Blueprint) -> bool:
        """Whether an estimator with no earlier steps has rows or scores to share."""
        request = self._work.request
        if blueprint.harmless or not request.scoring.standard:
            return request.scoring.standard
        return not request.reuses_rows and (
            not request.scoring.uses_own_score or scores_predictions_only(blueprint)
        )

    def _pipeline_objection(self, pipeline: Any) -> str | None:
        data, request = self._work.data.value, self._work.request
        if pipeline.verbose or pipeline.transform_input is not None:
            return "the pipeline is verbose or transforms its metadata"
        # The pipeline's own `score` routes `sample_weight`, even where that is None.
        has_metadata = data.fit_params or request.score_params or request.scoring.uses_own_score
        if request.config["enable_metadata_routing"] and has_metadata:
            return "metadata is routed to the steps"
        if not self._is_valid(pipeline) or is_skipped(pipeline.steps[-1][1]):
            return "the pipeline is invalid or has no last step"
        names = {name for name, step in pipeline.steps if step is not None}
        if not all("__" in key and key.partition("__")[0] in names for key in data.fit_params):
            return "a fit parameter names no step"
        return None

    def _is_valid(self, pipeline: Any) -> bool:
        try:
            steps = [
                (name, step if is_skipped(step) else type(step), hasattr(step, "transform"))
                for name, step in pipeline.steps
            ]
            shape = (type(pipeline), id(pipeline.memory), id(pipeline.verbose), *steps)
            if shape not in self._checked:
                pipeline._validate_params()
                pipeline._validate_steps()
                self._checked[shape] = True
        except (TypeError, ValueError):  # fitted plainly, it raises this again
            return False
        return True

    def _blueprint(self, step: Any) -> Blueprint:
        if id(step) not in self._blueprints:
            self._blueprints[id(step)] = Blueprint(step, self._fingerprint(step))
        return self._blueprints[id(step)]

    def _link(self, before: str, name: str | None, blueprint: Blueprint, is_last: bool) -> Link:
        own = blueprint.fingerprint.digest if blueprint.fingerprint else id(blueprint.template)
        key = xxh3_128_hexdigest(f"{before} {name!r} {own} {is_last}".encode())
        if key not in self._links:
            link = self._links[key] = Link(key, before, name, blueprint, is_last)
            link.memberships = list(self._memberships(link))
            link.twin = self._twin(link)
        return self._links[key]

    def _twin(self, link: Link) -> str | None:
        template = link.blueprint.template
        if not link.is_last or class_name(type(template)) not in SMALL_MODELS:
            return None
        if not (self._work.request.scoring.standard and link.blueprint.harmless):
            return None
        if getattr(template, "verbose", False) is not False and str(template.verbose) != "0":
            return None
        effective = self._fingerprint(effective_settings(template))
        return f"{link.name} {effective.digest}" if effective else None

    def _add_inner(self, link: Link, steps: dict[Any, tuple[Any, Any]]) -> str:
        """Returns their families, by which the plan orders the steps that hold them."""
        for name, (step, selection) in steps.items():
            if selected := self._fingerprint(selection):
                before = f"{link.before} {link.name} {name} {selected.digest}"
                link.inner[name] = self._link(before, "", self._blueprint(step), False)
                link.inner[name].holders += 1
        return "".join(m.family for each in link.inner.values() for m in each.memberships)

    def _memberships(self, link: Link) -> Iterable[Membership]:
        template, blueprint = link.blueprint.template, link.blueprint
        for rule in rules_for(class_name(type(template))):
            if rule.transforms == link.is_last or not is_estimator(template):
                continue
            try:
                reason = self._rule_objection(rule, link) or rule.objection(template)
                family = None if reason else self._fingerprint(rule.family(template))
                inner = self._add_inner(link, rule.inner(template)) if family else ""
            except (TypeError, ValueError, LookupError):  # fitted plainly, it says what is wrong
                reason = "a setting is invalid"
            if reason:
                self.objections[rule.name, reason] += 1
            elif family and blueprint.fingerprint:
                yield Membership(rule, f"{link.name} {family.digest}{inner}")

    def _rule_objection(self, rule: Rule, link: Link) -> str | None:
        scoring = self._work.request.scoring
        uses_own_score = link.is_last and scoring.uses_own_score
        if not scoring.standard or (uses_own_score and not scores_predictions_only(link.blueprint)):
            return "the scorer may look at more than predictions"
        if self._work.request.config["array_api_dispatch"]:
            return "array API dispatch is on"
        if not (link.blueprint.harmless or rule.allows_user_code):
            return "a parameter holds user code, or lets the step write into its input"
        return None


def is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def place(route: Route, weight: float) -> Placement:
    path: list[str] = []
    for link in route:
        path += [f"{member.rule.name} {member.family}" for member in link.memberships[:1]]
        path += [] if link.is_last else [link.key]
    last = route[-1]
    if not last.memberships:
        return Placement(tuple(path), weight=weight)
    rule, template = last.memberships[0].rule, last.blueprint.template
    whole = (*path, *rule.branch(template))
    return Placement(whole, rule.inseparable, True, rule.order(template), weight)


def kin_tables(
    routes: dict[int, Route], missing: Sequence[tuple[int, int, int]]
) -> dict[tuple[int, str, Membership], list[Blueprint]]:
    """For each fold, prefix and family, the steps that are still to be fitted there."""
    tables: dict[tuple[int, str, Membership], dict[str, Blueprint]] = defaultdict(dict)
    for _, candidate, fold in missing:
        for link in routes.get(candidate, ()):
            for member in link.memberships:
                tables[fold, link.before, member][link.key] = link.blueprint
    return {key: list(steps.values()) for key, steps in tables.items()}
