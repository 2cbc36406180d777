"""The influence graph, for networkx and for other tools."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import networkx as nx
import numpy as np

from ...simulation.folder.atomic import replacing
from ..run import WorldTables

ENDS = ["source_kind", "source", "target_kind", "target", "channel"]
_OPENING = '<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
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
    for *ends, channel, weight, first, last in zip(*(uses[name].tolist() for name in uses), strict=True):
        source, target = node(*ends[:2]), node(*ends[2:])
        graph.add_edge(source, target, channel, channel=channel, weight=weight, first_round=first, last_round=last)
    for name, attributes in graph.nodes(data=True):
        attributes["kind"], _, attributes["agent"] = name.partition(":")
    return graph


def write_graphml(graph: nx.DiGraph, file: str | Path) -> None:
    """Edges get ids of their own, which Gephi needs; characters that XML cannot hold become U+FFFD.

    networkx's own writer would take longer than the run.
    """
    keys: dict[tuple[str, str, type], int] = {}

    @lru_cache(maxsize=None, typed=True)
    def datum(scope: str, name: str, value: Any) -> str:
        key = keys.setdefault((scope, name, type(value)), len(keys))
        return f'<data key="d{key}">{str(value).lower() if isinstance(value, bool) else escape(str(value))}</data>'

    def data(scope: str, attributes: dict[str, Any]) -> str:
        return "".join([datum(scope, *pair) for pair in attributes.items()])

    ids = {name: quoteattr(str(name)) for name in graph}
    lines = [f'<graph edgedefault="directed">{data("graph", graph.graph)}']
    lines += (f"<node id={ids[name]}>{data('node', about)}</node>" for name, about in graph.nodes(data=True))
    lines += (
        f'<edge id="{place}" source={ids[source]} target={ids[target]}>{data("edge", about)}</edge>'
        for place, (source, target, about) in enumerate(graph.edges(data=True))
    )
    declared = [
        f'<key id="d{key}" for="{scope}" attr.name={quoteattr(name)} attr.type="{_type(kind)}"/>'
        for (scope, name, kind), key in keys.items()
    ]
    text = "\n".join([_OPENING, *declared, *lines, "</graph></graphml>"])
    with replacing(Path(file)) as draft:
        draft.write_text(_NOT_XML.sub("\ufffd", text), encoding="utf-8")


def _type(kind: type) -> str:
    return {"b": "boolean", "i": "long", "u": "long", "f": "double"}.get(np.dtype(kind).kind, "string")
