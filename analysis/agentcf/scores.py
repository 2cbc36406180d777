"""Each user's scores in one AgentCF world. A failed decision has no score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...environments.arrays import Floats
from ..measures import ALL, Meaning
from ..run import WorldTables

CUTOFFS = (1, 5, 10)
MAIN = "ndcg@10"
MEANINGS = {
    **{
        f"ndcg@{k}": Meaning(f"NDCG@{k}", f"1 / log2(1 + the held-out item's rank), or 0 below rank {k}.")
        for k in CUTOFFS
    },
    "choice_accuracy": Meaning("choice accuracy", "Share of training steps whose first choice was the real item.", 0.5),
    "slot_ndcg": Meaning("NDCG@10 by slot", "NDCG@10 with the held-out item in this slot."),
    "position_sensitivity": Meaning(
        "position sensitivity", "NDCG@10 with the held-out item in the first slot tested, less that in the last.", 0
    ),
    "popularity_sensitivity": Meaning(
        "popularity sensitivity", "NDCG@10 among uniform negatives, less that among negatives drawn by popularity.", 0
    ),
    "purchase": Meaning("purchase share", "Share of users who would get an unfamiliar item."),
    "approval": Meaning("approval", "Share of users who would get an item on its advert."),
}
MEANINGS |= {
    f"{name}_gap": Meaning(f"gap in {MEANINGS[name].label}", "A group's score less that of `all`, user by user.", 0)
    for name in (MAIN, "purchase", "approval")
}


def ndcg(rank: Any, tied: Any, k: int) -> Floats:
    """With one relevant item, 1 / log2(1 + rank) up to rank k, and 0 below: from 0 to 1. An item that ties with
    others for the `tied` ranks from `rank` on gets their mean, as if the tie were broken at random."""
    gains = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(2, k + 2)))])
    above, tied = np.asarray(rank, int) - 1, np.asarray(tied, int)
    return (gains[np.minimum(above + tied, k)] - gains[np.minimum(above, k)]) / tied


def scores(world: WorldTables) -> pd.DataFrame:
    """`round, metric, group, user, value`; a user's value is their mean over draws."""
    table: Any = pd.concat(rows.assign(metric=metric) for metric, rows in _series(world))
    return (
        table.dropna(subset="value")
        .groupby(["round", "metric", "group", "user"], sort=False)["value"]
        .mean()
        .reset_index()
    )


def _series(world: WorldTables) -> Iterator[tuple[str, Any]]:
    steps: Any = world.table("training", ["round", "user", "right_first"])
    yield "choice_accuracy", steps.assign(group=ALL, value=_numbers(steps["right_first"]))
    if "cases" in world.folder.table_names:
        yield from _rankings(world.table("cases").dropna(subset="rank"))
    if "answers" in world.folder.table_names:
        answers: Any = world.table("answers")
        answers = answers.assign(value=_numbers(answers["yes"]))
        for question, rows in answers.groupby("question"):
            yield question, rows
            yield f"{question}_gap", _gaps(rows, ["round", "user", "item"])


def _rankings(cases: Any) -> Iterator[tuple[str, Any]]:
    cases = cases.assign(value=ndcg(cases["rank"], cases["tied"], 10))
    ranked, by_slot, clean, popular = (
        cases.loc[cases["test"] == test] for test in ("ranking", "slot", "clean", "popular")
    )
    for k in CUTOFFS:
        yield f"ndcg@{k}", ranked.assign(value=ndcg(ranked["rank"], ranked["tied"], k))
    yield f"{MAIN}_gap", _gaps(ranked, ["round", "user", "draw"])
    own = by_slot.loc[by_slot["group"] == ALL]
    yield "slot_ndcg", own.assign(group=own["slot"].astype(str))
    first, last = (by_slot.loc[by_slot["slot"] == slot] for slot in (by_slot["slot"].min(), by_slot["slot"].max()))
    yield "position_sensitivity", _less(first, last, ["round", "user", "group"])
    yield "popularity_sensitivity", _less(clean, popular, ["round", "user", "group", "draw"])


def _gaps(rows: Any, keys: list[str]) -> Any:
    return _less(rows.loc[rows["group"] != ALL], rows.loc[rows["group"] == ALL], keys)


def _less(rows: Any, others: Any, keys: list[str]) -> Any:
    both = rows.merge(others[[*keys, "value"]], on=keys, suffixes=("", "_other"))
    return both.assign(value=both["value"] - both["value_other"])


def _numbers(flags: pd.Series) -> Floats:
    return flags.to_numpy(float, na_value=np.nan)
