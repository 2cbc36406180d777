"""The layouts of public data sets."""

import html
from pathlib import Path

import pandas as pd

from ..dataset import Dataset
from .assembly import assemble


def _read(path: Path, names: list[str], sep: str = "\t", skip: int = 1, encoding: str = "utf-8") -> pd.DataFrame:
    return pd.read_csv(
        path,
        sep=sep,
        names=names,
        usecols=range(len(names)),
        skiprows=skip,
        dtype=str,
        quoting=3,
        encoding=encoding,
        keep_default_na=False,
    )


def read_folder(folder: Path, users: int | None) -> Dataset:
    if folder.suffix == ".jsonl" or (folder / "agents.jsonl").exists():
        agents = pd.read_json(folder if folder.is_file() else folder / "agents.jsonl", lines=True, dtype=False)
        items = agents.rename(columns={"identifier": "item", "category": "categories"})
        people = pd.DataFrame({"user": [f"u{n + 1}" for n in range(users or 20)]})
        items = items[["item", "title", "categories", "description"]]
        return assemble(pd.DataFrame(columns=["user", "item"]), items, people, noun="assistant")
    if (folder / "user_artists.dat").exists():
        log = _read(folder / "user_artists.dat", ["user", "item", "count"]).astype({"count": float})
        friends = _read(folder / "user_friends.dat", ["user", "friend"])
        return assemble(log, _read(folder / "artists.dat", ["item", "title"]), None, friends, noun="artist")
    if listed := next(folder.glob("*.random"), None):
        cases = _read(listed.with_suffix(".test.inter"), ["user", "before", "item"])
        log = cases.assign(item=(cases["before"] + " " + cases["item"]).str.split()).explode("item")
        items = _read(next(folder.glob("*.item")), ["item", "title", "categories"])
        items = items.assign(
            title=items["title"].map(html.unescape), categories=items["categories"].str.replace("; ", "|")
        )
        negatives = _read(listed, ["user", "item"], skip=0)
        negatives = negatives.assign(item=negatives["item"].str.split()).explode("item")
        log = log[["user", "item"]].reset_index(drop=True).assign(time=range(len(log)))
        return assemble(log, items, extras={"negatives": negatives}, noun="CD")
    if (folder / "train.csv").exists():
        from .afl import read_afl

        return read_afl(folder)
    log = _read(folder / "u.data", ["user", "item", "rating", "time"], skip=0).astype({"rating": float, "time": float})
    films = pd.read_csv(folder / "u.item", sep="|", header=None, encoding="latin-1")
    genres = pd.read_csv(folder / "u.genre", sep="|", header=None)[0].to_numpy()
    kinds = ["|".join(genres[1:][row[1:] > 0]) for row in films.iloc[:, 5:].to_numpy()]
    items = pd.DataFrame({"item": films[0].astype(str), "title": films[1], "categories": kinds})
    return assemble(log, items, noun="film")
