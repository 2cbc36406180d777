"""Training steps and memory versions, as rows of the run folder's tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...agents.memory import AgentKind, Memory
from ...agents.minds import EmbeddingMind, Mind
from ..folder.tables import id_column
from ..planting import Taste
from ..recorder import Recorder
from .training import Done, Population, Training, Version

USER, ITEM, NEGATIVE = range(3)


def worded(mind: Mind, kind: AgentKind, memories: Sequence[Memory]) -> list[str]:
    """A memory's own text, or else its vector's landmarks."""
    if not (isinstance(mind, EmbeddingMind) and memories):
        return [memory.text for memory in memories]
    described = mind.landmarks.describe(kind, np.array([memory.vector for memory in memories])).to_pylist()
    return [memory.text or text for memory, text in zip(memories, described, strict=True)]


class Rows:
    def __init__(self, recorder: Recorder, training: Training, taste: Taste | None) -> None:
        self._recorder, self._training, self._taste, self._mind = recorder, training, taste, training.mind

    def versions(self, kind: AgentKind, agents: Any, versions: Sequence[Version], steps: Any = 0) -> None:
        agents = np.asarray(agents, np.int64)
        if not (kept := np.flatnonzero(self._recorder.detailed(kind, agents))).size:
            return
        versions = [versions[row] for row in kept.tolist()]
        memories, numbers = [version.memory for version in versions], np.array([version.number for version in versions])
        texts: Any = worded(self._mind, kind, memories)
        if self._taste:
            vectors = np.array([m.vector for m in memories]) if isinstance(self._mind, EmbeddingMind) else None
            texts = texts if vectors is None else pa.array(texts).dictionary_encode()
            texts = self._taste.test((kind, agents, numbers), texts, vectors, steps)
        self._recorder.memories((kind, agents[kept], numbers), texts)

    def sweep(self, steps: Sequence[Done]) -> None:
        pairs = np.array([step.pair for step in steps], np.int64).reshape(-1, 5)
        self._recorder.add(
            "training",
            user=pairs[:, 1],
            item=pairs[:, 2],
            negative=id_column(pairs[:, 3], self._recorder.ids["item"]),
            slot=2 - pairs[:, 4],
            attempts=np.array([len(step.right) for step in steps], np.int32),
            right_first=pa.array([step.right[0] if step.right else None for step in steps], pa.bool_()),
            right_last=pa.array([step.right[-1] if step.right else None for step in steps], pa.bool_()),
        )
        for target in (USER, ITEM):
            changed = [step for step in steps if step.written[target] is not step.read[target]]
            if changed:
                written = kind, agents, _ = _ends(changed, target, written=True)
                self.versions(kind, agents, [step.written[target] for step in changed], [s.pair.user for s in changed])
                self._influences(changed, target, written)

    def _influences(self, steps: Sequence[Done], target: int, written: Any) -> None:
        """In the paper's variant, the item hears the user's new memory."""
        config = self._training.config
        for source in () if config.ablation == "no_item" else sorted({USER, ITEM, NEGATIVE} - {target}):
            read = _ends(steps, source, written=source == USER and config.variant == "paper")
            self._recorder.influences(read, written, "item_memory")

    def trained(self, population: Population) -> None:
        """The table `agents`, from which a platform can start."""
        for kind, versions in population.items():
            memories = [version.memory for version in versions]
            vectors = [memory.vector if isinstance(self._mind, EmbeddingMind) else None for memory in memories]
            self._recorder.add(
                "agents",
                kind=kind,
                agent=self._recorder.ids[kind],
                version=np.array([version.number for version in versions], np.int32),
                text=worded(self._mind, kind, memories),
                vector=pa.array(vectors, pa.list_(pa.float32())),
            )


def _ends(steps: Sequence[Done], role: int, written: bool) -> tuple[AgentKind, Any, Any]:
    agents = np.array([step.pair.reads[role][1] for step in steps])
    numbers = np.array([(step.written if written else step.read)[role].number for step in steps])
    return "user" if role == USER else "item", agents, numbers
