"""Figures that only a platform run has."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..plots import COLOURS, band_note, capitalised, draw_band, line_style, panels, select, styled
from ..run import Run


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
    for axes, (metric, title) in zip(grid, titles.items(), strict=True):
        for place, arm in enumerate(run.arms):
            rows = select(run.summary, f"{metric}_late", None, arm)
            rows = rows.assign(slot=rows["group"].astype(int)).sort_values("slot")
            draw_band(axes, rows["slot"], rows, **line_style(place))
        slate = run.manifest.arms[run.control].settings["protocol"]["slate"]
        axes.axhline(0 if metric == "slot_effect" else 1 / slate, color=COLOURS[0], linewidth=0.8, linestyle="--")
        axes.set(title=title, xlabel="slot")
    return figure


@styled
def trade_off(
    run: Run, bias: str = "exposure_gini", benefits: tuple[str, ...] = ("satisfaction", "pick_rate")
) -> Figure:
    """Each arm's bias against its users' benefit, in the late rounds."""
    figure, grid = panels(run, len(benefits), run.arms, note=band_note(run).replace("Bands", "Bars"), height=3.6)
    for axes, benefit in zip(grid, benefits, strict=True):
        for place, arm in enumerate(run.arms):
            x, y = (select(run.summary, f"{metric}_late", arm=arm) for metric in (bias, benefit))
            if len(x) and len(y):
                marker, colour = "os^D"[place // len(COLOURS) % 4], line_style(place)["color"]
                axes.errorbar(x["mean"], y["mean"], _reach(y), _reach(x), fmt=marker, color=colour, elinewidth=1)
        axes.set(title=capitalised(run.analysis.meaning(benefit).label), xlabel=run.analysis.meaning(bias).label)
    return figure


def _reach(row: Any) -> np.ndarray:
    return np.nan_to_num((row["high"] - row["mean"]).to_numpy())
