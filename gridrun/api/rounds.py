"""The rounds of one search: each is a batch of candidates, and adds rows to `cv_results_`."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gridrun.api.evaluator import Evaluator, Proposal, results_of, settle_failures
from gridrun.api.selection import OneStandardError
from gridrun.engine.session import Ticket
from gridrun.fitting.folds import Fold
from gridrun.fitting.plain import Callbacks
from gridrun.workers.parcels import Parcel


class OutOfTime(Exception):
    """The time budget is spent; the rounds so far are all that there will be."""


class Previewed(Exception):
    """A dry search has reached its first batch."""

    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal


@dataclass
class Scope:
    """The rows that a search splits. In nested cross-validation, those of an outer fold."""

    X: Any
    y: Any
    split_params: dict[str, Any]
    rows: Any = None  # their numbers in the evaluator's data
    labels: dict[str, Any] = field(default_factory=dict)


class Rounds:
    def __init__(self, search: Any, evaluator: Evaluator, scope: Scope) -> None:
        self.search = search
        self.evaluator = evaluator
        self.scope = scope
        self.params: list[dict[str, Any]] = []
        self.tasks: list[dict[str, Any]] = []
        self.unfinished = 0  # candidates
        self.results: dict[str, Any] = {}
        self._checked_rule = False
        self._more: dict[str, list[Any]] = defaultdict(list)

    def folds(self, cv: Any = None) -> Parcel[list[Fold]]:
        scope, expected = self.scope, self.search.n_splits_

        def splits() -> Iterable[tuple[Any, Any]]:
            made = (cv or self.search._checked_cv_orig).split(
                scope.X, scope.y, **scope.split_params
            )
            if scope.rows is None:
                return made  # type: ignore[no-any-return]
            return ((scope.rows[train], scope.rows[test]) for train, test in made)

        folds = self.evaluator.folds(splits)
        if len(folds.value) != expected:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. "
                f"Expected {expected} splits, got {len(folds.value)}"
            )
        return folds

    def evaluate(
        self, candidate_params: Iterable[dict[str, Any]], *args: Any, **kwargs: Any
    ) -> Any:
        """scikit-learn's `evaluate_candidates`."""
        ticket = self.start(candidate_params, *args, **kwargs)
        self.collect(ticket)
        self.reduce()
        if ticket.pending:
            raise OutOfTime
        return self.results

    def start(
        self,
        candidate_params: Iterable[dict[str, Any]],
        cv: Any = None,
        more_results: dict[str, list[Any]] | None = None,
        callback_ctx: Any = None,
    ) -> Ticket:
        params = self.evaluator.session.draw.propose(lambda: list(candidate_params))
        folds = self.folds(cv)
        self.announce(len(params))
        labels = {
            name: np.asarray(column).tolist() for name, column in (more_results or {}).items()
        }
        return self.submit(Proposal(params, folds, labels=labels), callback_ctx)

    def announce(self, candidates: int) -> None:
        folds = self.search.n_splits_
        if not candidates * folds:
            raise ValueError(
                "No fits were performed. Was the CV iterator empty? Were there no candidates?"
            )
        if self.search.verbose > 0:
            fits = candidates * folds
            print(
                f"Fitting {folds} folds for each of {candidates} candidates, totalling {fits} fits"
            )

    def check_rule(self, candidates: Sequence[dict[str, Any] | None]) -> None:
        """Hold a `refit` rule against the first candidates, which show all that is searched."""
        rule, scoring = self.search.refit, self.search.scoring
        if isinstance(rule, OneStandardError) and not self._checked_rule:
            self._checked_rule = True
            named = list(scoring) if isinstance(scoring, list | tuple | set | dict) else ["score"]
            rule.check([p or {} for p in candidates], None if callable(scoring) else named)

    def submit(self, proposal: Proposal, callback_ctx: Any = None) -> Ticket:
        self.check_rule(proposal.params)
        if self.evaluator.evaluation.dry:
            raise Previewed(proposal)
        labels = {name: [value] * len(proposal.params) for name, value in self.scope.labels.items()}
        proposal = replace(proposal, labels=labels | proposal.labels)
        if callback_ctx is not None and hasattr(self.search, "_skl_callbacks"):
            count = len(proposal.pairs or ()) or len(proposal.params) * len(proposal.folds.value)
            name = "candidate-split-evaluation"
            is_numbered = not callback_ctx.sequential_subtasks
            contexts = [
                callback_ctx.subcontext(task_name=name, task_id=number if is_numbered else None)
                for number in range(count)
            ]
            proposal = replace(proposal, callbacks=Callbacks(self.search, contexts))
        return self.evaluator.submit(proposal)

    def collect(self, ticket: Ticket, settle: bool = True) -> list[dict[str, Any]]:
        """Wait for a batch of whole candidates, and add them to the search's."""
        self.evaluator.session.wait(ticket)
        tasks, listing = results_of(ticket), ticket.batch.listing
        done = np.reshape(
            [record is not None for record in ticket.records], (len(listing.rows), -1)
        )
        self.unfinished += int((~done.all(axis=1)).sum())
        if not done.all(axis=1).any():
            return []
        if settle:
            self.settle([task for task, is_done in zip(tasks, done.flat, strict=True) if is_done])
        self.params += [each.params for each in ticket.batch.work.candidates]  # type: ignore[attr-defined]
        self.tasks += tasks
        for name in listing.labels.keys() - self.scope.labels.keys():
            self._more[name] += listing.labels[name]
        return tasks

    def settle(self, tasks: list[dict[str, Any]]) -> None:
        settle_failures(tasks, self.search.error_score)

    def reduce(self) -> None:
        if not self.params:
            raise out_of_time_error(self.evaluator)
        with quiet_about_gaps(bool(self.unfinished)):
            self.results = self.format(self.params, self.tasks, dict(sorted(self._more.items())))

    def format(
        self, params: Sequence[dict[str, Any]], tasks: list[dict[str, Any]], more: Any = None
    ) -> dict[str, Any]:
        # A callable scorer's metrics are known only from the tasks that have run.
        metrics = next(
            (t["test_scores"] for t in tasks if isinstance(t["test_scores"], dict)), None
        )
        for task in tasks if metrics else ():
            for side in task.keys() & {"test_scores", "train_scores"}:
                if not isinstance(task[side], dict):
                    task[side] = dict.fromkeys(metrics or (), task[side])
        results: dict[str, Any] = self.search._format_results(
            list(params), len(tasks) // len(params), tasks, more
        )
        return results


@contextmanager
def quiet_about_gaps(expected: bool = True) -> Iterator[None]:
    with warnings.catch_warnings():
        if expected:
            warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
        yield


def out_of_time_error(evaluator: Evaluator) -> TimeoutError:
    return TimeoutError(
        f"No candidate finished within time_budget={evaluator.evaluation.options.time_budget:g}. "
        "Call it again to go on from the finished tasks, or raise the budget."
    )
