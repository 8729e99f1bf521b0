"""What one task leaves behind, and the name that it is stored under."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from gridrun.store import codec

# The slot of a record says which later runs may reuse it. Any other slot is the name of a draw.
CERTAIN = "-"
FAILED = "!"


class Failure(NamedTuple):
    stage: str  # "fit", "score", "crash" or "timeout"
    summary: str
    details: str  # the traceback, where there is one
    limit: float | None = None  # the seconds that a timed-out task was given


class Warned(NamedTuple):
    categories: list[str]  # the warning's class and its bases, as "module.Name"
    message: str
    filename: str
    lineno: int
    module: str | None


@dataclass(slots=True)
class Record:
    """The result of one task. Scores are keyed by scorer, so that a metric's name is free."""

    test: dict[str, Any] = field(default_factory=dict)
    train: dict[str, Any] | None = None
    fit_time: float = 0.0
    score_time: float = 0.0
    spent: float = 0.0  # the seconds that it really took, which sharing makes fewer
    predictions: dict[str, Any] | None = None
    failure: Failure | None = None
    warnings: list[Warned] = field(default_factory=list)
    reads: dict[str, str] = field(default_factory=dict)
    used_global_generator: bool = False
    used_entropy: bool = False
    warned_after_fit: bool = False  # some warnings may belong to one metric

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, _fields_of(self)  # several times quicker than by name

    def encode(self) -> bytes:
        values = [self.test, self.train, self.fit_time, self.score_time, self.spent]
        rare: list[Any] = [self.predictions, self.failure and list(self.failure)]
        rare += [[list(warned) for warned in self.warnings], self.reads]
        rare += [self.used_global_generator, self.used_entropy, self.warned_after_fit]
        return codec.dumps(values + rare if any(rare) else values)

    @classmethod
    def decode(cls, data: bytes) -> "Record":
        record = cls(*codec.loads(data))
        if record.failure:
            record.failure = Failure(*record.failure)
        if record.warnings:
            record.warnings = [Warned(*warned) for warned in record.warnings]
        return record


_fields_of = attrgetter(*Record.__slots__)


def task_prefix(candidate_key: str, fold_key: str) -> str:
    """How the name of each record of one task starts.

    The candidate's first digits keep its folds close together in the database's index.
    """
    return f"t:{candidate_key[:6]}{xxh3_128_hexdigest((candidate_key + fold_key).encode())}:"


def variant(slot: str, run_id: str, repeat: int) -> str:
    """The rest of a record's name. `repeat` counts the equal tasks before it in its run."""
    return f"{slot}:{run_id}:{repeat}"
