"""A section's results as a Markdown table."""

from statistics import geometric_mean, median
from typing import Any

from benchmarks.record import Record, Sample, Samples, median_seconds, scores_equal, speedup
from benchmarks.rows import GRIDRUN, Figures, Row, Section

SPEEDUP = "speed-up"
CPU_USE = "CPU use, %"
VERDICTS = {True: "equal", False: "**DIFFER**", None: "not checked"}
LEGEND = (
    "Times are medians in seconds (least–most, runs). "
    f"The {SPEEDUP} is the fastest other contender's time ÷ gridrun's. "
    "CPU use is the CPU time of all gridrun's processes ÷ (`n_jobs` × wall time)."
)


def markdown(section: Section, record: Record) -> str:
    """The rows of the section that the record holds, or nothing if it holds none."""
    entries = [(row, record.rows.get(f"{section.name}/{row.name}")) for row in section.rows]
    lines = [cells(row, entry) for row, entry in entries if entry]
    if not lines:
        return ""
    present = dict.fromkeys(column for line in lines for column in line)
    leading = ["row", *(name for row in section.rows for name in row.contenders)]
    columns = [column for column in dict.fromkeys([*leading, *present]) if column in present]
    body = [[show(line.get(column, "")) for column in columns] for line in lines]
    table = ["| " + " | ".join(line) + " |" for line in [columns, ["---"] * len(columns), *body]]
    parts = [f"### {section.name}", section.title, "\n".join(table), *means(section, lines)]
    return "\n\n".join(parts) + "\n"


def means(section: Section, lines: list[dict[str, Any]]) -> list[str]:
    found = {name: [line[name] for line in lines if name in line] for name in section.means}
    return [
        f"Geometric mean of {name} over {len(values)} rows: **{show(geometric_mean(values))}×**"
        for name, values in found.items()
        if values
    ]


def cells(row: Row, entry: dict[str, Any]) -> dict[str, Any]:
    samples: Samples = entry["samples"]
    conditions = entry["conditions"]
    line: dict[str, Any] = {
        "row": row.name + (" (generated data)" if conditions["generated"] else ""),
        **{name: times(runs) for name, runs in samples.items()},
    }
    if ratio := speedup(samples):
        line[SPEEDUP] = ratio
    for name, runs in samples.items():
        prefix = "" if name == GRIDRUN else f"{name}: "
        line |= {prefix + figure: value for figure, value in figures(row, runs).items()}
    # CPU time is counted in ticks of 10 ms, too coarse for short work.
    if (median_seconds(ours := samples.get(GRIDRUN, [])) or 0) > 0.5:
        cores = median(run["cpu_seconds"] / run["seconds"] for run in ours)
        line[CPU_USE] = round(100 * cores / conditions["n_jobs"])
    if row.scores:
        line["scores"] = VERDICTS[scores_equal(samples)]
    return line


def figures(row: Row, runs: list[Sample]) -> Figures:
    seconds = median_seconds(runs)
    if seconds is None:
        return {}
    found = {name: median(run["figures"][name] for run in runs) for name in runs[0]["figures"]}
    if row.tasks:
        found["ms a task"] = 1000 * seconds / row.tasks
    if row.watch_memory:
        found["peak MB"] = round(median(run["peak_bytes"] for run in runs) / 1e6)
    return found


def times(runs: list[Sample]) -> str:
    seconds = median_seconds(runs)
    if seconds is None:
        return str(runs[-1]["error"])
    each = [run["seconds"] for run in runs]
    spread = f"{min(each):.3g}–{max(each):.3g}, {len(each)}" if each[1:] else "1 run"
    return f"{seconds:.3g} ({spread})"


def show(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.4g}" if value < 1 else f"{value:.3g}"
