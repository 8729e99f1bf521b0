"""Finding the stored record that serves each task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from gridrun.engine.batch import Batch
from gridrun.keys import ReadChecker
from gridrun.store.folder import Store
from gridrun.store.records import CERTAIN, Record


@dataclass
class Lookup:
    store: Store | None
    drawn_slots: Sequence[str]
    timeout: float | None
    passed_over: Counter[str] = field(default_factory=Counter)  # why stored tasks run again
    _checker: ReadChecker = field(default_factory=ReadChecker)

    def find(
        self, batch: Batch, prefixes: Sequence[str], repeats: Sequence[int]
    ) -> dict[int, tuple[str, Record]]:
        """The variant's name and the record, for each task that has one."""
        found: dict[int, tuple[str, Record]] = {}
        if self.store is None:
            return found
        candidates = batch.listing.task_candidates
        missing = [task for task, each in enumerate(candidates) if each not in batch.unkeyed]
        reasons: dict[int, str] = {}
        for slot in (*self.drawn_slots, CERTAIN):
            stored = self.store.read([f"{prefixes[task]}{slot}:" for task in missing])
            for task, variants in zip(missing, stored, strict=True):
                for name, data in variants:
                    if slot != CERTAIN and not name.endswith(f":{repeats[task]}"):
                        continue  # an equal task's draw
                    record = Record.decode(data)
                    if reason := self._objection(batch, record, candidates[task]):
                        reasons[task] = reason
                        continue
                    found[task] = f"{slot}:{name}", record
                    if not record.failure:
                        break
            missing = [task for task in missing if task not in found]
        self.passed_over.update(reasons[task] for task in missing if task in reasons)
        return found

    def _objection(self, batch: Batch, record: Record, candidate: int) -> str | None:
        if record.failure:
            if self.timeout is None or self.timeout > (record.failure.limit or 0):
                return "they timed out under a shorter limit"
        elif not batch.serves(record, candidate):
            return "they lack a metric, or the training scores or predictions asked for now"
        return self._checker.changed(record.reads) if record.reads else None
