"""A world's state in one `.npz` file. Nothing is pickled, so a stranger's run folder is safe to open."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .atomic import replacing


def write_state(state: dict[str, Any], file: Path) -> None:
    arrays: dict[str, Any] = {}

    def set_apart(value: Any) -> Any:
        if sparse.issparse(value):
            value = sparse.csr_array(value)
            return {"@sparse": [value.data, value.indices, value.indptr], "shape": value.shape}
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype == object:
            raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")
        arrays[name := str(len(arrays))] = value
        return {"@array": name}

    outline = json.dumps(state, default=set_apart).encode()
    with replacing(file) as draft, draft.open("wb") as stream:
        np.savez(stream, outline=np.frombuffer(outline, np.uint8), **arrays)


def read_state(file: Path) -> dict[str, Any]:
    with np.load(file) as arrays:

        def put_back(value: dict[str, Any]) -> Any:
            if "@sparse" in value:
                return sparse.csr_array(tuple(value["@sparse"]), tuple(value["shape"]))
            return arrays[value["@array"]] if "@array" in value else value

        return json.loads(arrays["outline"].tobytes(), object_hook=put_back)
