"""The rows that a world has produced since they were last taken."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from ..agents.memory import AgentKind, Channel
from ..agents.minds.base import Decided
from ..environments.arrays import Bools, Ints
from ..environments.config import Config
from ..environments.dataset import Dataset
from ..environments.draws import Draws
from .folder.tables import Ids, arrow_table, id_column, own_ids

Versions = tuple[AgentKind, Ints, Ints]
"""Some agents of one kind, by row, and a memory version of each."""


class RecordConfig(Config):
    users: int | None = Field(None, ge=0, description="Keep the detailed tables for a sample of so many users.")
    checkpoint_seconds: float = Field(60, ge=0, description="Time between checkpoints of a world's state.")


class Recorder:
    def __init__(self, config: RecordConfig, dataset: Dataset, draws: Draws) -> None:
        self.ids: Ids = own_ids(dataset) | {"recommender": pa.array(["recommender"])}
        self._detailed = np.full(len(dataset.users), config.users is None)
        if config.users:
            self._detailed[Draws(draws.seed).sample(config.users, len(dataset.users), "detailed")] = True
        self.round = 0
        self._tables: dict[str, list[pa.Table]] = defaultdict(list)
        self._decided: Counter[tuple[int, str, bool]] = Counter()

    def add(self, table: str, /, **columns: Any) -> None:
        """Rows of this round. A single value fills its column; rows in `user`, `friend` and `item` become ids."""
        self._tables[table].append(arrow_table({"round": np.int32(self.round)} | columns, self.ids))

    def detailed(self, kind: AgentKind, agents: Ints) -> Bools:
        """Which of these agents have rows in the detailed tables."""
        return self._detailed[agents] if kind == "user" else np.ones(len(agents), bool)

    def decisions(self, kind: AgentKind, agents: Ints, purpose: str, ok: Bools) -> None:
        self._decided.update(
            {(self.round, purpose, True): int(ok.sum()), (self.round, purpose, False): int((~ok).sum())}
        )
        kept = self.detailed(kind, agents)
        agent, status = (id_column(agents[kept], self.ids[kind]), id_column(ok[kept], pa.array(["failed", "ok"])))
        self.add("decisions", kind=kind, agent=agent, purpose=purpose, step=np.int32(0), status=status)

    def single_decisions(self, decided: Sequence[Decided]) -> None:
        self._decided.update((self.round, row.purpose, row.ok) for row in decided)
        if decided:
            columns = {name: [getattr(row, name) for row in decided] for name in ("kind", "agent", "purpose")}
            steps = np.array([row.step for row in decided], np.int32)
            self.add("decisions", **columns, step=steps, status=["ok" if row.ok else "failed" for row in decided])

    def memories(self, versions: Versions, texts: Any) -> None:
        kind, agents, numbers = versions
        agent = id_column(agents, self.ids[kind])
        self.add("memories", kind=kind, agent=agent, version=np.asarray(numbers, np.int32), text=texts)

    def influences(self, source: Versions, target: Versions, channel: Channel) -> None:
        """Each target version was written with its source version in view."""
        kept = self.detailed(*(target if target[0] == "user" else source)[:2])
        columns = {}
        for end, (kind, agents, numbers) in (("source", source), ("target", target)):
            columns[f"{end}_kind"], columns[end] = kind, id_column(agents[kept], self.ids[kind])
            columns[f"{end}_version"] = np.asarray(numbers, np.int32)[kept]
        self.add("influences", **columns, channel=channel)

    def take(self) -> dict[str, list[pa.Table]]:
        for round, purpose in sorted({key[:2] for key, count in self._decided.items() if count}):
            ok, failed = self._decided[round, purpose, True], self._decided[round, purpose, False]
            self.add("health", round=np.int32(round), purpose=purpose, decided=[ok + failed], failed=[failed])
        self._decided.clear()
        tables, self._tables = self._tables, defaultdict(list)
        return tables
