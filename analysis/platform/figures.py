"""Figures that only a platform run has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..plots import COLOURS, band_note, capitalised, draw_band, line_style, panels, point_style, select, styled
from ..run import Run

BENEFITS = ("satisfaction", "pick_rate")


@styled
def slots(run: Run) -> Figure:
    """Each slot's share of picks in the late rounds, on shuffled and on real slates, and its log-odds."""
    titles = {
        "slot_share": "Share of picks, shuffled slates",
        "naive_slot_share": "Real slates (confounded by rank)",
        "slot_effect": "Log-odds against slot 1",
    }
    figure, grid = panels(run, len(titles), run.arms, note=band_note(run), height=3.1)
    grid[1].sharey(grid[0])
    slates = {arm.settings["protocol"]["slate"] for arm in run.manifest.arms.values()}
    for axes, (metric, title) in zip(grid, titles.items(), strict=True):
        late = select(run.summary, f"{metric}_late", None)
        late = late.assign(slot=late["group"].astype(int)).sort_values("slot")
        for place, arm in enumerate(run.arms):
            rows = late.loc[late["arm"] == arm]
            draw_band(axes, rows["slot"], rows, **line_style(place))
        for fair in [0] if metric == "slot_effect" else [1 / slate for slate in slates]:
            axes.axhline(fair, color=COLOURS[0], linewidth=0.8, linestyle="--")
        axes.set(title=title, xlabel="slot", xlim=(0.5, max(slates) + 0.5))
    return figure


@styled
def trade_off(run: Run, bias: str = "exposure_gini", benefits: Sequence[str] = BENEFITS) -> Figure:
    """Each arm's bias against its users' benefit, in the late rounds."""
    note = band_note(run).replace("Bands", "Bars")
    figure, grid = panels(run, len(benefits), run.arms, note=note, height=3.6, points=True)
    for axes, benefit in zip(grid, benefits, strict=True):
        xs, ys = (select(run.summary, f"{metric}_late") for metric in (bias, benefit))
        for place, arm in enumerate(run.arms):
            x, y = (rows.loc[rows["arm"] == arm] for rows in (xs, ys))
            if len(x) and len(y):
                axes.errorbar(x["mean"], y["mean"], _reach(y), _reach(x), elinewidth=1, **point_style(place))
        labels = [run.analysis.meaning(metric).label for metric in (benefit, bias)]
        axes.set(title=f"{capitalised(labels[0])} against {labels[1]}", xlabel=labels[1])
    return figure


def _reach(row: Any) -> np.ndarray:
    return np.nan_to_num((row["high"] - row["mean"]).to_numpy())
