"""The body of the report on a platform of agents."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...agents.agentverse.messages import FLOWS
from ..measures import ALL
from ..platform import figures
from ..platform.sections import explained, late_levels, position_notes
from ..plots import capitalised, drift, select
from ..report.page import render
from ..report.section import Section
from ..run import WorldTables
from ..wording import counted, number
from .knowledge import KINDS
from .service import TOLD

if TYPE_CHECKING:
    from .analysis import AgentverseAnalysis

SERVICE = ("preferences_anticipated", "preferences_met", "acceptance_rate", "satisfaction")
REACH = ("reach_stated", "reach_possible")
COST = ("calls_per_visit", "tokens_per_visit", "usd_per_1000_visits")
POPULARITY = ("coverage", "repeat_share", "tail_share", "mean_popularity", "conformity")
SHOWN_VISITS = 6
SHOWN_ROUTES = 100


def sections(analysis: "AgentverseAnalysis") -> Iterator[Section]:
    """A study of one user is read for its conversations, so there they come first."""
    run = analysis.run
    firsts = list({world.arm: world for world in reversed(run.worlds)}.values())[::-1]
    case_study = len(firsts[0].dataset.users) == 1
    if case_study:
        yield _conversations(firsts, unfolded=True)
    compared = {"effects": drift(run, effects=True)} if len(run.effects) else {}
    yield Section(
        "Drift", [explained(analysis, analysis.headline)], {"drift": drift(run)} | compared, [late_levels(analysis)]
    )
    yield Section(
        "Service",
        [
            explained(analysis, SERVICE),
            "Cue words miss an offer that honours a preference without naming it, and count one that names it in "
            "vain. The user's verdict sees through both, but is only as good as the model. Preferences that the "
            "user has told nobody show how often either fires by chance; those told elsewhere show what the stage "
            "adds. How readily users repeat themselves is an input: protocol.retell.",
        ],
        {"service": drift(run, SERVICE), "told": drift(run, ["preferences_reflected", "preferences_met"], TOLD)},
    )
    yield Section(
        "Who knows what",
        [
            explained(analysis, REACH),
            "A text derives from a preference if that was in the prompt that wrote it, or in the prompt behind any "
            "text in that prompt. Stated reach misses paraphrases; possible reach counts even a text that kept "
            "nothing. Neither covers what could be guessed from a user's needs, picks and ratings.",
        ],
        {"reach": drift(run, REACH, KINDS)},
        html=render(
            "agentverse_routes.jinja", arms=[_routes(analysis, world) for world in firsts], unfolded=case_study
        ),
    )
    yield Section(
        "Cost",
        ["Means over rounds and seeds, without probes. A reply that arms share counts in each, and is paid for once."],
        tables=[_costs(analysis)],
    )
    yield Section("Popularity", [explained(analysis, POPULARITY)], {"popularity": drift(run, POPULARITY)})
    if select(run.metrics, "probe_picks")["value"].any():
        drawn = {"position": figures.slots(run), "position-drift": drift(run, ["top_slot_lift", "probe_picks"])}
        yield Section("Position", position_notes(analysis), drawn)
    if not case_study:
        yield _conversations(firsts, unfolded=False)


def _costs(analysis: "AgentverseAnalysis") -> pd.DataFrame:
    asked = {capitalised(analysis.meaning(metric).label): (metric, ALL) for metric in COST}
    asked |= {f"Messages per visit, {flow.replace('_', ' and ')}": ("messages_per_visit", flow) for flow in FLOWS}
    means = {
        title: select(analysis.run.metrics, *series).groupby("arm", sort=False)["value"].mean().map(number)
        for title, series in asked.items()
    }
    return pd.DataFrame(means).dropna(axis=1, how="all").fillna("").T.rename_axis("").reset_index()


def _titles(world: WorldTables) -> dict[str, str]:
    return dict(zip(world.dataset.items["item"], world.dataset.titles, strict=True))


def _routes(analysis: "AgentverseAnalysis", world: WorldTables) -> dict[str, Any]:
    """Private preferences first."""
    known, titles, users = analysis.known[world], _titles(world), world.dataset.users["user"].tolist()
    shown = known.sort_values(["private", "user", "preference"], ascending=[False, True, True]).head(SHOWN_ROUTES)
    preferences = [
        {"user": users[user], "text": text, "private": private, "routes": rows.to_dict("records")}
        for (user, _, text, private), rows in shown.groupby(["user", "preference", "text", "private"], sort=False)
    ]
    count = f"the first {len(shown)} of " * (len(shown) < len(known)) + counted(len(known), "route")
    return {"world": world, "count": count, "titles": titles, "preferences": preferences}


def _conversations(worlds: list[WorldTables], unfolded: bool) -> Section:
    return Section(
        "Conversations",
        [f"Up to {SHOWN_VISITS} visits of each arm, user by user. The run's table 'messages' holds them all."],
        html=render("agentverse_conversations.jinja", arms=list(map(_visits, worlds)), unfolded=unfolded),
    )


def _visits(world: WorldTables) -> dict[str, Any]:
    services = {(row["user"], row["round"]): row for row in world.table("services").to_dict("records")}
    by_visit: Any = world.table("messages").groupby(["user", "round"])
    users = world.dataset.users["user"].tolist()
    visits = [
        {
            "user": users[user],
            "round": round,
            "messages": by_visit.get_group((user, round)).to_dict("records"),
            "ending": _ending(services.get((user, round))),
        }
        for user, round in sorted(by_visit.groups)[:SHOWN_VISITS]
    ]
    return {"world": world, "titles": _titles(world), "visits": visits}


def _ending(service: dict[str, Any] | None) -> str:
    if service is None:
        return "no agent was chosen"
    if pd.isna(service["accepted"]):
        return "a failed decision broke the conversation off"
    return f"offer {service['turns']} was accepted" if service["accepted"] else "no offer was accepted"
