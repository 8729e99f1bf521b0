"""A run at a glance, for a terminal or a notebook, and its table as CSV or JSON."""

import csv
import html
import io
import json
import math
from typing import Any

import pandas as pd

from gridrun.results import text
from gridrun.results.failures import Cause, causes
from gridrun.results.judged import judged
from gridrun.results.leader import leader
from gridrun.results.standings import Standings
from gridrun.results.tables import candidate_table
from gridrun.store.ledger import Ledger

_FORMULA_STARTS = ("=", "+", "-", "@")
_LONGEST_CELL = 40
_CAUSES_AT_A_GLANCE = 3


class Overview:
    def __init__(self, ledger: Ledger, status: str, metric: str | None = None) -> None:
        self.ledger = ledger
        self.standings = standings = Standings(judged(ledger))
        self.status = status
        self.metric = standings.metric(metric)
        self.table = candidate_table(standings, self.metric)
        self.entries = standings.entries if standings.ledger is ledger else list(ledger.entries())
        self.causes = causes(self.entries)

    def title(self) -> str:
        header = self.ledger.header
        return text.printable(f"{header.kind} of {header.subject}")

    def state(self) -> str:
        ledger = self.ledger
        took = f" after {text.duration(ledger.ending.seconds)}" if ledger.ending else ""
        size = text.counted(len(self.table), "candidate")
        return f"Run {ledger.header.id}, {self.status}{took}: {size}, {text.tally(ledger.counts())}"

    def winner(self) -> list[str]:
        ledger, best = self.ledger, self.standings.best(self.metric)
        has_chosen = ledger.ending and ledger.ending.best is not None
        if not has_chosen and not all(map(all, ledger.records)):
            words = leader(ledger, self.metric)
            return [f"Best so far: {text.shown(self.metric)} {words}"] if words else []
        if best is None:
            return []
        mean, sem = (values[best] for values in self.standings.summary(self.metric))
        spread = "" if math.isnan(sem) else f" ± {text.score(sem)}"
        params = text.settings(self.standings.described(best))
        line = f"{text.shown(self.metric)} {text.score(mean)}{spread}"
        return [f"Best: {line} with {params}" if params else f"Mean {line}"]

    def cells(self, table: pd.DataFrame, longest: int = _LONGEST_CELL) -> list[list[str]]:
        """A table of candidates as text, with the titles in the first row."""
        table = table.reset_index()
        n_own = 1 + len(self.standings.param_names) + len(self.standings.labels)
        columns = [
            [text.shown(name, longest)]
            + [_cell(name if number >= n_own else "", value, longest) for value in column.tolist()]
            for number, (name, column) in enumerate(table.items())
        ]
        return [list(row) for row in zip(*columns, strict=True)]

    def as_text(self, top: int, tracebacks: bool = False) -> str:
        lines = [self.title(), self.state(), *self.winner()]
        if len(self.table):
            cells = self.cells(self.table.head(top))
            lines += ["", text.aligned(cells, right=range(len(cells[0]))), *self._rest(top)]
        for cause in self.causes if tracebacks else self.causes[:_CAUSES_AT_A_GLANCE]:
            lines += ["", _told(cause)]
            if tracebacks and cause.traceback:
                lines.append(text.printable_lines(cause.traceback))
        return "\n".join(lines if tracebacks else lines + self._other_causes())

    def as_html(self, top: int) -> str:
        titles, *rows = self.cells(self.table.head(top))
        body = "".join(f"<tr>{_tags('td', *row)}</tr>" for row in rows)
        parts = [
            f"<p>{_tags('strong', self.title())}</p>{_tags('p', self.state(), *self.winner())}",
            f"<table><thead><tr>{_tags('th', *titles)}</tr></thead><tbody>{body}</tbody></table>",
            _tags("p", *self._rest(top)),
        ]
        for cause in self.causes[:_CAUSES_AT_A_GLANCE]:
            details = _tags("pre", text.printable_lines(cause.traceback))
            parts.append(f"<details>{_tags('summary', _told(cause))}{details}</details>")
        parts.append(_tags("p", *self._other_causes()))
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def as_csv(self, top: int | None) -> str:
        table = self.table.iloc[:top].reset_index()
        output = io.StringIO()
        rows = [table.columns, *table.itertuples(index=False, name=None)]
        csv.writer(output, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
        return output.getvalue()

    def as_json(self, top: int | None) -> str:
        ledger, best = self.ledger, self.standings.best(self.metric)
        header = ledger.header
        document = {
            "id": header.id,
            "kind": header.kind,
            "subject": header.subject,
            "status": self.status,
            "counts": vars(ledger.counts()),
            "best": None if best is None else int(self.standings.rows[best]),
            "candidates": self.table.iloc[:top].reset_index().to_dict("records"),
            "failures": [cause._asdict() for cause in self.causes],
        }
        return json.dumps(_plain(document), indent=2)

    def _rest(self, top: int) -> list[str]:
        return [f"… and {len(self.table) - top:,} more"] if len(self.table) > top else []

    def _other_causes(self) -> list[str]:
        left = len(self.causes) - _CAUSES_AT_A_GLANCE
        return [f"… and {text.counted(left, 'more cause')} in `failures()`"] if left > 0 else []


def _cell(statistic: str, value: Any, longest: int) -> str:
    if not isinstance(value, float):
        return text.shown(value, longest)
    if math.isnan(value):
        return "–"
    if statistic == "mean_fit_time":
        return text.duration(value)
    return text.score(value) if statistic else text.shown(value)


def _told(cause: Cause) -> str:
    tasks = text.counted(cause.n_tasks, "task")
    return f"{tasks} failed ({cause.stage}): {text.printable(cause.error, 300)}"


def _tags(tag: str, *contents: str) -> str:
    return "".join(f"<{tag}>{html.escape(content)}</{tag}>" for content in contents)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, int | float):
        return "" if value != value else value
    cell = text.printable(str(value))
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def _plain(value: Any) -> Any:
    """What strict JSON can hold: it has no NaN and no infinity."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
