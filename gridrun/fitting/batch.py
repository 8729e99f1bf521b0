"""Candidates × folds, as the engine sees them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from gridrun.engine.batch import Arrangement
from gridrun.engine.jobs import Outcome, raise_for
from gridrun.engine.plan import Task
from gridrun.fitting.plain import PlainWork
from gridrun.fitting.seeds import unseeded_parameters
from gridrun.store.ledger import Listing
from gridrun.store.records import Record


@dataclass
class ModelBatch:
    listing: Listing
    work: PlainWork
    unkeyed: Collection[int]
    must_run: bool
    arranger: Callable[[PlainWork, Sequence[Task]], Arrangement]
    on_result: Callable[["ModelBatch", int, Record], None] | None
    estimators: dict[int, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._keys = list(dict.fromkeys(self.work.request.scoring.keys.values()))

    def serves(self, record: Record, candidate: int) -> bool:
        request, predictions = self.work.request, record.predictions or ()
        if (
            (request.train_scores and record.train is None)
            or (request.keep_predictions and "rows" not in predictions)
            or (request.method and request.method not in predictions)
            or (request.scoring.several and dict in map(type, record.test.values()))
        ):
            return False
        same_scorers = list(record.test) == self._keys
        if same_scorers and (record.train is None or request.train_scores):
            return True
        # It answers more than is asked, which must have left no trace on the part that is.
        return (
            all(key in record.test for key in self._keys)
            and not record.warned_after_fit
            and (same_scorers or self.work.candidates[candidate].blueprint.harmless)
        )

    def stream(self, candidate: int, fold: int) -> str:
        return self.listing.fold_keys[fold]

    def arrange(self, missing: Sequence[Task]) -> Arrangement:
        return self.arranger(self.work, missing)

    def receive(self, task: int, outcome: Outcome) -> None:
        if self.work.request.scoring.raises:
            raise_for(outcome.record)
        if outcome.product is not None:
            self.estimators[task] = outcome.product
        if self.on_result:
            self.on_result(self, task, outcome.record)

    def how_to_seed(self, candidate: int) -> str:
        return seeding_advice(self.work.candidates[candidate].blueprint.template) or (
            "seed the generator that the estimator's code draws from"
        )


def seeding_advice(estimator: Any) -> str | None:
    names = unseeded_parameters(estimator)
    return f"set {' and '.join(f'`{name}`' for name in names)}" if names else None
