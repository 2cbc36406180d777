"""A run's own copy of each data set, so that analysis and replay need nothing else."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...environments.dataset import Dataset
from .atomic import replacing
from .tables import arrow_table, frame, own_ids, read_table, write_table

CATALOGUES = ("users", "items")


def write_dataset(dataset: Dataset, folder: Path) -> None:
    ids = own_ids(dataset)
    with replacing(folder) as draft:
        draft.mkdir()
        for name, table in dataset.tables.items():
            if name in CATALOGUES:
                table = pa.Table.from_pandas(table, preserve_index=False)
            else:
                table = arrow_table({column: table[column].to_numpy() for column in table}, ids)
            write_table(table, draft / f"{name}.parquet")
        np.save(draft / "vectors.npy", dataset.item_vectors)
        if dataset.tastes is not None:
            np.save(draft / "tastes.npy", dataset.tastes)
        about = {"noun": dataset.noun, "timed": dataset.timed, "notes": dataset.notes, "extras": list(dataset.extras)}
        about["liking_from_counts"] = dataset.liking_from_counts
        (draft / "about.json").write_text(json.dumps(about))


def read_dataset(folder: Path) -> Dataset:
    about = json.loads((folder / "about.json").read_text())
    users, items = (read_table(folder / f"{name}.parquet").to_pandas() for name in CATALOGUES)
    ids = own_ids(Dataset(users, items, pd.DataFrame()))

    def linked(name: str) -> pd.DataFrame:
        return frame(read_table(folder / f"{name}.parquet"), ids)

    return Dataset(
        users,
        items,
        linked("history"),
        linked("friendships"),
        {name: linked(name) for name in about["extras"]},
        about["noun"],
        about["timed"],
        tuple(about["notes"]),
        np.load(folder / "vectors.npy"),
        np.load(folder / "tastes.npy", mmap_mode="r") if (folder / "tastes.npy").exists() else None,
        about["liking_from_counts"],
    )
