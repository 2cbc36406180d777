"""Memories as vectors in taste space, and how they read as text."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...environments.arrays import Floats, Ints, blocks, unit
from ...environments.dataset import Dataset
from ..memory import AgentKind

MAX_LANDMARKS = 32


class VectorMemories:
    """Notes add up in short-term memory, which counts at once; folding makes the result the long-term one."""

    def __init__(self, start: Floats) -> None:
        self.current, self._total = start.copy(), start.copy()

    def note(self, agents: Ints, notes: Floats) -> None:
        noted, place = np.unique(agents, return_inverse=True)
        if len(noted):
            summing = sparse.csc_array((np.ones(len(agents), np.float32), place, np.arange(len(agents) + 1)))
            self._total[noted] = total = self._total[noted] + summing @ notes
            self.current[noted] = unit(total)

    def fold(self, agents: Ints) -> None:
        self._total[agents] = self.current[agents]

    def replace(self, agent: int, vector: Floats) -> None:
        self._total[agent] = self.current[agent] = unit(vector)

    def state(self) -> dict[str, Any]:
        return {"current": self.current, "total": self._total}

    def restore(self, state: dict[str, Any]) -> None:
        self.current, self._total = state["current"], state["total"]


class Landmarks:
    """Named points in taste space: the commonest categories or, without any, the most popular items."""

    def __init__(self, dataset: Dataset) -> None:
        names, members = dataset.category_matrix
        if len(names) >= 2:
            chosen = np.argsort(-members.sum(axis=0), kind="stable")[:MAX_LANDMARKS]
            points = unit(members.T @ dataset.item_vectors)
        else:
            chosen = np.argsort(-dataset.popularity, kind="stable")[:MAX_LANDMARKS]
            names, points = dataset.titles, dataset.item_vectors
        self.names, self.points = [names[place] for place in chosen], points[chosen].astype(np.float32)
        pairs = [one if one == other else f"{one}, then {other}" for one in self.names for other in self.names]
        self._texts = {
            "user": pa.array([f"Drawn to {pair}." for pair in pairs]),
            "item": pa.array([f"For people drawn to {pair}." for pair in pairs]),
        }

    def describe(self, kind: AgentKind, vectors: Floats) -> pa.DictionaryArray:
        """Each vector by its two nearest landmarks."""
        codes = np.empty(len(vectors), np.int32)
        for block in blocks(len(vectors), 1 << 14):
            nearness = vectors[block] @ self.points.T
            first = nearness.argmax(axis=1)
            nearness[np.arange(len(first)), first] = -np.inf
            codes[block] = first * len(self.names) + nearness.argmax(axis=1)
        return pa.DictionaryArray.from_arrays(codes, self._texts[kind])
