"""From the users' scores to intervals and an answer. The test set is fixed, so the unit is the user."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from ..base import Analysis
from ..intervals import across_units, judged, paired
from ..measures import ALL, Meaning, Values
from ..report.section import Section
from ..run import WorldTables
from ..wording import counted, listed, with_interval
from .scores import MEANINGS, OFFERED, SIMULATED, scores

SHARES = ("hit@1", "tail_share", "acceptance", *SIMULATED)


class FeedbackLoopAnalysis(Analysis):
    meanings: ClassVar[dict[str, Meaning]] = MEANINGS
    default_headline = ("hit@1", "f1", "tail_share", "top_slot_lift")

    @cached_property
    def last_round(self) -> int:
        """An arm with fewer iterations keeps its last offers, so arms of any length can be compared."""
        short = [world.rounds for world in self.run.worlds if world.rounds < world.settings["protocol"]["iterations"]]
        return min(short, default=max(world.rounds for world in self.run.worlds))

    @cached_property
    def scores(self) -> Any:
        tables = [scores(world, self.last_round).assign(arm=world.arm, seed=world.seed) for world in self.run.worlds]
        return pd.concat(tables, ignore_index=True)

    def measure(self, world: WorldTables) -> Iterator[Values]:
        own = self.scores.loc[(self.scores["arm"] == world.arm) & (self.scores["seed"] == world.seed)]
        for (metric, group), means in (
            own.groupby(["metric", "group", "round"], sort=False)["value"].mean().groupby(level=[0, 1], sort=False)
        ):
            yield Values(metric, means.index.get_level_values("round"), means, group)

    @cached_property
    def levels(self) -> pd.DataFrame:
        table: Any = across_units(self.scores, self.run.metrics)
        share = table["metric"].str.removesuffix("_alone").isin(SHARES)
        table.loc[share, ["low", "high"]] = table.loc[share, ["low", "high"]].clip(0, 1)
        return table

    @cached_property
    def differences(self) -> pd.DataFrame:
        return across_units(self.scores, self.run.metrics, lambda rows: paired(rows, self.run.control))

    def result(self, metric: str, arm: str, group: str = ALL) -> Any:
        """A row of `levels` at the loop's end, or None."""
        return self._results.get((metric, arm, group))

    @cached_property
    def _results(self) -> dict[tuple[str, str, str], Any]:
        rows: Any = self.levels.loc[self.levels["round"] == self.last_round]
        return {(row["metric"], row["arm"], row["group"]): row for row in rows.to_dict("records")}

    @cached_property
    def ratios(self) -> list[str]:
        return self.scores.loc[self.scores["metric"] == "f1", "group"].unique().tolist()

    def verdicts(self) -> pd.DataFrame:
        """The loop against the agent alone in the control, and each other arm against the control."""
        gains = [f"{metric}_gain" for metric in self.headline]
        own = self.levels.loc[(self.levels["arm"] == self.run.control) & self.levels["metric"].isin(gains)]
        rows: Any = pd.concat([own, self.differences.loc[self.differences["metric"].isin(self.headline)]])
        return judged(rows.loc[(rows["round"] == self.last_round) & rows["group"].isin([ALL, *self.ratios[:1]])])

    def findings(self) -> list[str]:
        control, lines = self.run.control, []
        size = self.run.manifest.arms[control].settings["protocol"]["candidates"]
        titles = {("hit@1", ALL): f"Hit@1 among {size}"} | {
            ("f1", at): f"Simulation F1 at {at}" for at in self.ratios[:1]
        }
        for (metric, group), title in titles.items():
            names = {"_base": "base model", "_alone": "agent alone", "": "loop"}
            rows = {
                name: row for ending, name in names.items() if (row := self.result(metric + ending, control, group))
            }
            if rows:
                figures = "; ".join(f"{name} {with_interval(row)}" for name, row in rows.items())
                lines.append(f"{title}, over {counted(int([*rows.values()][-1]['seeds']), 'user')}: {figures}.")
        for arm, rows in self.run.verdicts.groupby("arm", sort=False):
            compared = "The loop against the agent alone" if arm == control else f"{arm}, against '{control}'"
            lines.append(f"{compared}: {self._changes(rows.to_dict('records'))}.")
        return lines or ["No case was answered."]

    def _changes(self, rows: list[Any]) -> str:
        def label(row: Any) -> str:
            plain = row["metric"].removesuffix("_gain")
            return self.meaning(plain if plain in OFFERED | SIMULATED else row["metric"]).label

        parts = [f"{label(row)} {with_interval(row, signed=True)}" for row in rows if row["clear"]]
        if unclear := [label(row) for row in rows if not row["clear"]]:
            parts.append(f"no clear change in {listed(unclear, 'or')}")
        return "; ".join(parts)

    def sections(self) -> Iterable[Section]:
        from .sections import sections

        return sections(self)
