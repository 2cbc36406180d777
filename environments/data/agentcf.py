"""AgentCF's own split: RecBole's sequence files, with each user's test negatives in a `.random` file."""

import html
from pathlib import Path

import pandas as pd

from ..dataset import Dataset
from ..errors import InputError
from .assembly import assemble
from .columns import ITEMS, Kind
from .files import File
from .layouts import Layout, file_at
from .reading import Reader, Reading

_CASES = Kind({"user": ("userid",), "before": ("itemidlist",), "last": ("itemid",)}, ("user", "before", "last"))
_NEGATIVES = Kind({"user": ("user",), "negatives": ("negatives",)}, ("user", "negatives"))


def is_agentcf(folder: Path) -> bool:
    return any(file.with_suffix(".test.inter").exists() for file in folder.glob("*.random"))


def read_agentcf(folder: Path, reading: Reading) -> Dataset:
    """A test case lists a user's whole history, so the training and validation files add nothing."""
    listed, catalogues = sorted(folder.glob("*.random")), sorted(folder.glob("*.item"))
    if len(listed) != 1 or len(catalogues) != 1:
        raise InputError(f"{folder} should hold one of AgentCF's samples: one .random file and one .item file.")
    reader = Reader(reading, Layout({}))
    cases = reader.read(File(listed[0].with_suffix(".test.inter")), _CASES)
    log = _one_item_a_row(cases["user"], cases["before"].fillna("") + " " + cases["last"])
    negatives = reader.read(File(listed[0], _NEGATIVES.needed), _NEGATIVES)
    items = reader.read(file_at(catalogues[0]), ITEMS)
    titles = {"title": items["title"].map(html.unescape, na_action="ignore")} if "title" in items else {}
    return assemble(
        log.assign(time=log.index),
        items.assign(**titles),
        extras={"negatives": _one_item_a_row(negatives["user"], negatives["negatives"])},
        noun="CD" if catalogues[0].stem.startswith("CD") else "product",
        notes=reader.tally.notes,
    )


def _one_item_a_row(users: pd.Series, items: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"user": users, "item": items.str.split()}).explode("item", ignore_index=True)
