"""What the analysis of every protocol shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from ..environments.errors import InputError
from .intervals import PUBLISHED, across_seeds, holm, over_rounds, paired
from .measures import ALL, Meaning, Values, metrics_frame
from .own_metrics import own_values
from .propagation.spread import MEANINGS as PROPAGATION
from .propagation.study import PropagationStudy
from .report.section import Section
from .run import Run, WorldTables
from .wording import listed, number, with_interval

FAILURE_RATE = Meaning("failure rate", "Share of decisions whose reply was invalid twice. Nothing learns from them.")


class Analysis(ABC):
    meanings: ClassVar[dict[str, Meaning]]
    default_headline: ClassVar[tuple[str, ...]]

    def __init__(self, run: Run) -> None:
        self.run = run
        self.headline = run.manifest.headline or list(self.default_headline)

    @abstractmethod
    def measure(self, world: WorldTables) -> Iterable[Values]:
        """The protocol's own metrics."""

    @abstractmethod
    def sections(self) -> Iterable[Section]:
        """The report's body, after the answer."""

    def report_sections(self) -> Iterable[Section]:
        return [*self.propagation.sections(), *self.sections()]

    @cached_property
    def propagation(self) -> PropagationStudy:
        """It has no arms unless a taste was planted."""
        return PropagationStudy(self.run)

    @classmethod
    def known_meanings(cls) -> dict[str, Meaning]:
        """The protocol's own metrics, and those that any protocol may have."""
        return PROPAGATION | cls.meanings | {"failure_rate": FAILURE_RATE}

    def meaning(self, metric: str) -> Meaning:
        return self.known_meanings().get(metric) or Meaning(metric, "")

    def metrics(self) -> pd.DataFrame:
        if not self.run.worlds:
            raise InputError(f"{self.run.path} has no finished round to measure.")
        worlds = sorted(self.run.worlds, key=lambda world: world.seed)  # each data set is read once
        measured = {world: list(self._measured(world)) for world in worlds}
        return metrics_frame((w.arm, w.seed, values) for w in self.run.worlds for values in measured[w])

    def _measured(self, world: WorldTables) -> Iterator[Values]:
        yield from self.measure(world)
        yield from self.propagation.measure(world)
        yield Values("failure_rate", world.health.index, world.health["failed"] / world.health["decided"])
        for name in self.run.manifest.metrics:
            yield from own_values(name, world)

    @cached_property
    def last_round(self) -> int:
        """The last that every world has reached."""
        return min(world.rounds for world in self.run.worlds)

    @property
    def late_from(self) -> int:
        """Verdicts rest on the rounds from this one on: the second half."""
        return self.last_round // 2 + 1

    def times(self, metrics: pd.DataFrame) -> Any:
        """When each value was measured, for slopes."""
        return metrics["round"]

    @cached_property
    def _with_derived(self) -> pd.DataFrame:
        metrics = self.run.metrics
        derived = over_rounds(metrics, self.times(metrics), self.late_from, self.last_round)
        return pd.concat([metrics, derived], ignore_index=True)

    @cached_property
    def levels(self) -> pd.DataFrame:
        """`summary`, with `seeds` and `p` too. A protocol with a fixed test set bootstraps these instead."""
        return across_seeds(self._with_derived)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """`effects`, with `seeds` and `p` too."""
        return across_seeds(paired(self._with_derived, self.run.control))

    def summary(self) -> pd.DataFrame:
        return self.levels.loc[:, PUBLISHED]

    def effects(self) -> pd.DataFrame:
        return self.differences.loc[:, PUBLISHED]

    def verdicts(self) -> pd.DataFrame:
        """Differences from the control in the late rounds or, with one arm, the slopes."""
        table, suffix = (self.differences, "_late") if len(self.run.arms) > 1 else (self.levels, "_slope")
        names = {metric + suffix: metric for metric in self.headline}
        rows: Any = table.loc[table["metric"].isin(list(names)) & (table["group"] == ALL)]
        rows = rows.assign(metric=rows["metric"].map(names), p=holm(rows["p"]))
        return rows.assign(clear=rows["p"] < 0.05).reset_index(drop=True)

    def findings(self) -> list[str]:
        """A run that plants a taste answers with its spread, and with drift only if its headline asks."""
        spread = self.propagation.findings()
        if spread and set(self.run.manifest.headline) <= set(PROPAGATION):
            return spread
        return spread + self._drift_findings()

    def inert_arms(self) -> list[str]:
        """A finding that names the arms whose every value is the control's, if there are any."""
        values = {arm: rows.drop(columns="arm").reset_index(drop=True) for arm, rows in self.run.metrics.groupby("arm")}
        control = values.pop(self.run.control, None)
        arms = [f"'{arm}'" for arm, own in values.items() if own.equals(control)]
        advice = "Check that the changed settings take effect in this run."
        return [f"Every value in {listed(arms)} is exactly the control's. {advice}"] * bool(arms)

    def _drift_findings(self) -> list[str]:
        verdicts, control, compared = self.run.verdicts, self.run.control, len(self.run.arms) > 1
        if verdicts.empty and compared:
            return [f"No headline metric has a late value both in '{control}' and in another arm, so none is compared."]
        if verdicts.empty:
            return ["No headline metric has values in enough rounds to measure a drift."]
        window = (
            f"rounds {self.late_from} to {self.last_round}"
            if self.late_from < self.last_round
            else f"round {self.last_round}"
        )
        lines = [
            f"Against '{control}', in {window}:" if compared else "Change per round, with no control arm to say why:"
        ]
        for arm, rows in verdicts.groupby("arm", sort=False):
            by_metric = {row["metric"]: row for row in rows.to_dict("records")}
            lines.append(f"{arm}: {self._verdict([by_metric[name] for name in self.headline if name in by_metric])}.")
        if verdicts["seeds"].max() < 2:
            lines.append("One seed gives no interval, so these differences may be luck: set seeds to 3 or more.")
        return lines

    def _verdict(self, rows: list[Any]) -> str:
        stated = [row for row in rows if row["clear"] or row["seeds"] < 2]
        parts = [f"{self.meaning(row['metric']).label} {_change(row)}" for row in stated]
        tied = [row for row in rows if row not in stated and row["high"] - row["low"] < 1e-8 * abs(row["mean"])]
        parts += [
            f"{self.meaning(row['metric']).label} {number(row['mean'], True)} in every seed, with too few seeds to test"
            for row in tied
        ]
        if unclear := [self.meaning(row["metric"]).label for row in rows if row not in stated + tied]:
            parts.append(f"no clear change in {listed(unclear, 'or')}")
        return "; ".join(parts)


def _change(row: Any) -> str:
    """A direction is named only where it is clear."""
    direction = ("higher, " if row["mean"] > 0 else "lower, ") * bool(row["clear"])
    return direction + with_interval(row, signed=True)
