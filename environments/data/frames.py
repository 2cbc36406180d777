"""pandas DataFrames as a data source."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..config import nearest
from ..errors import InputError
from .downloads import cache_folder
from .layouts import STEMS

Source = str | os.PathLike[str] | pd.DataFrame | Mapping[str, pd.DataFrame]


def as_source(data: Source) -> str:
    """What `data.source` takes. Frames are saved in the cache under a hash of their content, so a run can resume.

    A single frame holds the interactions; a dict may have `interactions`, `items`, `users` and `friendships`.
    """
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    frames = {"interactions": data} if isinstance(data, pd.DataFrame) else data
    if not isinstance(frames, Mapping):
        raise InputError(f"data takes a name, a path, a DataFrame or a dict of them, not {type(data).__name__}.")
    for name, frame in frames.items():
        if name not in STEMS:
            raise InputError(f"data has the unknown key '{name}'; {nearest(str(name), list(STEMS))}")
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"data['{name}'] should be a pandas DataFrame, not {type(frame).__name__}.")
    if not {"interactions", "items"} & set(frames):
        raise InputError("data needs the key 'interactions', or 'items' for a catalogue with no log.")
    home = cache_folder() / "frames"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=home) as draft:
            digest = hashlib.sha256()
            for name in sorted(frames):
                file = Path(draft, f"{name}.parquet")
                parquet.write_table(_arrow(frames[name]), file)
                digest.update(name.encode() + file.read_bytes())
            folder = home / f"dataframe-{digest.hexdigest()[:16]}"
            if not folder.exists():
                Path(draft).rename(folder)
    except OSError as error:
        raise InputError(f"Cannot save the data in {home}: {error}. Set RECDRIFT_CACHE to another folder.") from None
    return str(folder)


def _arrow(frame: pd.DataFrame) -> pa.Table:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return pa.table([_array(column) for _, column in frame.items()], [str(name) for name in frame.columns])


def _array(column: pd.Series) -> pa.Array:
    with suppress(pa.ArrowException, OverflowError):
        return pa.array(column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column)
    return pa.array(column.astype("str"))  # mixed values, such as the ids 7 and "a7"
