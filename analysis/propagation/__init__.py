"""How tastes travel: who influenced whom, and what a planted taste did."""

from .graph import influence_graph, write_graphml

__all__ = ["influence_graph", "write_graphml"]
