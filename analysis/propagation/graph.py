"""The influence graph, for networkx and for other tools."""

import re
from pathlib import Path
from typing import Any

import networkx as nx

from ...simulation.folder.atomic import replacing
from ..run import WorldTables

ENDS = ["source_kind", "source", "target_kind", "target", "channel"]
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def node(kind: str, agent: str) -> str:
    """A user and an item may share an id."""
    return f"{kind}:{agent}"


def influence_graph(world: WorldTables) -> nx.MultiDiGraph:
    """Nodes are `KIND:ID`, with `kind` and `agent`. Two agents have an edge for each `channel` between them,
    with its number of uses as `weight`, and its `first_round` and `last_round`."""
    rows: Any = world.table("influences", [*ENDS, "round"])
    uses = rows.groupby(ENDS, sort=False)["round"].agg(["size", "min", "max"]).reset_index()
    graph = nx.MultiDiGraph(arm=world.arm, seed=world.seed)
    for *ends, channel, weight, first, last in uses.itertuples(index=False, name=None):
        source, target = node(*ends[:2]), node(*ends[2:])
        graph.add_edge(source, target, channel, channel=channel, weight=weight, first_round=first, last_round=last)
    for name, attributes in graph.nodes(data=True):
        attributes["kind"], _, attributes["agent"] = name.partition(":")
    return graph


def write_graphml(graph: nx.Graph, file: str | Path) -> None:
    """Edges get ids of their own, which Gephi needs; characters that XML cannot hold become U+FFFD."""
    numbered = nx.MultiDiGraph(**graph.graph)
    numbered.add_nodes_from(graph.nodes(data=True))
    numbered.add_edges_from((*ends, key, data) for key, (*ends, data) in enumerate(graph.edges(data=True)))
    text = "\n".join(nx.generate_graphml(numbered, prettyprint=False))
    with replacing(Path(file)) as draft:
        draft.write_text(_NOT_XML.sub("\ufffd", text), encoding="utf-8")
