"""Drawing a landscape with matplotlib."""

import math
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from gridrun.results.landscape import Axis, Landscape
from gridrun.results.standings import Floats, Integers

_BLUE, _GREY, _RED = "#2563a8", "#8b97a6", "#d1432f"
_STAR: dict[str, Any] = {"marker": "*", "s": 260, "color": _RED, "edgecolor": "white", "zorder": 5}
_MOST_TICKS = 12
_MOST_LABELLED_CELLS = 12
_MOST_VECTOR_MARKS = 500
_EARLY = "dropped early"


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **kwargs: Any) -> None:
        # A notebook shows a cell's value, and then again every figure that is still open.
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def pyplot_figure() -> Figure:
    """A figure that `pyplot.show()` knows of."""
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=_ShownOnce)


def draw_scores(figure: Figure, landscape: Landscape) -> Figure:
    figure.set_layout_engine("constrained")
    figure.set_size_inches(7, 4.6)
    pictures = {0: _splits, 1: _curve, 2: _map}
    pictures.get(len(landscape.axes), _panels)(figure, landscape)
    _add_legend(figure)
    title = landscape.title
    if notes := landscape.edge_notes():
        warning = f"The best lies on the edge: {'; '.join(notes)}"
        title += "\n" + textwrap.fill(warning, int(figure.get_figwidth() * 11))
    figure.align_xlabels()
    figure.suptitle(_literal(title), fontsize=10.5)
    return figure


def draw_fit_times(figure: Figure, landscape: Landscape) -> Figure:
    figure.set_layout_engine("constrained")
    figure.set_size_inches(7, 4.6)
    axes, times = _plain_axes(figure.subplots(), landscape), landscape.fit_time
    _dots(axes, landscape, times, landscape.order, _GREY)
    whole = landscape.order[~landscape.early[landscape.order]]
    whole = whole[np.argsort(times[whole], kind="stable")]
    frontier = np.maximum.accumulate(landscape.mean[whole])
    axes.step(times[whole], frontier, where="post", color=_BLUE, label="best within that time")
    axes.scatter(times[landscape.best], landscape.mean[landscape.best], label="best", **_STAR)
    drawn = times[landscape.order]
    if len(drawn) and drawn.max() > 10 * drawn.min() > 0:
        axes.set_xscale("log")
    axes.set_xlabel("mean fit time in seconds")
    _add_legend(figure)
    return figure


def _splits(figure: Figure, landscape: Landscape) -> None:
    axes = _plain_axes(figure.subplots(), landscape)
    mean, sem = landscape.mean[landscape.best], landscape.sem[landscape.best]
    axes.plot(*zip(*landscape.best_by_split.items(), strict=True), "o", color=_BLUE)
    if math.isfinite(mean):
        axes.axhline(mean, color=_BLUE, linewidth=1, label="mean")
    if math.isfinite(mean + sem):
        axes.axhspan(
            mean - sem, mean + sem, color=_BLUE, alpha=0.15, lw=0, label="± standard error"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="split", ylabel=_literal(landscape.metric))


def _curve(figure: Figure, landscape: Landscape) -> None:
    [axis] = landscape.axes
    axes = _plain_axes(figure.subplots(), landscape)
    places, leaders = axis.places[axis.levels], landscape.leaders(axis)
    joined = leaders[axis.levels[leaders] < len(axis.numbers)]
    apart = leaders[len(joined) :]
    x, mean, sem = places[joined], landscape.mean[joined], landscape.sem[joined]
    label = "" if np.isnan(landscape.sem[leaders]).all() else "± standard error"
    if len(joined):
        axes.plot(x, mean, color=_BLUE)
        axes.fill_between(x, mean - sem, mean + sem, color=_BLUE, alpha=0.15, lw=0, label=label)
    if len(apart):
        low, high = (landscape.mean[apart] + sign * landscape.sem[apart] for sign in (-1, 1))
        axes.vlines(places[apart], low, high, color=_BLUE, alpha=0.3, lw=6, label=label)
    _dots(axes, landscape, places, leaders, _BLUE)
    _finish_panel(axes, landscape, axis, room=70)


