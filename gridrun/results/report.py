"""One HTML page about a run, with everything that it needs inside."""

import base64
import io
import math
import warnings
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from gridrun.results import text
from gridrun.results.comparison import compare
from gridrun.results.landscape import survey
from gridrun.results.overview import Overview
from gridrun.results.plots import draw_fit_times, draw_scores
from gridrun.results.tables import by_candidate
from gridrun.store.ledger import Entry

_SIGNIFICANCE = 0.05
_MOST_TIES = 8
_MOST_CAUSES = 50
_LONGEST_CELL = 200


class Times(NamedTuple):
    """Seconds of fitting and scoring, summed over tasks."""

    spent: float
    saved_by_cache: float
    saved_by_sharing: float


def render(overview: Overview) -> str:
    ledger = overview.ledger
    best = overview.standings.best(overview.metric)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        text=text,
        overview=overview,
        header=ledger.header,
        ending=ledger.ending,
        counts=ledger.counts(),
        winner=None if best is None else _winner(overview, best),
        table=_sortable(overview),
        causes=overview.causes[:_MOST_CAUSES],
        times=times_of(overview.entries),
        versions=_versions(ledger.header.parts),
    )


def times_of(entries: list[Entry]) -> Times:
    spent = cached = alone = 0.0
    for _, _, record, is_cached in entries:
        if record and is_cached:
            cached += record.fit_time + record.score_time
        elif record:
            alone += record.fit_time + record.score_time
            spent += record.spent
    return Times(spent, cached, max(alone - spent, 0))


def _winner(overview: Overview, best: int) -> dict[str, Any]:
    standings, metric = overview.standings, overview.metric
    mean, sem = standings.summary(metric)
    comparison = compare(standings, metric, best)
    columns: dict[str, Any] = {f"mean_{metric}": mean, "difference": comparison.difference}
    columns |= {"p_value": comparison.p_value, "mean_fit_time": standings.fit_times}
    if len(set(standings.n_tasks.tolist())) > 1:  # on a few splits, nothing can be told apart
        columns["n_common"] = comparison.n_common
    order = standings.order(metric)
    ties = order[(comparison.p_value[order] >= _SIGNIFICANCE) & (order != best)]
    landscape = survey(standings, metric)
    figures = {"Scores": draw_scores(Figure(), landscape)}
    if len(landscape.order) > 1:
        figures["Score against fit time"] = draw_fit_times(Figure(), landscape)
    return {
        "row": standings.rows[best],
        "params": standings.described(best),
        "mean": mean[best],
        "sem": None if math.isnan(sem[best]) else sem[best],
        "edges": landscape.edge_notes(),
        "n_tested": np.count_nonzero(~np.isnan(np.delete(comparison.p_value, best))),
        "n_ties": len(ties),
        "ties": overview.cells(by_candidate(standings, columns).iloc[ties[:_MOST_TIES]]),
        "figures": [
            {"title": title, "source": _data_uri(figure), "wide": len(landscape.axes) > 2}
            for title, figure in figures.items()
        ],
    }


def _sortable(overview: Overview) -> dict[str, Any]:
    """The text of each cell, and of each column the numbers to sort by, where it has any."""
    titles, *rows = overview.cells(overview.table, _LONGEST_CELL)
    keys = [
        [_sort_key(value) for value in column.tolist()]
        for _, column in overview.table.reset_index().items()
    ]
    return {"titles": titles, "rows": rows, "keys": keys}


def _sort_key(value: Any) -> float | None:
    if type(value) not in (int, float) or value != value:
        return None
    return float(min(max(value, -1e308), 1e308))  # JSON has no infinity


def _versions(parts: dict[str, str]) -> dict[str, str]:
    """Python and the libraries. The other parts are digests, which tell a reader nothing."""
    return {
        label: value.partition(" ")[0]
        for label, value in sorted(parts.items(), key=lambda part: part[0].lower())
        if "`" not in label and not label.startswith("the ")
    }


def _data_uri(figure: Figure) -> str:
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
