"""One world's committed rounds: `rounds-FIRST-LAST/TABLE.parquet`, and its latest checkpoint."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...environments.machine import side_by_side
from .atomic import replacing
from .tables import arrow_table, concatenated, read_table, write_table

LOCK = ".lock"


@dataclass(frozen=True)
class WorldFolder:
    path: Path
    arm: str
    seed: int
    data: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.npz"

    @property
    def parts(self) -> list[Path]:
        return sorted(self.path.glob("rounds-*"))

    @property
    def committed(self) -> int:
        """The last round whose rows are on disk."""
        return max((int(part.name.rpartition("-")[2]) for part in self.parts), default=0)

    @property
    def table_names(self) -> set[str]:
        return {file.stem for file in self.path.glob("rounds-*/*.parquet")}

    def commit(self, tables: Mapping[str, Sequence[pa.Table]], last: int) -> None:
        """Add the rows of the rounds after `committed`, up to `last`: all tables or none."""
        with replacing(self.path / f"rounds-{self.committed + 1:06}-{last:06}") as draft:
            draft.mkdir()
            side_by_side(
                lambda name: write_table(self.labelled(concatenated(tables[name])), draft / f"{name}.parquet"),
                list(tables),
            )

    def labelled(self, table: pa.Table) -> pa.Table:
        labels = arrow_table({"arm": self.arm, "seed": np.full(len(table), self.seed)}, {})
        return table.add_column(0, "seed", labels["seed"]).add_column(0, "arm", labels["arm"])

    def pieces(self, name: str, columns: Sequence[str] | None = None, last: float = math.inf) -> Iterator[pa.Table]:
        """A table part by part, each with whole rounds, as far as the part that holds round `last`."""
        files = (part / f"{name}.parquet" for part in self.parts if int(part.name.split("-")[1]) <= max(last, 1))
        return (read_table(file, columns) for file in files if file.exists())
