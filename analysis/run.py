"""An opened run folder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..environments.config import nearest
from ..environments.dataset import USER_GROUPS, Dataset
from ..environments.errors import InputError
from ..environments.plugins import resolve
from ..simulation.folder import RunFolder, WorldFolder
from ..simulation.folder.datasets import read_dataset
from ..simulation.folder.tables import ID_KINDS, Ids, concatenated, frame, own_ids

if TYPE_CHECKING:
    from .base import Analysis

ANALYSES = {
    "platform": "analysis.platform:PlatformAnalysis",
    "agentcf": "analysis.agentcf:AgentCFAnalysis",
    "afl": "analysis.afl:FeedbackLoopAnalysis",
    "interecagent": "analysis.interecagent:InteRecAgentAnalysis",
    "agentverse": "analysis.agentverse:AgentverseAnalysis",
    "audit": "analysis.audit:AuditAnalysis",
}
DATA_TABLES = ("users", "items", "history")
RESULT_TABLES = ("metrics", "summary", "effects", "verdicts")


class WorldTables:
    """One arm under one seed. In these tables `user`, `friend` and `item` are rows of `dataset`."""

    def __init__(self, run: "Run", folder: WorldFolder) -> None:
        self.run, self.folder, self.arm, self.seed = run, folder, folder.arm, folder.seed
        self.settings: dict[str, Any] = run.manifest.arms[folder.arm].settings
        self.rounds = folder.committed

    @property
    def dataset(self) -> Dataset:
        return self.run.dataset(self.folder.data)[0]

    @property
    def ids(self) -> Ids:
        return self.run.dataset(self.folder.data)[1]

    @cached_property
    def health(self) -> Any:
        """By round, how many decisions were `decided`, and how many `failed`."""
        return self.table("health", ["round", "decided", "failed"]).groupby("round").sum()

    def arrow(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        pieces = list(self.folder.pieces(name, columns))
        return concatenated(pieces) if pieces else pa.table({column: pa.nulls(0) for column in columns or ()})

    def table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Empty if the world wrote no such rows."""
        return frame(self.arrow(name, columns), self.ids)


class Run:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.folder = RunFolder(self.path)
        self.manifest = self.folder.read_manifest()
        self.arms = list(self.manifest.arms)
        self.control = self.arms[0]
        self._datasets: dict[Path, tuple[Dataset, Ids]] = {}

    def __repr__(self) -> str:
        return f"open_run({str(self.path)!r})"

    @cached_property
    def worlds(self) -> list[WorldTables]:
        """Those with a committed round, by arm and then by seed."""
        worlds = (WorldTables(self, folder) for folder in self.folder.worlds(self.manifest))
        return [world for world in worlds if world.rounds]

    @cached_property
    def analysis(self) -> "Analysis":
        return resolve(self.manifest.arms[self.control].settings["protocol"]["kind"], ANALYSES)(self)

    @property
    def table_names(self) -> list[str]:
        written = {name for world in self.worlds for name in world.folder.table_names}
        return sorted({*written, *DATA_TABLES, *RESULT_TABLES})

    def table(self, name: str) -> pd.DataFrame:
        """A table over all arms and seeds, with users and items under their own ids."""
        if name in RESULT_TABLES:
            return getattr(self, name).copy()
        if name not in self.table_names:
            raise InputError(f"The run has no table '{name}'; {nearest(name, self.table_names)}")
        if name in DATA_TABLES:
            return pd.concat([self._data_table(world, name) for world in self.worlds], ignore_index=True)
        return frame(concatenated([piece for world in self.worlds for piece in world.folder.pieces(name)]))

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """`arm, seed, round, metric, group, value`."""
        return pd.read_parquet(self.folder.metrics) if self.folder.metrics.exists() else self.analysis.metrics()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`arm, round, metric, group, mean, low, high`, across seeds."""
        return self.analysis.summary()

    @cached_property
    def effects(self) -> pd.DataFrame:
        """As `summary`, for each arm's difference from the control, paired by seed."""
        return self.analysis.effects()

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The headline effects, each with its Holm-adjusted `p` and whether it is `clear`."""
        return self.analysis.verdicts()

    @cached_property
    def findings(self) -> list[str]:
        """The answer in a few plain lines."""
        return self.analysis.findings() + self.analysis.inert_arms()

    def dataset(self, folder: Path) -> tuple[Dataset, Ids]:
        if folder not in self._datasets:
            if sum(len(known.history) for known, _ in self._datasets.values()) > 5_000_000:
                self._datasets.clear()
            dataset = read_dataset(folder)
            self._datasets[folder] = dataset, own_ids(dataset)
        return self._datasets[folder]

    def _data_table(self, world: WorldTables, name: str) -> pd.DataFrame:
        dataset = world.dataset
        table = dataset.tables[name].copy()
        if name == "users":
            table["group"] = np.array(USER_GROUPS)[dataset.user_groups]
        elif name == "items":
            table["popularity"], table["in_tail"] = dataset.popularity, dataset.in_tail
        else:
            for column in set(table) & set(ID_KINDS):
                table[column] = world.ids[ID_KINDS[column]].take(table[column].to_numpy()).to_pandas()
        table.insert(0, "seed", world.seed)
        table.insert(0, "arm", world.arm)
        return table


def open_run(path: str | Path) -> Run:
    return Run(path)
