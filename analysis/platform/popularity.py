"""How exposure and picks fall on the catalogue. Probes never count."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ive

from ...environments.dataset import USER_GROUPS
from ..measures import ALL, Values, ratio
from ..run import WorldTables


def gini(counts: Any) -> float:
    """sum((2i - n - 1) x_i) / (n sum(x)), with x ascending and zeros included: from 0 to 1 - 1/n."""
    ordered, n = np.sort(counts).astype(float), len(counts)
    return float(ratio((2 * np.arange(1, n + 1) - n - 1) @ ordered, n * ordered.sum()))


def uniform_gini(draws: float, items: int) -> float:
    """The Gini to expect of so many uniform draws: (1 - 1/n) exp(-2m) (I0(2m) + I1(2m)), for a mean count m.

    It follows from the mean absolute difference of two Poisson counts.
    """
    return float((1 - 1 / items) * ive([0, 1], 2 * draws / items).sum()) if draws else np.nan


def by_round(world: WorldTables, table: Any) -> list[slice]:
    """A table's rows in each round from 1."""
    bounds = np.searchsorted(table["round"].to_numpy(), np.arange(1, world.rounds + 2))
    return list(map(slice, bounds[:-1], bounds[1:]))


def concentration(world: WorldTables) -> Iterator[Values]:
    """Ginis and `coverage`, each from 0 to 1, over the items that have arrived by that round."""
    exposure, arrival = world.table("exposure", ["round", "item", "shown", "picked"]), world.dataset.arrival
    rounds, items = np.arange(1, world.rounds + 1), exposure["item"].to_numpy()
    for name, column in (("exposure", "shown"), ("pick", "picked")):
        amounts, total, rows = exposure[column].to_numpy(), np.zeros(len(arrival)), []
        for round, cells in enumerate(by_round(world, exposure), 1):
            counts = np.bincount(items[cells], amounts[cells], len(arrival))
            total += counts
            counts, so_far = counts[arrival <= round], total[arrival <= round]
            rows.append((gini(counts), uniform_gini(counts.sum(), len(counts)), gini(so_far), (counts > 0).mean()))
        now, uniform, cumulative, covered = np.array(rows).T
        yield Values(f"{name}_gini", rounds, now)
        yield Values(f"{name}_gini_uniform", rounds, uniform)
        yield Values(f"{name}_gini_cumulative", rounds, cumulative)
        if name == "exposure":
            yield Values("coverage", rounds, covered)


class ByGroup:
    """Sums of a table's columns by round, for all users and for each user group."""

    def __init__(self, world: WorldTables, table: Any) -> None:
        self.rounds = np.arange(1, world.rounds + 1)
        groups = world.dataset.user_groups[table["user"].to_numpy()]
        self._cells = (table["round"].to_numpy(np.int64) - 1) * len(USER_GROUPS) + groups

    def total(self, values: Any) -> np.ndarray:
        """Groups by rounds, with all users first. Nulls count as 0."""
        weights = np.nan_to_num(np.asarray(values, float))
        sums = np.bincount(self._cells, weights, len(self.rounds) * len(USER_GROUPS)).reshape(len(self.rounds), -1)
        return np.vstack([sums.sum(axis=1), sums.T])

    def ratio(self, metric: str, numerator: Any, denominator: Any) -> Iterator[Values]:
        return self.values(metric, ratio(self.total(numerator), self.total(denominator)))

    def values(self, metric: str, table: np.ndarray) -> Iterator[Values]:
        return (Values(metric, self.rounds, row, group) for group, row in zip((ALL, *USER_GROUPS), table, strict=True))


def slates(world: WorldTables) -> Iterator[Values]:
    """Means over impressions, by user group too.

    - `tail_share`, `repeat_share`: 0 to 1. The latter is among users who had a slate in the round before.
    - `mean_popularity`: in users of the starting history.
    - `popularity_lift`: (shown - history) / history, each a mean over the group's users; -1 or more.
    - `pick_rate`: picks / (picks + declines). A failed decision is neither.
    """
    visits: Any = world.table("visits", ["round", "user", "shown", "picked", "repeats", "popularity", "in_tail"])
    sums, shown = ByGroup(world, visits), visits["shown"].to_numpy()
    if len(world.dataset.history):  # without one, the head would be the first fifth of the ids
        yield from sums.ratio("tail_share", visits["in_tail"], shown)
        yield from sums.ratio("mean_popularity", visits["popularity"], shown)
    yield from sums.ratio("repeat_share", visits["repeats"], shown * visits["repeats"].notna())
    yield from sums.ratio("pick_rate", visits["picked"].fillna(False), visits["picked"].notna())
    history = world.dataset.history_popularity[visits["user"].to_numpy()]
    yield from sums.ratio("popularity_lift", visits["popularity"] / shown - history, history)
