"""Figures of a run's metrics. Each returns a Matplotlib figure that says what produced it."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .changes import intervention_rounds
from .measures import ALL
from .provenance import Provenance
from .run import Run

COLOURS = ("#4d4d4d", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3fa0")
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^D"
WIDTH = 10.0
STYLE: Any = {
    "text.parse_math": False,  # a title or an arm's name is text, dollars and all
    "svg.fonttype": "none",
    "svg.hashsalt": "recdrift",
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # finding a place for it is slow
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}
styled = mpl.rc_context(STYLE)
"""Decorates every function that draws or saves a figure."""


class _ShownFigure(Figure):
    """A notebook shows it without pyplot."""

    @styled
    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png")
        return picture.getvalue()


def line_style(place: int) -> dict[str, Any]:
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": DASHES[place // len(COLOURS) % len(DASHES)]}


def point_style(place: int) -> dict[str, Any]:
    return line_style(place) | {"linestyle": "none", "marker": MARKERS[place // len(COLOURS) % len(MARKERS)]}


def panels(
    source: Run | str,
    count: int,
    legend: Sequence[str] = (),
    columns: int = 0,
    note: str = "",
    height: float = 2.7,
    points: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A grid with a legend above and, below, what produced it. Placed by rule: automatic layout is slow."""
    columns = columns or (2 if count == 4 else min(count, 3))
    rows = ceil(count / columns)
    produced = source if isinstance(source, str) else Provenance(source).line
    footer = textwrap.wrap(f"{produced} {note}", 165)
    names = [textwrap.shorten(name, 60, placeholder="…") or name[:60] for name in legend]
    per_row = max(1, min(len(names), 115 // (max(map(len, names), default=0) + 7)))
    if names and sum(len(name) + 7 for name in names) <= 115:
        per_row = len(names)
    top, bottom = 0.4 + 0.22 * ceil(len(names) / per_row) + 0.1 * bool(names), 0.65 + 0.14 * len(footer)
    total = top + bottom + rows * height - 0.75
    figure = _ShownFigure((WIDTH, total))
    spacing = {"hspace": 0.75 / (height - 0.75), "wspace": 0.1 * columns}
    grid = figure.add_gridspec(
        rows, columns, left=0.075, right=0.98, top=1 - top / total, bottom=bottom / total, **spacing
    )
    if names:
        style = point_style if points else line_style
        handles = [Line2D([], [], linewidth=2, **style(place)) for place in range(len(names))]
        figure.legend(handles, names, loc="upper center", ncols=per_row, handlelength=2 + (len(names) > len(COLOURS)))
    figure.text(0.01, 0.06 / total, "\n".join(footer), fontsize=7.5, color="#666666", va="bottom")
    return figure, [figure.add_subplot(grid[place // columns, place % columns]) for place in range(count)]


def draw_band(axes: Axes, x: Any, rows: Any, **style: Any) -> None:
    """A line through `mean`, inside a band from `low` to `high`."""
    # The control is drawn wider, so that it shows beneath an arm that equals it.
    width = 3 if style["color"] == COLOURS[0] and style.get("linestyle") == DASHES[0] else 1.5
    axes.plot(x, rows["mean"], linewidth=width, marker="o" if len(rows) < 8 else None, markersize=2 + width, **style)
    if len(rows) > 1:
        axes.fill_between(x, rows["low"], rows["high"], color=style["color"], alpha=0.15, linewidth=0)
    else:
        axes.vlines(x, rows["low"], rows["high"], color=style["color"], alpha=0.4, linewidth=3)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def select(table: Any, metric: str, group: str | None = ALL, arm: str | None = None) -> Any:
    rows = table.loc[table["metric"] == metric]
    rows = rows if group is None else rows.loc[rows["group"] == group]
    return rows if arm is None else rows.loc[rows["arm"] == arm]


def band_note(run: Run) -> str:
    return "Bands are 95% intervals." if run.summary["low"].notna().any() else "One seed gives no interval."


def capitalised(label: str) -> str:
    return label[:1].upper() + label[1:]


@styled
def drift(
    run: Run, metrics: Sequence[str] = (), groups: Sequence[str] = (ALL,), effects: bool = False, x: str = "round"
) -> Figure:
    """A panel for each metric and group, and a curve for each arm: its level, or its difference from the control."""
    table = run.effects if effects else run.summary
    asked = [(metric, group) for metric in metrics or run.analysis.headline for group in groups]
    shown = [pair for pair in asked if len(select(table, *pair))] or asked[:1]
    note = band_note(run)
    if len(run.arms) > len(COLOURS):  # so many bands would hide every curve
        table, note = table.assign(low=table["mean"], high=table["mean"]), "Intervals are in the tables."
    figure, grid = panels(run, len(shown), run.arms, note=note)
    for axes, (metric, group) in zip(grid, shown, strict=True):
        meaning, rows = run.analysis.meaning(metric), select(table, metric, group)
        uniform = select(table[:0] if effects else table, f"{metric}_uniform")
        for place, arm in enumerate(run.arms):
            own, chance = (part.loc[part["arm"] == arm].sort_values("round") for part in (rows, uniform))
            draw_band(axes, own["round"], own, **line_style(place))
            if len(chance):
                axes.plot(chance["round"], chance["mean"], ":", color=line_style(place)["color"], linewidth=1)
        if rows.empty:
            axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center", color=COLOURS[0])
        if meaning.bounds and not effects:
            margin = 0.02 * (meaning.bounds[1] - meaning.bounds[0])
            low, high = axes.get_ylim()
            axes.set_ylim(max(low, meaning.bounds[0] - margin), min(high, meaning.bounds[1] + margin))
        if effects or meaning.neutral is not None:
            axes.axhline(0 if effects else meaning.neutral or 0, color=COLOURS[0], linewidth=0.8, linestyle="--")
        for round in intervention_rounds(run):
            if round <= table["round"].max():
                axes.axvline(round - 0.5, color="#999999", linewidth=0.8)
        remarks = (
            [group] * (group != ALL) + ["less the control"] * effects + ["dotted: uniform draws"] * bool(len(uniform))
        )
        axes.set_title(capitalised(meaning.label) + "".join(f" ({remark})" for remark in remarks))
        axes.set_xlabel(x)
    return figure
