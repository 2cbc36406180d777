"""The metrics, findings and report of a platform of agents."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import pandas as pd

from ..measures import Values
from ..platform import PlatformAnalysis
from ..platform.popularity import concentration, slates
from ..platform.position import position
from ..report.section import Section
from ..run import WorldTables
from ..wording import counted
from .knowledge import KINDS, at_stake, reach, routes, second_hand
from .meanings import MEANINGS
from .service import acceptance, cost, fit

NEED_A_LOG = ("tail_share", "mean_popularity", "popularity_lift")


class AgentverseAnalysis(PlatformAnalysis):
    meanings = MEANINGS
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
            told = pd.concat(at_stake(world, rows) for world, rows in self.known.items() if world.arm == arm)
            fates = [
                _fate(known.loc[known["private"] == private], count, kind)
                for private, kind in zip((False, True), KINDS, strict=True)
                if (count := int((told["private"] == private).sum()))
            ]
            lines += [f"In '{arm}', agents passed on {' and '.join(fates)}."] * bool(fates)
        return lines

    def sections(self) -> Iterable[Section]:
        from .sections import sections  # Matplotlib is loaded only for a report

        return sections(self)


def _fate(known: pd.DataFrame, told: int, kind: str) -> str:
    """Of the `told` that were at stake, over all seeds."""
    passed = second_hand(known)
    possible, stated = (
        len(rows.drop_duplicates(["seed", "user", "preference"]))
        for rows in (passed, passed.dropna(subset="stated_from"))
    )
    unseen = f" (perhaps {possible - stated:,} more, in other words)" * (possible > stated)
    return f"{stated:,} of {counted(told, f'{kind} preference')}{unseen}"
