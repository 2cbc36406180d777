"""The layout in which AFL (Cai et al., 2024) published its splits: sliding windows with no user ids."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..dataset import Dataset
from ..errors import InputError

CASES = "afl_cases"
"""The table in `Dataset.extras`: `user`, `split` (`valid` or `test`), and the `item` that came after their history."""

SPLITS = ("train", "valid", "test")


def is_afl(folder: Path) -> bool:
    return all((folder / f"{name}.csv").is_file() for name in ("items", *SPLITS)) and "len_seq" in (
        _read(folder / "test.csv", {}, rows=0).columns
    )


def read_afl(folder: Path) -> Dataset:
    """A training user for each chain of windows, and a user for each case. No history holds its case's answer."""
    items = _read(folder / "items.csv", {"item_id": "int64", "name": "str"}).sort_values("item_id")
    if items["item_id"].tolist() != list(range(len(items))):
        raise InputError(f"{folder / 'items.csv'} must number its items 0, 1, 2... in the column item_id.")
    histories = _chains(_windows(folder / "train.csv", len(items)))
    ids, cases = [f"train-{place}" for place in range(len(histories))], []
    for split in SPLITS[1:]:
        for place, (window, following) in enumerate(_windows(folder / f"{split}.csv", len(items))):
            cases.append((len(ids), following, split))
            ids.append(f"{split}-{place}")
            histories.append([item for item in window if item != following])
    pairs = [(user, item) for user, history in enumerate(histories) for item in dict.fromkeys(history)]
    catalogue = {"item": items["item_id"].astype(str), "title": items["name"], "categories": "", "description": ""}
    return Dataset(
        users=pd.DataFrame({"user": ids, "profile": ""}),
        items=pd.DataFrame(catalogue).reset_index(drop=True),
        history=pd.DataFrame(pairs, columns=["user", "item"], dtype=np.int32).assign(liking=np.float32("nan")),
        extras={CASES: pd.DataFrame(cases, columns=["user", "item", "split"]).astype({"user": "i4", "item": "i4"})},
        notes=(f"The next items of AFL's {len(cases):,} validation and test cases are in no history.",),
    )


def _read(file: Path, types: dict[str, str], rows: int | None = None) -> pd.DataFrame:
    try:
        return pd.read_csv(file, usecols=list(types) or None, dtype=types, keep_default_na=False, nrows=rows)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {file}: {error}") from None


def _windows(file: Path, size: int) -> list[tuple[list[int], int]]:
    """Each row's items, less the padding, which is the number after the last item's; and the item that follows."""
    table = _read(file, {"seq": "str", "next": "int64"})
    known = {str(item): item for item in range(size)}
    try:
        return [
            ([known[item] for item in window.split() if item != str(size)], known[str(following)])
            for window, following in zip(table["seq"].tolist(), table["next"].tolist(), strict=True)
        ]
    except KeyError as error:
        raise InputError(f"{file} names the item {error}, which items.csv does not have.") from None


def _chains(windows: list[tuple[list[int], int]]) -> list[list[int]]:
    """A row that does not carry on from the one before it starts another user."""
    chains: list[list[int]] = []
    for window, following in windows:
        if not (window and chains and chains[-1][-len(window) :] == window):
            chains.append(list(window))
        chains[-1].append(following)
    return chains
