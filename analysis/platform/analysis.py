"""A platform run's metrics, findings and report."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..base import Analysis
from ..changes import intervention_rounds, onsets
from ..measures import ALL, Values
from ..report.section import Section
from ..run import WorldTables
from ..wording import listed, number, with_interval
from .meanings import MEANINGS
from .popularity import concentration, slates
from .position import POOLED, pools, position
from .tastes import tastes
from .unpredictability import unpredictability


class PlatformAnalysis(Analysis):
    meanings = MEANINGS
    default_headline = ("exposure_gini", "tail_share", "top_slot_lift", "satisfaction")

    def measure(self, world: WorldTables) -> Iterator[Values]:
        yield from concentration(world)
        yield from slates(world)
        yield from tastes(world)
        yield from position(world, [pool for pool in self.pools if pool.start <= world.rounds])
        if world in self._unpredictability:
            yield self._unpredictability[world]

    @cached_property
    def _unpredictability(self) -> dict[WorldTables, Values]:
        arms = (list(worlds) for _, worlds in groupby(self.run.worlds, lambda world: world.arm))
        return {world: values for worlds in arms for world, values in unpredictability(worlds).items()}

    @property
    def late_from(self) -> int:
        """The second half, less any of it that comes before an arm's first intervention."""
        return max([super().late_from, *(round for round in onsets(self.run) if round <= self.last_round)])

    @cached_property
    def pools(self) -> list[range]:
        """The same in every world, so that arms and seeds can be compared: set by the design, not the outcome."""
        arms = {world.arm: world for world in self.run.worlds}.values()
        fewest = min(filter(None, map(_probes_per_round, arms)), default=0)
        # Late means must rest on late rounds alone, so no pool spans their start either.
        changes = [*intervention_rounds(self.run), self.late_from, *(world.rounds + 1 for world in self.run.worlds)]
        return pools(max(world.rounds for world in self.run.worlds), fewest, changes)

    def times(self, metrics: pd.DataFrame) -> Any:
        """A pooled value belongs to the middle of its pool."""
        middles = np.array([0, *((pool.start + pool.stop - 1) / 2 for pool in self.pools for _ in pool)])
        rounds = metrics["round"].to_numpy()
        return np.where(metrics["metric"].isin(POOLED), middles[rounds], rounds)

    def late(self, metric: str, arm: str, group: str = ALL) -> Any:
        """The row of `summary` for a metric's mean in the late rounds, if there is one."""
        return self._late.get((arm, f"{metric}_late", group))

    @cached_property
    def _late(self) -> dict[Any, Any]:
        rows = self.levels.loc[self.levels["metric"].str.endswith("_late")].to_dict("records")
        return {(row["arm"], row["metric"], row["group"]): row for row in rows}

    def findings(self) -> list[str]:
        lines = [*super().findings(), *self._unequal_volumes()]
        measured = set(self.run.metrics.loc[self.run.metrics["group"] == ALL, "metric"].unique())
        if missing := [self.meaning(metric).label for metric in self.headline if metric not in measured]:
            lines.append(f"This run gives no overall value of {listed(missing, 'or')}.")
        if any(world.settings["mind"].get("calibrated_to") for world in self.run.worlds):
            lines.append("Intervals take the calibrated mind as exact: its own errors are in the calibration's report.")
        if lift := self.late("top_slot_lift", self.run.control):
            stated = self.run.worlds[0].settings["mind"]["kind"] == "embedding"
            cause = " With the embedding mind, the slots' pull is an input." if stated else ""
            lines.append(
                f"On shuffled slates in '{self.run.control}', the top slot takes {with_interval(lift)} times "
                f"its fair share of picks.{cause}"
            )
        return lines

    def _unequal_volumes(self) -> Iterator[str]:
        """A Gini falls as counts grow. This names each verdict of which that could explain a fifth or more."""
        late = self.differences.set_index(["arm", "metric", "group"])["mean"].sort_index()
        for row in self.run.verdicts.to_dict("records"):
            base = row["metric"].removesuffix("_cumulative")
            by_volume = late.get((row["arm"], f"{base}_uniform_late", ALL), 0)
            if (row["clear"] or row["seeds"] < 2) and by_volume * row["mean"] > row["mean"] ** 2 / 5:
                yield (
                    f"The {self.meaning(row['metric']).label} of '{row['arm']}' may reflect its volume, not a bias: it "
                    f"has {'fewer' if by_volume > 0 else 'more'} {'picks' if 'pick' in base else 'impressions'} per "
                    "item than the control, which alone moves a round's Gini of uniform draws by "
                    f"{number(by_volume, signed=True)}."
                )

    def sections(self) -> Iterable[Section]:
        from .sections import sections  # Matplotlib is loaded only for a report

        return sections(self)


def _probes_per_round(world: WorldTables) -> float:
    protocol, users = world.settings["protocol"], len(world.dataset.users)
    share = protocol["probe_share"]
    share = (0.1 if world.settings["mind"]["kind"] == "llm" else 1) if share is None else share
    activity = 0.5 if protocol["activity"] == "history" else protocol["activity"]
    return min(users, protocol["batch"] or users) * activity * share