def _panels(figure: Figure, landscape: Landscape) -> None:
    count = len(landscape.axes)
    columns = 2 if count == 4 else 3
    rows = math.ceil(count / columns)
    figure.set_size_inches(10, 1 + 2.9 * rows)
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes in grid.flat[count:]:
        axes.remove()
    for axes, axis in zip(grid.flat, landscape.axes, strict=False):
        _plain_axes(axes, landscape, titled=axes in grid[:, 0])
        places, leaders = axis.places[axis.levels], landscape.leaders(axis)
        _dots(axes, landscape, places, landscape.order, _GREY)
        if len(leaders) <= len(landscape.order) / 2:  # sampled values have one candidate each
            x, y = places[leaders], landscape.mean[leaders]
            axes.plot(x, y, "o", color=_BLUE, markersize=4, label="best at each value")
            is_number = axis.levels[leaders] < len(axis.numbers)
            axes.plot(x[is_number], y[is_number], color=_BLUE)
        _finish_panel(axes, landscape, axis, room=100 // columns)


def _map(figure: Figure, landscape: Landscape) -> None:
    across, up = sorted(landscape.axes, key=lambda axis: -len(axis.labels))
    axes, leaders = figure.subplots(), landscape.leaders(across, up)
    tried = len(set(zip(across.levels.tolist(), up.levels.tolist(), strict=True)))
    is_grid = tried >= len(across.labels) * len(up.labels) / 2 or across.scale == "category"
    mean = landscape.mean[leaders]
    # A few hopeless candidates would leave all the good ones the same colour.
    floor = np.quantile(mean, 0.2, method="lower") if len(mean) else 0
    norm = Normalize(floor if len(mean) and floor < mean.max() else None)
    if is_grid:
        x, y = across.levels.astype(float), up.levels.astype(float)
        colours = _cells(axes, landscape, across, up, norm)
    else:
        x, y = across.places[across.levels], up.places[up.levels]
        size, many = _dot_size(len(leaders)) * 2, len(leaders) > _MOST_VECTOR_MARKS
        colours = axes.scatter(x[leaders], y[leaders], size, mean, norm=norm, rasterized=many)
    _mark_axis(axes, "x", across, room=60, evenly=is_grid)
    _mark_axis(axes, "y", up, evenly=is_grid)
    # In a cell, the marks keep clear of the number in its middle.
    shift = 0.3 if axes.texts else 0
    if len(early := leaders[landscape.early[leaders]]):
        marks: dict[str, Any] = {"marker": "x", "s": 14, "color": "#b9c0c9", "linewidth": 1}
        axes.scatter(x[early] + shift, y[early] + shift, label=_EARLY, **marks)
    axes.scatter(x[landscape.best] + shift, y[landscape.best] + shift, label="best", **_STAR)
    extend = "min" if (mean < floor).any() else "neither"
    figure.colorbar(colours, label=_literal(f"mean {landscape.metric}"), extend=extend)


def _cells(axes: Axes, landscape: Landscape, across: Axis, up: Axis, norm: Normalize) -> Any:
    leaders = landscape.leaders(across, up)
    cells = np.full((len(up.labels), len(across.labels)), np.nan)
    cells[up.levels[leaders], across.levels[leaders]] = landscape.mean[leaders]
    image = axes.imshow(cells, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
    axes.set_facecolor("#eceff3")
    if len(across.labels) <= _MOST_LABELLED_CELLS:
        size = min(9, 70 / len(across.labels))
        for (row, column), mean in np.ndenumerate(cells):
            colour = "white" if norm(mean) < 0.6 else "black"
            words = f"{mean:.0f}" if 99.9 < abs(mean) < 1e6 else f"{mean:#.3g}".replace("nan", "–")
            axes.text(column, row, words, ha="center", va="center", size=size, color=colour)
    return image


def _plain_axes(axes: Axes, landscape: Landscape, titled: bool = True) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e3e7ec")
    axes.set_axisbelow(True)
    if titled:
        axes.set_ylabel(_literal(f"mean {landscape.metric}"))
    return axes


def _dots(axes: Axes, landscape: Landscape, x: Floats, chosen: Integers, colour: str) -> None:
    many = len(chosen) > _MOST_VECTOR_MARKS
    style: dict[str, Any] = {"s": _dot_size(len(chosen)), "rasterized": many, "zorder": 2}
    whole, early = (chosen[landscape.early[chosen] == wanted] for wanted in (False, True))
    alpha = 1 if colour == _BLUE else 0.6
    axes.scatter(x[whole], landscape.mean[whole], color=colour, alpha=alpha, lw=0, **style)
    if len(early):
        y = landscape.mean[early]
        axes.scatter(x[early], y, color="white", edgecolor=colour, lw=0.8, label=_EARLY, **style)


def _dot_size(count: int) -> float:
    return min(32, max(4, 250 / math.sqrt(count + 1)))


def _finish_panel(axes: Axes, landscape: Landscape, axis: Axis, room: int) -> None:
    best = landscape.best
    axes.scatter(axis.places[axis.levels[best]], landscape.mean[best], label="best", **_STAR)
    _mark_axis(axes, "x", axis, room)
    axes.margins(y=0.08)
    if axis.edge(best):
        axes.xaxis.label.set_color(_RED)


def _mark_axis(axes: Axes, side: str, axis: Axis, room: int = 1000, evenly: bool = False) -> None:
    """Scale and label one side, on which `room` letters fit next to each other."""
    ruler = axes.xaxis if side == "x" else axes.yaxis
    ruler.set_label_text(_literal(axis.name))
    count = len(axis.labels)
    if evenly or axis.scale == "category":
        places = np.arange(count, dtype=float)
        axes.set(**{f"{side}lim": (-0.5, count - 0.5)})
    else:
        places = axis.places
        axes.set(**{f"{side}scale": axis.scale})
        spread = np.log(places) if axis.scale == "log" else places
        if count > _MOST_TICKS or np.diff(spread).min() < np.ptp(spread) / _MOST_TICKS / 1.5:
            return
    step = math.ceil(count / (_MOST_TICKS if axis.scale != "category" else 2 * _MOST_TICKS))
    labels = [f"{float(f'{n:.3g}'):g}" if isinstance(n, float) else str(n) for n in axis.numbers]
    labels = (labels + axis.labels[len(labels) :])[::step]
    labels = labels if len(set(labels)) == len(labels) else axis.labels[::step]
    crowded = (max(map(len, labels)) + 1) * len(labels) > room
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    ruler.set_ticks(places[::step], [_literal(label) for label in labels], **slant)
    ruler.set_minor_locator(NullLocator())


def _add_legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        style: dict[str, Any] = {"loc": "outside lower center", "ncols": 4, "frameon": False}
        figure.legend(entries.values(), entries.keys(), **style)


def _literal(words: str) -> str:
    """Between two bare dollar signs, matplotlib would read a formula."""
    return words.replace("$", r"\$")
