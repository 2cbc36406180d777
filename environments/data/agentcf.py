"""AgentCF's own split: RecBole's sequence files, with each user's test negatives in a `.random` file."""

import html
from pathlib import Path

import pandas as pd

from ..dataset import Dataset
from ..errors import InputError
from .assembly import assemble
from .cells import Column, Spelling
from .columns import Columns, Kind
from .files import File, read_table

_CASES = Kind({"user": ("userid",), "before": ("itemidlist",), "item": ("itemid",)}, ("user", "before", "item"))
_ITEMS = Kind({"item": ("itemid",), "title": ("title",), "categories": ("category",)}, ("item", "title", "categories"))
_NEGATIVES = Kind({"user": ("user",), "item": ("item",)}, ("user", "item"))


def is_agentcf(folder: Path) -> bool:
    return any(file.with_suffix(".test.inter").exists() for file in folder.glob("*.random"))


def read_agentcf(folder: Path) -> Dataset:
    """A test case lists a user's whole history, so the training and validation files add nothing."""
    listed, catalogues = sorted(folder.glob("*.random")), sorted(folder.glob("*.item"))
    if len(listed) != 1 or len(catalogues) != 1:
        raise InputError(f"{folder} should hold one of AgentCF's samples: one .random file and one .item file.")
    cases = _texts(File(listed[0].with_suffix(".test.inter"), quoted=False), _CASES)
    log = _one_item_a_row(cases["user"], cases["before"] + " " + cases["item"])
    negatives = _texts(File(listed[0], _NEGATIVES.needed, quoted=False), _NEGATIVES)
    items = _texts(File(catalogues[0], quoted=False), _ITEMS).fillna("")
    return assemble(
        log.assign(time=log.index),
        items.assign(title=items["title"].map(html.unescape), categories=items["categories"].str.replace("; ", "|")),
        extras={"negatives": _one_item_a_row(negatives["user"], negatives["item"])},
        noun="CD" if catalogues[0].stem.startswith("CD") else "product",
    )


def _texts(file: File, kind: Kind) -> pd.DataFrame:
    table = read_table(file, kind, Columns())
    return pd.DataFrame({role: Column(table, place, Spelling()).texts() for role, (place,) in table.roles.items()})


def _one_item_a_row(users: pd.Series, items: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"user": users, "item": items.str.split()}).explode("item", ignore_index=True)
