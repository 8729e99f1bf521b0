"""Draw the headline of a saved benchmark: `python -m benchmarks.chart FILE.json OUT.svg`."""

import argparse
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks.record import Record, Samples, fastest_peer, median_seconds, speedup
from benchmarks.rows import GRIDRUN


def headline(record: Record) -> dict[str, Samples]:
    """The workloads that have both gridrun's time and a peer's, by rising speed-up."""
    rows = {
        name.removeprefix("headline/") + " (generated)" * row["conditions"]["generated"]: samples
        for name, row in record.rows.items()
        if name.startswith("headline/") and speedup(samples := row["samples"])
    }
    return dict(sorted(rows.items(), key=lambda item: speedup(item[1]) or 0))


def draw(rows: dict[str, Samples]) -> Figure:
    figure = Figure(figsize=(7.5, 1.3 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rows))
    theirs = [fastest_peer(samples) or 0 for samples in rows.values()]
    ours = [median_seconds(samples[GRIDRUN]) or 0 for samples in rows.values()]
    ratios = [speedup(samples) or 0 for samples in rows.values()]
    axes.barh([at + 0.2 for at in places], theirs, 0.4, color="#b8bec7", label="fastest peer")
    bars = axes.barh([at - 0.2 for at in places], ours, 0.4, color="#1f6feb", label="gridrun")
    axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3, fontsize=8)
    axes.set_yticks(places, list(rows))
    axes.set_xlabel("seconds on an empty cache (shorter is better)")
    axes.set_title(f"Geometric mean: {geometric_mean(ratios):.1f}× the fastest peer", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    rows = headline(Record.load(arguments.results))
    if not rows:
        parser.error(f"No headline results there. Run scripts/benchmark --json {arguments.results}")
    draw(rows).savefig(arguments.picture)


if __name__ == "__main__":
    main()
