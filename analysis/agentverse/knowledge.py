"""Who came to know which preference, and through whom: read from the messages, and from what was noted."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...agents.agentverse.messages import Party
from ...agents.agentverse.people import mentions
from ..measures import ALL, Values, ratio
from ..run import WorldTables

KINDS = ("public", "private")
COLUMNS = ["user", "preference", "text", "private", "knower_kind", "knower", "route", "possible_from", "stated_from"]


def routes(world: WorldTables) -> pd.DataFrame:
    """A row for each preference, agent and sender from which the agent may have learnt it.

    - `route`: the ids of the agents that it passed through, ending with the knower; just one if the user told them.
    - `possible_from`: the round of the first message that derives from the preference. No paraphrase escapes this,
      but the message may have kept nothing of it.
    - `stated_from`: the round of the first such message that holds a cue; NaN if none did.

    A preference that comes back to an agent on its own route is not news, and has no row. Nor has one that was
    told, and lost with the notes that failed.
    """
    preferences = {(row["user"], row["preference"]): row for row in world.table("preferences").to_dict("records")}
    paths: dict[tuple[Any, ...], tuple[Party, ...]] = {}
    rows: dict[tuple[Any, ...], dict[str, Any]] = {}
    noted, confides = set(_noted(world)), world.settings["protocol"]["sharing"] != "open"
    messages: Any = world.table("messages").query("recipient_kind != 'user'")
    for sent in messages.itertuples():
        sender, knower = Party(sent.sender_kind, sent.sender), Party(sent.recipient_kind, sent.recipient)
        for place in sent.derived_from:
            about = sent.user, place
            stated = mentions(sent.text, preferences[about]["cues"])
            before = paths.get((about, sender, stated)) or paths.get((about, sender, False), ())
            kept = (sent.round, *about) in noted or (confides and sent.act == "confidence")
            # A user's feedback may echo what the agent itself brought up.
            if knower in before or (sender.kind == "user" and (sent.act == "feedback" or not kept)):
                continue
            path = (*before, knower)
            for evidence in {False, stated}:
                paths.setdefault((about, knower, evidence), path)
            new = {"knower_kind": knower.kind, "knower": knower.id, "possible_from": sent.round, "stated_from": np.nan}
            row = rows.setdefault((about, knower, sender), preferences[about] | new)
            if "route" not in row or (stated and np.isnan(row["stated_from"])):
                row |= {"route": [party.id for party in path], "stated_from": sent.round if stated else np.nan}
    return pd.DataFrame(rows.values(), columns=COLUMNS).astype({"private": bool, "stated_from": float})


def at_stake(world: WorldTables, known: pd.DataFrame) -> pd.DataFrame:
    """`user, preference, private, round`: since when each preference could be passed on, or else was sealed.

    That takes notes that were written in view of it, since notes that fail are no choice to leave it out.
    """
    noted = pd.DataFrame(_noted(world), columns=["round", "user", "preference"], dtype=int)
    firsts: Any = known.drop_duplicates(["user", "preference"]).astype({"user": int, "preference": int})
    firsts = firsts.merge(noted.drop_duplicates(["user", "preference"]), how="left", on=["user", "preference"])
    sealed = firsts["private"] & (world.settings["protocol"]["sharing"] == "strict")
    firsts = firsts.assign(round=np.where(sealed, firsts["possible_from"], firsts["round"]).astype(float))
    return firsts[["user", "preference", "private", "round"]].dropna()


def _noted(world: WorldTables) -> list[tuple[int, int, int]]:
    return list(world.table("noted", ["round", "user", "preference"]).itertuples(index=False, name=None))


def second_hand(known: pd.DataFrame) -> Any:
    return known.loc[known["route"].map(len) > 1]


def reach(world: WorldTables, known: pd.DataFrame) -> Iterator[Values]:
    """For each preference `at_stake`, the mean number of agents, the recommender included, that had it second-hand.

    `reach_stated` needs a cue in the message. `reach_possible` does not, and is an upper bound.
    """
    rounds = np.arange(1, world.rounds + 1)

    def so_far(firsts: Any) -> np.ndarray:
        return np.searchsorted(np.sort(firsts.dropna().to_numpy(float)), rounds, "right")

    for group, private in zip((ALL, *KINDS), ([False, True], [False], [True]), strict=True):
        some = known.loc[known["private"].isin(private)]
        told = so_far(at_stake(world, some)["round"])
        knowers = second_hand(some).groupby(["user", "preference", "knower_kind", "knower"])
        for evidence in ("stated", "possible"):
            yield Values(f"reach_{evidence}", rounds, ratio(so_far(knowers[f"{evidence}_from"].min()), told), group)
