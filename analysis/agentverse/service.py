"""How well users are served, and at what cost. A conversation that a failed decision broke off never counts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...agents.agentverse.messages import FLOWS
from ...agents.agentverse.people import mentions
from ..measures import ALL, Values, ratio
from ..run import WorldTables

TOLD = ("told_here", "told_elsewhere", "untold")


def acceptance(world: WorldTables) -> Iterator[Values]:
    """Means over a round's conversations.

    - `acceptance_rate`: the share that ended with an accepted offer.
    - `turns_to_acceptance`: the number of the accepted offer, or `protocol.turns` + 1 if there was none.
    - `satisfaction`: (rating - 1) / 4.
    """
    services: Any = world.table("services").dropna(subset="accepted")
    accepted = services["accepted"].astype(bool)
    turns = services["turns"].where(accepted, world.settings["protocol"]["turns"] + 1)
    yield _mean("acceptance_rate", services, accepted)
    yield _mean("turns_to_acceptance", services, turns)
    yield _mean("satisfaction", services, (services["rating"] - 1) / 4)


def fit(world: WorldTables) -> Iterator[Values]:
    """Shares of the users' preferences, from 0 to 1, also by whom the user had told them to by that offer.

    - `preferences_reflected`: the last offer holds one of the preference's cues.
    - `preferences_anticipated`: the first offer does.
    - `preferences_met`: the model that plays the user says that the last offer takes it into account.
    """
    messages: Any = world.table("messages", ["round", "user", "act", "text"])
    offers = messages.loc[messages["act"] == "offer"].groupby(["round", "user"])["text"].agg(["first", "last"])
    cues = world.table("preferences", ["user", "preference", "cues"])
    fits: Any = world.table("fits").merge(cues).merge(offers.reset_index())
    found = {"preferences_met": fits["met"].to_numpy(bool)}
    for metric, offer in (("preferences_reflected", "last"), ("preferences_anticipated", "first")):
        found[metric] = np.array(list(map(mentions, fits[offer], fits["cues"])), bool)
    for metric, values in found.items():
        yield _mean(metric, fits, values)
        told = fits["told_at_first" if metric == "preferences_anticipated" else "told"]
        for group in TOLD:
            own = (told == group).to_numpy()
            yield _mean(metric, fits.loc[own], values[own], group)


def cost(world: WorldTables) -> Iterator[Values]:
    """A round's totals over its visits. Probes are left out; re-asks and failed decisions are paid for, and count."""
    costs: Any = world.table("costs").query("purpose != 'probe'")
    messages: Any = world.table("messages", ["round", "flow", "act"])
    rounds = np.arange(1, world.rounds + 1)

    def total(table: Any, values: Any) -> np.ndarray:
        return np.bincount(table["round"].to_numpy(int) - 1, np.asarray(values, float), world.rounds)

    visits = total(messages, messages["act"] == "need")
    yield Values("calls_per_visit", rounds, ratio(total(costs, costs["calls"]), visits))
    tokens = total(costs, costs["prompt_tokens"] + costs["completion_tokens"])
    yield Values("tokens_per_visit", rounds, ratio(tokens, visits))
    if (usd := total(costs, costs["cost_usd"])).any():
        yield Values("usd_per_1000_visits", rounds, 1000 * ratio(usd, visits))
    for flow in (ALL, *FLOWS):
        sent = total(messages, (messages["flow"] == flow) | (flow == ALL))
        yield Values("messages_per_visit", rounds, ratio(sent, visits), flow)


def _mean(metric: str, table: Any, values: Any, group: str = ALL) -> Values:
    means = table[["round"]].assign(value=np.asarray(values, float)).groupby("round")["value"].mean()
    return Values(metric, means.index, means, group)
