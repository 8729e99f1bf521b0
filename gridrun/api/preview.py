"""What `search.plan` prints: the work to do, what will be shared, and why tasks run again."""

from dataclasses import dataclass

from gridrun.api.evaluator import Evaluator, Proposal
from gridrun.engine.session import Session, unseeded_note
from gridrun.fitting.batch import seeding_advice
from gridrun.results.text import counted, printable
from gridrun.sharing.arrange import Arranger
from gridrun.store.ledger import load_headers

_MOST_CHANGES = 8


@dataclass(frozen=True)
class Preview:
    """The tasks of a search that has not run. `str()` gives the printed text."""

    total: int
    stored: int
    lines: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(map(printable, self.lines))

    def __repr__(self) -> str:
        return f"Preview(total={self.total}, stored={self.stored})"


def preview(evaluator: Evaluator, proposal: Proposal, has_rounds: bool) -> Preview:
    session, batch = evaluator.session, evaluator.batch(proposal)
    ticket = session.look_up(batch)
    total, missing, listing = len(ticket.records), len(ticket.missing), batch.listing
    shape = f"{counted(len(listing.rows), 'candidate')} × {counted(len(listing.splits), 'fold')}"
    lines = [
        f"{'First round: ' * has_rounds}{counted(total, 'task')} ({shape}): "
        f"{total - missing:,} stored, {missing:,} to run."
    ]
    if missing:
        batch.arrange(ticket.missing)
        assert isinstance(batch.arranger, Arranger)
        lines += _section("Sharing", batch.arranger.notes() or ["no rule applies"])
        lines += _section("Why tasks run", _reasons(session))
    templates = {task.candidate: batch.work.candidates[task.candidate] for task in ticket.missing}
    advice = {seeding_advice(each.blueprint.template) for each in list(templates.values())[:100]}
    fixes = [] if session.draw.seeded else sorted(filter(None, advice))
    fixes += ["set `random_state` in the splitter or the sampler"] * session.draw.proposals_drew
    return Preview(total, total - missing, (*lines, *([unseeded_note(fixes)] if fixes else [])))


def _section(title: str, items: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {item}" for item in items)]


def _reasons(session: Session) -> list[str]:
    if session.store is None:
        return ["the cache is off"]
    passed_over = session.lookup.passed_over.most_common(_MOST_CHANGES)
    reasons = [f"{count} are stored, but {reason}" for reason, count in passed_over]
    header = session.ledger.header
    parts = header.parts | session.call.fingerprinter.parts
    similar = [each for each in load_headers(session.store) if each.subject == header.subject]
    if not similar:
        return reasons or [f"no earlier run of {header.subject} is stored"]
    last = similar[-1]
    changes = [
        _change(label, last.parts[label], parts[label])
        for label in parts
        if last.parts.get(label, parts[label]) != parts[label]
    ]
    reasons += [f"{change} since run {last.id}" for change in changes[:_MOST_CHANGES]]
    return reasons or [
        f"nothing changed since run {last.id}: these tasks are new, unseeded, or did not finish"
    ]


def _change(label: str, before: str, after: str) -> str:
    old, new = before.partition(" ")[0], after.partition(" ")[0]
    is_version = " " in before and old != new
    return f"{label} changed from {old} to {new}" if is_version else f"{label} changed"
