"""What agents remember, and the record of who changed whom."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ..environments.arrays import Floats, Ints
from ..environments.config import Config

AgentKind = Literal["user", "item", "recommender"]
Channel = Literal["item_memory", "friend", "recommender", "agent"]


class MemoryConfig(Config):
    user_notes: int = Field(10, ge=1, le=100, description="Notes after which a user rewrites their memory.")
    item_notes: int = Field(15, ge=1, le=100, description="Notes after which an item rewrites its memory.")


@dataclass(frozen=True, eq=False)
class Memory:
    """One version of what an agent knows: words for a language model, a vector for the embedding mind."""

    text: str = ""
    vector: Floats | None = None


def clipped(text: str, words: int) -> str:
    """At most so many words, on one line; text without spaces is cut by length."""
    return " ".join(text.split()[:words])[: 9 * words]


class Ledger:
    """The memory versions of one kind of agent. All of a round's changes to an agent make one version."""

    def __init__(self, agents: int, notes_per_rewrite: int) -> None:
        self.versions = np.zeros(agents, np.int32)
        self._notes = np.zeros(agents, np.int32)
        self._changed = np.zeros(agents, bool)
        self._notes_per_rewrite = notes_per_rewrite

    def noted(self, agents: Ints) -> None:
        self._notes += np.bincount(agents, minlength=len(self._notes))
        self._changed[agents] = True

    def due(self) -> Ints:
        return np.flatnonzero(self._notes >= self._notes_per_rewrite)

    def rewritten(self, agents: Ints) -> None:
        self._notes[agents] = 0
        self._changed[agents] = True

    def publish(self) -> Ints:
        """End the round: the agents that have a new version."""
        changed = np.flatnonzero(self._changed)
        self.versions[changed] += 1
        self._changed[:] = False
        return changed

    def state(self) -> dict[str, Any]:
        return {"versions": self.versions, "notes": self._notes}

    def restore(self, state: dict[str, Any]) -> None:
        self.versions, self._notes = state["versions"], state["notes"]
