"""Running a task along its route, where each prefix is fitted once for each fold."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gridrun.engine.jobs import Attempt, Outcome
from gridrun.engine.watch import Exposure, Watch
from gridrun.fitting.candidates import Blueprint
from gridrun.fitting.data import Side
from gridrun.fitting.plain import Answers, PlainWork, pinned, row_count
from gridrun.sharing.copies import holds, is_shareable
from gridrun.sharing.routes import Link, Membership, Route
from gridrun.sharing.rule import Fitted, StandDown
from gridrun.sharing.scores import FoldScores, needed_methods
from gridrun.sharing.stages import Memory, Source, Stage
from gridrun.sharing.steps import LentPart, Setting, StepFit, guarded, respond


@dataclass
class SharedWork:
    plain: PlainWork
    routes: dict[int, Route]
    kin: dict[tuple[int, str, Membership], list[Blueprint]]

    def exposure(self, task: int) -> Exposure:
        return self.plain.exposure(task)

    def run(self, attempt: Attempt) -> Outcome:
        if attempt.alone:
            attempt.scratch.clear()  # what is kept may be why the worker died
        if "memory" not in attempt.scratch:
            attempt.scratch["memory"] = Memory()
        memory = attempt.scratch["memory"]
        route = self.routes.get(self.plain.task_candidates[attempt.task])
        if route and not attempt.alone and not any(s.key in memory.unshareable for s in route):
            try:
                with self.plain.configured():
                    return _Trip(self, attempt, route, memory).run()
            except StandDown:
                attempt.watch.start_over()
        return self.plain.run(attempt)


class _Trip:
    """One task on its route."""

    def __init__(self, work: SharedWork, attempt: Attempt, route: Route, memory: Memory) -> None:
        plain, task = work.plain, attempt.task
        self._plain, self._attempt, self._route, self._watch = plain, attempt, route, attempt.watch
        self._candidate = plain.candidates[plain.task_candidates[task]]
        number = plain.task_folds[task]
        # The seed stands for the fold's draw: what an unseeded step gave is shared within it.
        fold_key = (plain.folds.token, number, self._watch.seed, self._candidate.blueprint.pairwise)
        self._fold = memory.turn_to(fold_key, partial(plain.cut, task))

        def kin(link: Link, member: Membership) -> Sequence[Blueprint]:
            return work.kin[number, link.before, member]

        self._setting = Setting(self._watch, memory, kin, plain.request.reuses_rows)
        self._unfitted: Any = None

    def run(self) -> Outcome:
        started, last = time.perf_counter(), self._route[-1]
        try:
            stage = self._stage(len(self._route) - 1)
            fitted, _ = self._fit(last, stage)
        except StandDown:
            raise
        except Exception as error:
            return self._plain.failed(error, time.perf_counter() - started)
        if self._plain.request.scoring.standard:
            if last.name is not None and (
                last.blueprint.foreign or not hasattr(fitted.estimator, "score")
            ):
                # A pipeline has its own checks of its last step, and its own way to call it.
                pipeline = type(self._candidate.blueprint.template)
                fitted.estimator = pipeline([(last.name, fitted.estimator)])
            answers = Answers(
                fitted.estimator,
                partial(self._score, fitted, stage),
                partial(self._respond, fitted, stage),
            )
        else:
            answers = self._plain.answers(self._assemble(stage, fitted), self._fold.cut)
        seconds = stage.seconds + (fitted.seconds or 0.0)
        return self._plain.question(answers, self._fold.cut, self._attempt, seconds)

    def _stage(self, depth: int) -> Stage:
        """The rows after the first `depth` steps."""
        key, stages = self._route[depth].before, self._fold.stages
        if stage := stages.pop(key, None):
            for effect in stage.effects:
                self._watch.reuse(effect)
        elif depth:
            stage = self._advance(self._route[depth - 1], self._stage(depth - 1))
        else:
            stage = self._fold.root()
        if all(effect.reusable for effect in stage.effects):
            stages[key] = stage
        return stage

    def _advance(self, link: Link, before: Stage) -> Stage:
        memory, route = self._setting.memory, self._route
        on_route = {each.before for each in route}
        forks = {each.key for each in route if each.forks}
        memory.make_room(self._fold, forks | {link.before}, on_route)
        shared = self._watch.share(lambda: self._fit(link, before))
        fitted, y = shared.value
        output, fitted.output, shared.value = fitted.output, None, None  # type: ignore[assignment]
        if not is_shareable(output):
            memory.unshareable.add(link.key)
            raise StandDown
        X = Source.holding(output)
        memory.make_room(self._fold, forks, on_route, incoming=X.size)
        parts = {
            side: Source(partial(_transform, fitted, link, self._setting, side, source))
            for side, source in before.parts.items()
        }
        return Stage(
            X,
            before.y if link.blueprint.harmless and not link.is_sampler else Source.holding(y),
            parts,
            (*before.fitted, (link.name, fitted.estimator)),
            (*before.effects, shared),
            before.seconds + (fitted.seconds or 0.0),
            before.is_held or holds(fitted.estimator, output),
        )

    def _fit(self, link: Link, stage: Stage) -> tuple[Fitted, Any]:
        """The fitted step, and the targets as it left them."""
        estimator = link.blueprint.build(partial(self._build_step, link))
        params = self._fold.cut.fit_params()
        if params and link.name is not None:
            prefix = f"{link.name}__"
            params = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
        step = StepFit(estimator, link, stage, params, self._setting)
        with pinned(
            estimator, link.blueprint, self._watch, row_count(self._candidate, self._fold.cut)
        ):
            fitted = step.fit()
        return fitted, None if link.is_last else step.y

    def _build_step(self, link: Link) -> Any:
        if self._unfitted is None:
            self._unfitted = self._candidate.build()
        return self._unfitted if link.name is None else dict(self._unfitted.steps)[link.name]

    def _assemble(self, stage: Stage, last: Fitted) -> Any:
        """A real fitted pipeline, whose steps a scorer is free to change."""
        pipeline = self._candidate.build()
        try:
            steps = dict(copy.deepcopy(stage.fitted)) | {self._route[-1].name: last.estimator}
        except Exception as error:
            self._setting.memory.unshareable.add(self._route[-1].before)
            raise StandDown from error
        pipeline.steps = [(name, steps.get(name, step)) for name, step in pipeline.steps]
        return pipeline

    def _part(self, stage: Stage, side: Side) -> LentPart:
        return LentPart(side, stage.parts[side], self._watch, self._route[-1].blueprint.harmless)

    def _respond(self, fitted: Fitted, stage: Stage, method: str, side: Side) -> Any:
        try:
            return respond(fitted, method, self._part(stage, side), self._route[-1], self._setting)
        except Exception as error:
            raise StandDown from error  # unshared, it fails just where scikit-learn's would

    def _score(self, fitted: Fitted, stage: Stage, side: Side) -> dict[str, Any]:
        scoring, cut, estimator = self._plain.request.scoring, self._fold.cut, fitted.estimator
        methods = needed_methods(scoring, estimator)
        if methods is None or (scoring.scorers and self._plain.data.value.y is None):
            try:
                X = self._part(stage, side).X
            except Exception as error:
                raise StandDown from error
            if fitted.respond:
                raise StandDown
            score = partial(scoring.score, estimator, X, cut.y(side), cut.score_params(side))
            return guarded(score, self._route[-1], self._setting, X)
        responses = {method: self._respond(fitted, stage, method, side) for method in methods}
        if side not in self._fold.scores:
            self._fold.scores[side] = FoldScores(scoring, cut, side)
        return self._fold.scores[side].score(estimator, responses, self._watch)


def _transform(
    fitted: Fitted, link: Link, setting: Setting, side: str, source: Source, watch: Watch
) -> Any:
    part = LentPart(side, source, watch, link.blueprint.harmless)
    return respond(fitted, "transform", part, link, setting)
