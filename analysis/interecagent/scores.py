"""Each case's scores. A case that ended in a failed decision or a leaked title has none but `dropped_share`."""

from typing import Any

import numpy as np
import pandas as pd

from ...simulation.interecagent.config import InteRecAgentConfig
from ..cases import case_ids
from ..measures import Meaning
from ..run import WorldTables

MEANINGS = {
    "hit@5": Meaning("hit", "Share of dialogues in which the target was shown within so many turns."),
    "turns@5": Meaning(
        "turns", "Mean turn of the hit, where a miss counts as one more than the limit. Lower is better."
    ),
    "recall@5": Meaning("recall", "Share of single turns that showed the target among so many items."),
    "ndcg@20": Meaning("NDCG", "1 / log2(1 + the target's rank among so many candidates); 0 if it was left out."),
    "calls_per_turn": Meaning("calls per turn", "The recommender's model calls in a turn, without re-asks."),
    "replan_share": Meaning("replanned turns", "Share of turns whose first plan was rejected."),
    "tool_error_share": Meaning("failed plans", "Share of turns whose last plan could not be carried out."),
    "unknown_share": Meaning("unknown titles", "Share of turns whose answer used a title not in the catalogue."),
    "dropped_share": Meaning(
        "dropped cases", "Share of cases left out: a reply stayed invalid, or the simulated user named the target."
    ),
}
CONDUCT = [name for name in MEANINGS if "@" not in name]


def quality_names(protocol: dict[str, Any]) -> list[str]:
    turns = InteRecAgentConfig.model_construct(**protocol).most_turns
    single = {"retrieval": [f"recall@{protocol['shown']}"], "ranking": [f"ndcg@{protocol['candidates']}"]}
    return single.get(protocol["evaluation"], [f"hit@{turns}", f"turns@{turns}"])


def scores(world: WorldTables) -> pd.DataFrame:
    """`case, metric, group, value`. The group of `hit_by_turn` is the turn; shares of turns are within a case."""
    protocol = world.settings["protocol"]
    limit = InteRecAgentConfig.model_construct(**protocol).most_turns
    every: Any = world.table("cases").set_index("user")
    counted = every["status"].isin(["hit", "miss"])
    cases = every.loc[counted]
    hit = cases["status"] == "hit"
    turn = cases["turns"].where(hit, limit + 1)
    quality = {"hit": hit, "turns": turn, "recall": hit, "ndcg": (1 / np.log2(1 + cases["rank"])).fillna(0)}
    columns = {(name, "all"): quality[name.partition("@")[0]] for name in quality_names(protocol)}
    columns |= {("hit_by_turn", str(number)): turn <= number for number in range(1, limit + 1) if limit > 1}
    if len(cases):
        turns: Any = world.table("turns").set_index("user").loc[cases.index]
        conduct = (turns["calls"], turns["attempts"] > 1, turns["error"] != "", turns["unknown"] != "")
        columns |= {(name, "all"): part.groupby("user").mean() for name, part in zip(CONDUCT, conduct, strict=False)}
    columns["dropped_share", "all"] = ~counted
    ids = case_ids(world)
    return pd.concat(
        pd.DataFrame({"case": ids[values.index], "metric": name, "group": group, "value": values.to_numpy(float)})
        for (name, group), values in columns.items()
    )
