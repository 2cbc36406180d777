"""The shapes of cascades: trees whose roots were planted."""

from collections.abc import Container

import networkx as nx
import numpy as np
import pandas as pd

from ..measures import Meaning

SHAPES = {
    "cascade_size": Meaning("size", "A planted agent and everyone who ever adopted the taste from it, or onwards."),
    "cascade_depth": Meaning("depth", "The most steps from the planted agent to an adopter."),
    "cascade_breadth": Meaning("breadth", "The most agents at one depth."),
    "structural_virality": Meaning(
        "structural virality",
        "Mean distance between two members, in the cascades with an adopter; near 2 is a broadcast.",
    ),
}


def adopters_only(tree: nx.DiGraph, adopters: Container[str]) -> nx.DiGraph:
    """Each adopter under the nearest adopter or root above it."""
    cascades, nearest = nx.DiGraph(), {}
    for name in nx.topological_sort(tree):
        above = next((nearest[parent] for parent in tree.predecessors(name)), None)
        nearest[name] = name if above is None or name in adopters else above
        if above is None:
            cascades.add_node(name)
        elif name in adopters:
            cascades.add_edge(above, name)
    return cascades


def descendants(forest: nx.DiGraph, counted: Container[str]) -> dict[str, int]:
    below: dict[str, int] = {}
    for name in reversed(list(nx.topological_sort(forest))):
        below[name] = sum((child in counted) + below[child] for child in forest.successors(name))
    return below


def shapes(cascades: nx.DiGraph) -> pd.DataFrame:
    """A row for each `root`. Structural virality (Goel et al., 2016) is the mean distance over pairs: an edge
    with s of the n members below it lies on s (n - s) of their paths. A lone root has none."""
    below, rows = descendants(cascades, cascades), []
    for root in (name for name, parents in cascades.in_degree() if not parents):
        layers, size = list(nx.bfs_layers(cascades, [root])), 1 + below[root]
        paths = sum((1 + below[name]) * (size - 1 - below[name]) for layer in layers for name in layer)
        virality = 2 * paths / (size * (size - 1)) if size > 1 else np.nan
        rows.append((root, size, len(layers) - 1, max(map(len, layers)), virality))
    return pd.DataFrame(rows, columns=["root", *SHAPES])


def spreaders(cascades: nx.DiGraph, tree: nx.DiGraph) -> pd.DataFrame:
    """For each `agent` that passed the taste on, items included: those it `reached` itself, and the `adopters`
    anywhere below it. Most first."""
    below = descendants(tree, cascades)
    rows = [(name, not tree.in_degree(name), tree.out_degree(name), count) for name, count in below.items() if count]
    table = pd.DataFrame(rows, columns=["agent", "planted", "reached", "adopters"])
    return table.sort_values(["adopters", "reached", "agent"], ascending=[False, False, True], ignore_index=True)
