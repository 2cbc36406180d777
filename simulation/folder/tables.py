"""Between arrays in memory, where users and items are rows, and Parquet, where they are their own ids."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...environments.dataset import ITEM_COLUMNS, USER_COLUMNS, Dataset

Ids = dict[str, pa.Array]
ID_KINDS = dict.fromkeys(USER_COLUMNS, "user") | dict.fromkeys(ITEM_COLUMNS, "item")


def own_ids(dataset: Dataset) -> Ids:
    columns = {"user": dataset.users["user"], "item": dataset.items["item"]}
    return {kind: pa.array(column.tolist(), pa.string()) for kind, column in columns.items()}


def id_column(rows: Any, ids: pa.Array) -> pa.DictionaryArray:
    """A negative row is null."""
    rows = np.asarray(rows, np.int32)
    missing = rows < 0
    return pa.DictionaryArray.from_arrays(rows, ids, mask=missing if missing.any() else None, safe=False)


def arrow_table(columns: Mapping[str, Any], ids: Ids) -> pa.Table:
    """Text is dictionary-encoded, NaN is null, and a single value fills its column."""
    single = {name for name, value in columns.items() if value is None or np.isscalar(value)}
    length = next((len(value) for name, value in columns.items() if name not in single), 1)
    arrays = {}
    for name, value in columns.items():
        if name in ID_KINDS:
            array = id_column(np.broadcast_to(-1 if value is None else value, length), ids[ID_KINDS[name]])
        elif isinstance(value, str):
            array = id_column(np.zeros(length, np.int32), pa.array([value]))
        elif name in single:
            array = pa.repeat(pa.scalar(value, from_pandas=True), length)
        else:
            array = value if isinstance(value, pa.Array) else pa.array(value, from_pandas=True)
        is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
        arrays[name] = array.cast(pa.string()).dictionary_encode() if is_text else array
    return pa.table(arrays)


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def write_table(table: pa.Table, file: Path) -> None:
    text = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    pq.write_table(
        table.unify_dictionaries(),
        file,
        row_group_size=1 << 24,
        use_dictionary=[*text, "round", "seed", "slot"],
        write_statistics=["round"],
        compression="zstd",
        compression_level=-1,
    )


def read_table(file: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(file) as parquet:
        return parquet.read(columns, use_threads=False)


def rows_of(column: pa.ChunkedArray, ids: pa.Array) -> np.ndarray:
    """The inverse of `id_column`."""
    parts = [
        pc.index_in(chunk.dictionary, ids).take(chunk.indices).fill_null(-1).to_numpy()
        for chunk in column.chunks
        if len(chunk)
    ]
    return np.concatenate([np.zeros(0, np.int32), *parts])


def as_text(table: pa.Table) -> pa.Table:
    """Without dictionaries."""
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            table = table.set_column(place, field.name, table[place].cast(pa.large_string()))
    return table


def frame(table: pa.Table, ids: Ids | None = None) -> pd.DataFrame:
    """With `ids`, users and items are rows again. Booleans may be null."""
    for place, field in enumerate(table.schema):
        if ids and field.name in ID_KINDS:
            table = table.set_column(place, field.name, pa.array(rows_of(table[place], ids[ID_KINDS[field.name]])))
    nullable = any(pa.types.is_boolean(column.type) and column.null_count for column in table.columns)
    return as_text(table).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get if nullable else None)
