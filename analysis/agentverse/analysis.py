"""The metrics, findings and report of a platform of agents."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import pandas as pd

from ..measures import Meaning, Values
from ..platform import PlatformAnalysis
from ..platform.meanings import MEANINGS
from ..platform.popularity import concentration, slates
from ..platform.position import position
from ..report.section import Section
from ..run import WorldTables
from ..wording import counted
from .knowledge import KINDS, reach, routes, second_hand
from .service import acceptance, cost, fit

NEED_A_LOG = ("tail_share", "mean_popularity", "popularity_lift")
NOT_MEASURED = ("taste_drift", "homogenisation", "taste_entropy", "unpredictability")


class AgentverseAnalysis(PlatformAnalysis):
    meanings = {name: meaning for name, meaning in MEANINGS.items() if name not in NOT_MEASURED} | {
        "preferences_reflected": Meaning(
            "preferences reflected", "Share of a user's preferences of which the last offer holds a cue word."
        ),
        "preferences_anticipated": Meaning("preferences anticipated", "The same for the first offer."),
        "preferences_met": Meaning(
            "preferences met", "Share that the last offer takes into account, says the model that plays the user."
        ),
        "turns_to_acceptance": Meaning(
            "turns to acceptance", "Offers until one is accepted; one more than the limit if none is."
        ),
        "acceptance_rate": Meaning("acceptance rate", "Share of conversations that end with an accepted offer."),
        "satisfaction": Meaning("satisfaction", "The user's rating of the last offer, from 0 to 1."),
        "calls_per_visit": Meaning("calls per visit", "Model calls, re-asks included and probes not."),
        "tokens_per_visit": Meaning("tokens per visit", "Prompt and completion tokens, probes not included."),
        "usd_per_1000_visits": Meaning("dollars per 1,000 visits", "At the model's price when it was called."),
        "messages_per_visit": Meaning("messages per visit", "Messages sent, by flow."),
        "reach_stated": Meaning(
            "stated reach", "For each preference told, the agents that got it second-hand with a cue word."
        ),
        "reach_possible": Meaning(
            "possible reach", "The agents that got second-hand any text derived from it: an upper bound."
        ),
    }
    default_headline = ("preferences_reflected", "turns_to_acceptance", "tokens_per_visit", "exposure_gini")

    def measure(self, world: WorldTables) -> Iterator[Values]:
        yield from fit(world)
        yield from acceptance(world)
        yield from cost(world)
        yield from reach(world, self.known[world])
        yield from concentration(world)
        yield from (values for values in slates(world) if len(world.dataset.history) or values.metric not in NEED_A_LOG)
        yield from position(world, [pool for pool in self.pools if pool.start <= world.rounds])

    @cached_property
    def known(self) -> dict[WorldTables, pd.DataFrame]:
        return {world: routes(world) for world in self.run.worlds}

    def who_knows(self) -> pd.DataFrame:
        """`knowledge.routes` over all arms and seeds, with users under their own ids."""
        tables = []
        for world, known in self.known.items():
            users = world.dataset.users["user"].to_numpy()[known["user"].to_numpy(int)]
            tables.append(known.assign(arm=world.arm, seed=world.seed, user=users)[["arm", "seed", *known]])
        return pd.concat(tables, ignore_index=True)

    def findings(self) -> list[str]:
        lines = super().findings()
        for arm, known in self.who_knows().groupby("arm", sort=False):
            fates = [_fate(rows, KINDS[private]) for private, rows in known.groupby(known["private"].astype(int))]
            lines.append(f"In '{arm}', agents passed on {' and '.join(fates)}.")
        return lines

    def sections(self) -> Iterable[Section]:
        from .sections import sections  # Matplotlib is loaded only for a report

        return sections(self)


def _fate(known: pd.DataFrame, kind: str) -> str:
    """Of those that users have told, over all seeds."""
    passed = second_hand(known)
    told, possible, stated = (
        len(rows.drop_duplicates(["seed", "user", "preference"]))
        for rows in (known, passed, passed.dropna(subset="stated_from"))
    )
    unseen = f" (perhaps {possible - stated:,} more, in other words)" * (possible > stated)
    return f"{stated:,} of {counted(told, f'{kind} preference')}{unseen}"
