"""An audit at a glance."""

import numpy as np
from matplotlib.figure import Figure

from .plots import COLOURS, draw_band, line_style, panels, select, styled
from .run import Run

CHOOSERS = {
    "hit_rate": "the mind",
    "masked_hit_rate": "the mind,\ntitles masked",
    "popularity_hit_rate": "popularity",
    "embedding_hit_rate": "embeddings",
}


@styled
def audit_figure(run: Run) -> Figure:
    legend = run.arms if len(run.arms) > 1 else ()
    note = "Bars and bands are 95% intervals over users. The dashed line is chance."
    figure, (skill, slots) = panels(run, 2, legend, note=note, height=3.6)
    for place, arm in enumerate(run.arms):
        own, style = run.summary.loc[run.summary["arm"] == arm], line_style(place)
        rows = own.set_index("metric").loc[lambda table: table.index.isin(list(CHOOSERS))].reindex(list(CHOOSERS))
        x = np.arange(len(rows)) + 0.5 * (place - (len(run.arms) - 1) / 2) / len(run.arms)
        skill.plot(x, rows["mean"], "o", color=style["color"])
        skill.vlines(x, rows["low"], rows["high"], color=style["color"], linewidth=1.2)
        shares = select(own, "slot_share", None)
        draw_band(slots, shares["group"].astype(int), shares, **style)
    for axes in (skill, slots):
        for slate in {arm.settings["protocol"]["slate"] for arm in run.manifest.arms.values()}:
            axes.axhline(1 / slate, color=COLOURS[0], linewidth=0.8, linestyle="--")
        axes.set_ylim(0, 1.02)
    skill.set_xticks(range(len(CHOOSERS)), list(CHOOSERS.values()))
    skill.set(title="Share of users whose held-out item is picked", xlim=(-0.5, len(CHOOSERS) - 0.5))
    slots.set(title="Share of picks, shuffled slates", xlabel="slot")
    return figure
