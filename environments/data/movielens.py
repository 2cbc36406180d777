"""MovieLens 100K."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..dataset import Dataset


def read_movielens(folder: Path) -> Dataset:
    log = pd.read_csv(folder / "u.data", sep="\t", names=["user", "item", "rating", "time"])
    films = pd.read_csv(folder / "u.item", sep="|", header=None, encoding="latin-1")
    genres = pd.read_csv(folder / "u.genre", sep="|", header=None)[0].to_numpy()
    log = log.sort_values(["user", "time", "item"]).reset_index(drop=True)
    users, places = np.unique(log["user"], return_inverse=True)
    kinds = ["|".join(genres[1:][row[1:] > 0]) for row in films.iloc[:, 5:].to_numpy()]
    items = pd.DataFrame({"item": films[0].astype(str), "title": films[1], "categories": kinds, "description": ""})
    history = pd.DataFrame({"user": places, "item": log["item"] - 1}, dtype=np.int32)
    history["liking"] = ((log["rating"] - 1) / 4).astype(np.float32)
    return Dataset(pd.DataFrame({"user": users.astype(str), "profile": ""}), items, history, noun="film")
