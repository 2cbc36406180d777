"""Adoption over time, and the cascades drawn."""

from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..measures import ALL
from ..plots import COLOURS, band_note, draw_band, line_style, panels, select, styled
from .spread import HOPS, Spread

if TYPE_CHECKING:
    from .study import PropagationStudy

CHANNELS = {"friend": COLOURS[1], "item_memory": COLOURS[5]}
PLANTED, ADOPTER, CARRIER = COLOURS[2], "#222222", "#b5b5b5"


@styled
def adoption(study: "PropagationStudy") -> Figure:
    """A panel for all users, for each hop and for each channel, with a curve for each planted arm."""
    run = study.run
    rows = select(run.summary, "adoption", None)
    channels = [name for name in (*CHANNELS, "recommender", "untraced") if name in set(rows["group"])]
    titles = {ALL: "Adoption"} | {hop: f"Adoption at {hop}" for hop in HOPS}
    titles |= {
        name: "Of it, " + ("untraced" if name == "untraced" else f"by {name.replace('_', ' ')}") for name in channels
    }
    figure, grid = panels(run, len(titles), study.arms, columns=4, note=band_note(run))
    top = 1.05 * np.clip(rows[["mean", "high"]].max(axis=None), 0.01, 1)
    for axes, (group, title) in zip(grid, titles.items(), strict=True):
        for place, arm in enumerate(study.arms):
            own = select(rows, "adoption", group, arm).sort_values("round")
            draw_band(axes, own["round"], own, **line_style(place))
        axes.set(title=title, xlabel="round", ylim=(0, top))
    return figure


@styled
def cascades(study: "PropagationStudy", arms: list[str]) -> Figure:
    """Each arm's cascades, growing outwards from the planted agents."""
    note = (
        "Red: planted. Black: adopted. Grey: only carried the taste. Squares are items. "
        "Blue lines: a friend's word. Yellow lines: an item's memory. Each ring is one step further."
    )
    figure, grid = panels(study.run, len(arms), note=note, height=4.0 if len(arms) > 1 else 6.5)
    for axes, arm in zip(grid, arms, strict=True):
        _draw(axes, study.spread(arm))
        axes.set_title(f"{arm}: {len(study.spread(arm).adopted):,} ever adopted", loc="center")
    return figure


def _draw(axes: Axes, spread: Spread) -> None:
    tree = spread.tree
    places, names = _radial(tree), np.array(list(tree))
    lines = [(places[source], places[target]) for source, target in tree.edges]
    colours = [CHANNELS.get(channel, CARRIER) for *_, channel in tree.edges(data="channel")]
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.7, zorder=1))
    points, planted = np.array([places[name] for name in tree]), np.isin(names, spread.planted)
    fills = np.where(planted, PLANTED, np.where(np.isin(names, list(spread.adopted)), ADOPTER, CARRIER))
    sizes = np.where(planted, 2.5, 1) * np.clip(1200 / len(names), 2, 22)
    for kind, marker in (("user:", "o"), ("item:", "s")):
        own = np.char.startswith(names, kind)
        axes.scatter(*points[own].T, s=sizes[own], c=fills[own].tolist() or None, marker=marker, linewidths=0, zorder=2)
    axes.set_aspect("equal", "datalim")
    axes.set_axis_off()


def _radial(forest: nx.DiGraph) -> dict[str, tuple[float, float]]:
    """Leaves share the circle equally; a parent stands amid its children, one ring further in."""
    roots = [name for name, parents in forest.in_degree() if not parents]
    rings = {name: depth + (len(roots) > 1) for depth, ring in enumerate(nx.bfs_layers(forest, roots)) for name in ring}
    turns: dict[str, float] = {}
    leaves = 0
    for name in (name for root in roots for name in nx.dfs_postorder_nodes(forest, root)):
        children = [turns[child] for child in forest.successors(name)]
        leaves += not children
        turns[name] = (min(children) + max(children)) / 2 if children else leaves
    angles = {name: 2 * np.pi * turn / leaves for name, turn in turns.items()}
    return {name: (rings[name] * np.cos(angle), rings[name] * np.sin(angle)) for name, angle in angles.items()}
