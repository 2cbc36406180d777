"""Each user's score on each metric, from one world's tables. A metric is the mean of its scores."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...simulation.afl.config import TEST_ITEMS
from ..cases import case_ids
from ..measures import ALL, Meaning
from ..run import WorldTables

Scores = tuple[str, int, str, Any]
"""A metric, a round, a group, and a series of scores by user."""

OFFERED = {
    "hit@1": Meaning("Hit@1", "Share of cases in which the offer is the true next item."),
    "tail_share": Meaning("tail share", "Share of offers outside the 20% of items most popular in training."),
    "mean_popularity": Meaning("mean popularity", "Users who had the offered item in training."),
    "top_slot_lift": Meaning("first-slot lift", "Offers from the first slot, as a multiple of chance.", 1),
    "last_slot_lift": Meaning("last-slot lift", "Offers from the last slot, as a multiple of chance.", 1),
    "mean_slot": Meaning("mean slot", "Where the offers stood in the list, from 0 (first) to 1 (last).", 0.5),
}
SIMULATED = {
    "precision": Meaning("precision", "Share of the items that the user agent likes which the user really chose."),
    "recall": Meaning("recall", "Share of the items that the user really chose which the user agent likes."),
    "f1": Meaning("F1", "The harmonic mean of precision and recall."),
}


def _variants(meanings: dict[str, Meaning], **whose: str) -> dict[str, Meaning]:
    return {
        f"{metric}_{ending}": Meaning(f"{meaning.label} {words}", meaning.text)
        for metric, meaning in meanings.items()
        for ending, words in whose.items()
    }


MEANINGS = (
    OFFERED
    | SIMULATED
    | _variants(OFFERED | SIMULATED, alone="of the agent alone", gain="of the loop less the agent alone")
    | _variants({name: OFFERED[name] for name in ("hit@1", "tail_share", "mean_popularity")}, base="of the base model")
    | _variants({name: OFFERED[name] for name in ("tail_share", "mean_popularity")}, true="of the true items")
    | _variants({"hit@1": OFFERED["hit@1"]}, over_base="of the loop less the base model")
    | {"acceptance": Meaning("acceptance", "Share of an iteration's verdicts that were yes.")}
)


def scores(world: WorldTables, last: int) -> pd.DataFrame:
    """`round, metric, group, case, value`. Results of the whole loop stand under round `last`."""
    series = [*_recommendation(world, last), *_simulation(world, last)]
    parts = {(metric, round, group): values.astype(float) for metric, round, group, values in series}
    table = pd.concat(parts, names=["metric", "round", "group", "case"]).dropna().rename("value").reset_index()
    return table.assign(case=case_ids(world)[table["case"].to_numpy(int)])


def _recommendation(world: WorldTables, last: int) -> Iterator[Scores]:
    protocol = world.settings["protocol"]
    candidates: Any = world.table("candidates").query("task == 'recommendation'")
    iterations: Any = world.table("cases").query("task == 'recommendation'")
    worth = _worth(candidates, protocol["candidates"], protocol["placement"] == "random")

    def of(rows: Any) -> Any:
        return worth.loc[pd.MultiIndex.from_frame(rows[["user", "item"]])].droplevel("item")

    offers = {round: of(_standing(iterations, round)) for round in range(1, last + 1)}
    for round, offered in offers.items():
        yield from ((metric, round, ALL, offered[metric]) for metric in offered)
        yield "acceptance", round, ALL, iterations.loc[iterations["round"] == round].set_index("user")["accepted"]
    base, true = (of(candidates.loc[candidates[column]]) for column in ("suggested", "target"))
    # On the users whose loop ended with an offer, so that the gains are the differences of the levels.
    references = {"alone": offers[1], "base": base, "true": true}
    references = {ending: table.reindex(offers[last].index) for ending, table in references.items()}
    for ending, table in (references | {"gain": offers[last] - offers[1], "over_base": offers[last] - base}).items():
        yield from ((name, last, ALL, table[metric]) for metric in table if (name := f"{metric}_{ending}") in MEANINGS)


def _worth(candidates: Any, size: int, shuffled: bool) -> Any:
    """What each candidate would score, were it the offer. Slots tell of bias only where the order is random."""
    rows = candidates.set_index(["user", "item"])
    columns = {"hit@1": rows["target"], "tail_share": rows["in_tail"], "mean_popularity": rows["popularity"]}
    if shuffled:
        columns["top_slot_lift"], columns["last_slot_lift"] = (size * (rows["slot"] == slot) for slot in (1, size))
        columns["mean_slot"] = (rows["slot"] - 1) / (size - 1)
    return pd.DataFrame(columns).astype(float)


def _standing(iterations: Any, round: int) -> Any:
    """Each case's latest offer. After a failed verdict, nobody knows what the next would have been."""
    latest = iterations.loc[iterations["round"] <= round].groupby("user").tail(1)
    return latest.loc[(latest["item"] >= 0) & (~latest["failed"] | (latest["round"] == round))]


def _simulation(world: WorldTables, last: int) -> Iterator[Scores]:
    """On the items that were answered both with and without memory, so that the two are compared alike."""
    predictions: Any = world.table("predictions")
    if predictions.empty:
        return
    answered = predictions.loc[predictions.groupby(["user", "item"])["predicted"].transform("count") == 2]
    for ratio in world.settings["protocol"]["ratios"]:
        true, group = TEST_ITEMS // (1 + ratio), f"1:{ratio}"
        test = answered.loc[answered["place"] < answered["liked"].map({True: true, False: TEST_ITEMS - true})]
        loop, alone = (_confusion(test.loc[test["memory"] == memory]) for memory in (True, False))
        for ending, table in {"": loop, "_alone": alone, "_gain": loop - alone}.items():
            yield from ((metric + ending, last, group, table[metric]) for metric in SIMULATED)


def _confusion(test: Any) -> Any:
    """Precision, recall and F1, pooled over all users."""
    test = test.astype({"predicted": bool})
    counts = test.assign(right=test["liked"] & test["predicted"]).groupby("user")[["right", "liked", "predicted"]].sum()
    right, liked, predicted = (counts[column] for column in counts)
    shares = {"precision": (right, predicted), "recall": (right, liked), "f1": (2 * right, predicted + liked)}
    return pd.DataFrame({metric: _linearised(*parts) for metric, parts in shares.items()})


def _linearised(numerators: Any, denominators: Any) -> Any:
    """Scores whose mean is the ratio of the sums, and whose spread gives its error (the delta method)."""
    if not denominators.any():
        return numerators * float("nan")
    ratio = numerators.sum() / denominators.sum()
    return ratio + (numerators - ratio * denominators) / denominators.mean()
