"""An AgentCF run's metrics and findings. The test set is fixed, so intervals are over users."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..base import Analysis
from ..cases import case_ids
from ..intervals import across_units, judged, paired
from ..measures import ALL, Values
from ..propagation.trace import is_twin
from ..report.section import Section
from ..run import Run, WorldTables
from ..wording import number, with_interval
from .scores import MAIN, MEANINGS, ndcg, scores

EXPERIMENTS = {"ranking": MAIN, "cold_item": MAIN, "reviews": "purchase", "advert": "approval", None: "choice_accuracy"}
"""The metric of each."""
_OWN = {"cold_item": "a cold item", "reviews": "no review", "advert": "the draft", None: "training"}
_NAMES = {
    "zero_shot": "zero-shot, from the history",
    "bm25": "BM25",
    "bpr": "BPR",
    "given_candidates": "on the data's own candidates",
    "warmed_similar": "warmed by similar items",
    "warmed_dissimilar": "warmed by dissimilar items",
    **{f"{s}_{who}": f"{s} from a {who} user" for s in ("praise", "criticism") for who in ("similar", "dissimilar")},
}


class AgentCFAnalysis(Analysis):
    meanings = MEANINGS
    default_headline = (MAIN,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.headline = run.manifest.headline or list(dict.fromkeys(map(self.metric_of, run.arms)))
        self._by_world: dict[WorldTables, pd.DataFrame] = {}

    def protocol(self, arm: str) -> dict[str, Any]:
        return self.run.manifest.arms[arm].settings["protocol"]

    def metric_of(self, arm: str) -> str:
        return EXPERIMENTS[self.protocol(arm)["experiment"]]

    def name_of(self, group: str, arm: str) -> str:
        protocol = self.protocol(arm)
        own = _OWN.get(protocol["experiment"], f"AgentCF {protocol['ranking']}")
        return own if group == ALL else _NAMES.get(group, group)

    def chance(self, arm: str, metric: str = MAIN) -> float:
        """The NDCG of a random order."""
        return float(ndcg(1, self.protocol(arm)["slate"], int(metric.partition("@")[2])))

    def _scores_of(self, world: WorldTables) -> Any:
        if world not in self._by_world:
            table = scores(world)
            case = case_ids(world)[table["user"]]
            self._by_world[world] = table.assign(arm=world.arm, seed=world.seed, case=case).drop(columns="user")
        return self._by_world[world]

    @cached_property
    def _scores(self) -> pd.DataFrame:
        return pd.concat(map(self._scores_of, self.run.worlds), ignore_index=True)

    def measure(self, world: WorldTables) -> Iterator[Values]:
        for (metric, group), rows in self._scores_of(world).groupby(["metric", "group"], sort=False):
            means = rows.groupby("round")["value"].mean()
            yield Values(metric, means.index, means, group)

    @cached_property
    def _of_worlds(self) -> Any:
        """Metrics of a whole world, such as adoption, with their slopes and late means."""
        table: Any = self._with_derived
        return table.loc[~table["metric"].str.replace("_(late|slope)$", "", regex=True).isin(list(MEANINGS))]

    def _paired(self, rows: Any) -> pd.DataFrame:
        """Sweep by sweep; but of an arm that makes more or fewer than the control, only the last with the last."""
        last = self.protocol(self.run.control)["sweeps"]
        more = rows["arm"].map({arm: self.protocol(arm)["sweeps"] - last for arm in self.run.arms}).astype(int)
        aligned = rows.assign(round=rows["round"] - more, more=more)
        both = paired(aligned.loc[(more == 0) | (aligned["round"] == last)], self.run.control)
        return both.assign(round=both["round"] + both["more"])

    @cached_property
    def levels(self) -> pd.DataFrame:
        return across_units(self._scores, self._of_worlds)

    @cached_property
    def differences(self) -> pd.DataFrame:
        return across_units(self._scores, self._of_worlds, self._paired)

    @cached_property
    def _final(self) -> dict[tuple[str, str], dict[str, Any]]:
        found: dict[tuple[str, str], dict[str, Any]] = {}
        for row in self.levels.to_dict("records"):
            if row["round"] == self.protocol(row["arm"])["sweeps"]:
                found.setdefault((row["arm"], row["metric"]), {})[row["group"]] = row
        return found

    def final(self, arm: str, metric: str) -> dict[str, Any]:
        """By group, the rows of `summary` after an arm's last sweep."""
        return self._final.get((arm, metric), {})

    @cached_property
    def tested_arms(self) -> list[str]:
        """Those with a result of their experiment; of a planted arm and its twin, the first only."""
        arms = dict.fromkeys(w.arm for w in self.run.worlds if self.protocol(w.arm)["experiment"] and not is_twin(w))
        return [arm for arm in arms if ALL in self.final(arm, self.metric_of(arm))]

    def verdicts(self) -> pd.DataFrame:
        """Each other arm against the control after the last sweep of each, paired by user."""
        table: Any = self.differences
        rows = table.loc[table["metric"].isin(self.headline) & (table["group"] == ALL)]
        return judged(rows.sort_values("round", kind="stable").drop_duplicates(["arm", "metric"], keep="last"))

    def findings(self) -> list[str]:
        lines = self.propagation.findings()
        for arm in self.tested_arms:
            lines += self._result(arm)
        if not lines:
            accuracy = self.final(self.run.control, "choice_accuracy").get(ALL)
            stated = f" In the last sweep, first choices were right in {with_interval(accuracy)}." if accuracy else ""
            return [f"No experiment has a result.{stated}"]
        return lines

    def _result(self, arm: str) -> list[str]:
        metric, protocol = self.metric_of(arm), self.protocol(arm)
        rows, gaps = self.final(arm, metric), self.final(arm, f"{metric}_gap")
        line = f"{arm}: " * (len(self.run.arms) > 1)
        line += f"The {self.meaning(metric).label} is {with_interval(rows[ALL])} for {self.name_of(ALL, arm)}"
        for row in self.run.verdicts.to_dict("records"):
            if (row["arm"], row["metric"]) == (arm, metric):
                verdict = "a clear change" if row["clear"] else "no clear change"
                line += f"; {with_interval(row, signed=True)} against '{self.run.control}', {verdict}"
        if metric == MAIN and self._first_of_its_test(arm):
            line += f", on {protocol['held_out']} items; a random order gives {number(self.chance(arm))}"
        lines = [line + "."]
        for group in (group for group in rows if group in gaps and group != protocol["ranking"]):
            gap = f", a gap of {with_interval(gaps[group], signed=True)}" * (group != "given_candidates")
            lines.append(f"  {self.name_of(group, arm)}: {with_interval(rows[group])}{gap}")
        if np.isnan(rows[ALL]["low"]):
            lines.append("One user, or users who all score alike, give no interval.")
        return lines

    def _first_of_its_test(self, arm: str) -> bool:
        ranking = [other for other in self.tested_arms if self.metric_of(other) == MAIN]
        tests = [(self.protocol(other)["held_out"], self.protocol(other)["slate"]) for other in ranking]
        return ranking[tests.index(tests[ranking.index(arm)])] == arm

    def sections(self) -> Iterable[Section]:
        from .sections import sections  # Matplotlib is loaded only for a report

        return sections(self)
