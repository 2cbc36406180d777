"""From the cases' scores to intervals and an answer. Every value covers all the batches that have run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from ..base import Analysis
from ..intervals import across_units, judged, paired
from ..measures import ALL, Meaning, Values
from ..report.section import Section
from ..run import Run, WorldTables
from ..wording import counted, with_interval
from .scores import MEANINGS, quality_names, scores

CAVEATS = {
    "tool_error_share": "the last plan failed in {} of the turns",
    "dropped_share": "{} of the cases were dropped",
}


class InteRecAgentAnalysis(Analysis):
    meanings = MEANINGS | {
        "hit@50": MEANINGS["hit@5"],
        "turns@50": MEANINGS["turns@5"],
        "hit_by_turn": Meaning("hits so far", "Share of dialogues with a hit by each turn."),
    }
    default_headline = ()

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        names = (name for arm in run.manifest.arms.values() for name in quality_names(arm.settings["protocol"]))
        self.headline = self.headline or list(dict.fromkeys(names))

    def meaning(self, metric: str) -> Meaning:
        family, at, limit = metric.partition("@")
        known = next((MEANINGS[name] for name in MEANINGS if at and name.startswith(family + at)), None)
        return replace(known, label=f"{known.label}@{limit}") if known else super().meaning(metric)

    @cached_property
    def scores(self) -> Any:
        tables = [scores(world).assign(arm=world.arm, seed=world.seed) for world in self.run.worlds]
        return pd.concat(tables, ignore_index=True).assign(round=self.last_round)

    def measure(self, world: WorldTables) -> Iterator[Values]:
        own = self.scores.loc[(self.scores["arm"] == world.arm) & (self.scores["seed"] == world.seed)]
        for (metric, group), mean in own.groupby(["metric", "group"], sort=False)["value"].mean().items():
            yield Values(metric, self.last_round, mean, group)

    @cached_property
    def levels(self) -> pd.DataFrame:
        return across_units(self.scores, self.run.metrics)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return across_units(self.scores, self.run.metrics, lambda rows: paired(rows, self.run.control))

    def results(self, arm: str) -> dict[str, Any]:
        """An arm's rows of `levels`, by metric."""
        rows: Any = self.levels.loc[(self.levels["arm"] == arm) & (self.levels["group"] == ALL)]
        return {row["metric"]: row for row in rows.to_dict("records")}

    def verdicts(self) -> pd.DataFrame:
        """Each arm less the control, on the cases that both completed."""
        table: Any = self.differences
        return judged(table.loc[table["metric"].isin(self.headline) & (table["group"] == ALL)])

    def findings(self) -> list[str]:
        lines = [f"{arm}: {self._standing(results)}." for arm in self.run.arms if (results := self.results(arm))]
        for arm, rows in self.run.verdicts.groupby("arm", sort=False):
            if enough := rows.loc[rows["seeds"] > 1].to_dict("records"):
                lines.append(f"{arm}, against '{self.run.control}': {self._verdict(enough)}.")
        return lines

    def _standing(self, results: dict[str, Any]) -> str:
        rows = [results[name] for name in self.headline if name in results]
        figures = ", ".join(f"{self.meaning(row['metric']).label} {with_interval(row)}" for row in rows)
        standing = f"{figures}, over {counted(int(rows[0]['seeds']), 'case')}" if rows else "no case has a score"
        caveats = [
            words.format(f"{100 * results[name]['mean']:.3g}%")
            for name, words in CAVEATS.items()
            if name in results and results[name]["mean"]
        ]
        return standing + f" ({'; '.join(caveats)})" * bool(caveats)

    def sections(self) -> Iterable[Section]:
        from .sections import sections  # Matplotlib is loaded only for a report

        return sections(self)
