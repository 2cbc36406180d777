"""Means, paired differences and slopes, with 95% intervals whose unit is the seed or the case."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ..environments.arrays import blocks

KEYS = ["arm", "round", "metric", "group"]
PUBLISHED = [*KEYS, "mean", "low", "high"]


def across_seeds(metrics: pd.DataFrame, most_tied: float = 3) -> pd.DataFrame:
    """`mean`, `low`, `high`, `seeds`, and `p` against zero. One seed gives no interval and no `p`.

    A few values of a coarse metric are often equal by chance: up to `most_tied` of them get the sign test.
    """
    table: Any = metrics.groupby(KEYS, sort=False)["value"].agg(["mean", "std", "count"]).reset_index()
    error = table["std"] / np.sqrt(table["count"])
    freedom = table["count"].where(table["count"] > 1) - 1
    half = stdtrit(freedom, 0.975) * error
    t = (table["mean"].abs() / error).where(table["mean"] != 0, 0)
    table = table.assign(low=table["mean"] - half, high=table["mean"] + half, seeds=table["count"])
    tied = (t > 1e9) & (table["count"] <= most_tied)
    p = np.where(tied, 2.0 ** (1 - table["count"]), 2 * stdtr(freedom, -t))
    return table.assign(p=p).drop(columns=["std", "count"])


def paired(metrics: pd.DataFrame, control: str) -> pd.DataFrame:
    """Each other arm's values, less the control's under the same seed, and in the same `case` if they have one."""
    is_control = metrics["arm"] == control
    baseline = metrics.loc[is_control].drop(columns="arm")
    shared = [key for key in ("seed", "round", "metric", "group", "case") if key in metrics]
    both = metrics.loc[~is_control].merge(baseline, on=shared, suffixes=("", "_0"))
    return both.assign(value=both["value"] - both["value_0"]).drop(columns="value_0")


def over_rounds(metrics: pd.DataFrame, times: Any, late_from: int, last: int) -> pd.DataFrame:
    """For each seed, as rows of round `last`: `METRIC_slope`, the least-squares change per round against
    `times`, and `METRIC_late`, the mean from round `late_from` on."""
    series = ["arm", "seed", "metric", "group"]
    table: Any = metrics.assign(time=times).loc[metrics["round"] <= last]
    by_series = table.groupby(series, sort=False)
    offset = table["time"] - by_series["time"].transform("mean")
    change = table["value"] - by_series["value"].transform("first")
    terms = table.assign(
        product=offset * change, square=offset**2, late=table["value"].where(table["round"] >= late_from)
    )
    means = terms.groupby(series, sort=False)[["product", "square", "late"]].mean().reset_index()
    slope = means["product"] / means["square"].where(means["square"] > 1e-12)
    derived = [
        means[series].assign(metric=means["metric"] + suffix, round=last, value=value)
        for suffix, value in (("_slope", slope), ("_late", means["late"]))
    ]
    return pd.concat(derived, ignore_index=True).dropna()


def holm(p: Any) -> np.ndarray:
    """Holm's adjustment of a family of p-values. A missing one stays missing, and counts in the family."""
    p = np.asarray(p, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def judged(rows: Any) -> pd.DataFrame:
    """One family of verdicts: `p` after Holm's adjustment, and `clear` where that holds at 5%."""
    adjusted = holm(rows["p"])
    return rows.assign(p=adjusted, clear=adjusted < 0.05).reset_index(drop=True)


def bootstrap(values: Any, seed: int = 0, draws: int = 2000) -> np.ndarray:
    """The ends of a 95% percentile interval for the mean of independent cases, such as the users of a fixed test
    set. Given cases by series, those of each series."""
    values = np.asarray(values, float)
    if (size := len(values)) < 2:
        return np.full((2, *values.shape[1:]), np.nan)
    generator, means = np.random.default_rng(seed), []
    for block in blocks(draws, max(1, (1 << 20) // size)):
        rows = np.arange(block.stop - block.start)[:, None]
        drawn = rows * size + generator.integers(size, size=(len(rows), size))
        means.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) @ values / size)
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0)


def across_cases(scores: pd.DataFrame) -> pd.DataFrame:
    """As `across_seeds`, for rows with a `case` and a `value`: the bounds are bootstrapped over cases, `seeds`
    counts cases, and `p` is the t test's. A case that several seeds share counts once, with its mean.

    Cases that all score alike, as few do on a rare event, give the bootstrap nothing to go on: so no interval,
    and the sign test's `p` however many they are.
    """
    cases: Any = scores.dropna(subset="value").groupby([*KEYS, "case"], sort=False)["value"].mean().reset_index()
    series = [values.to_numpy(float) for _, values in cases.groupby(KEYS, sort=False)["value"]]
    sizes, bounds = np.array(list(map(len, series))), np.empty((len(series), 2))
    for size in np.unique(sizes):  # series of one size are resampled together
        alike = np.flatnonzero(sizes == size)
        bounds[alike] = bootstrap(np.column_stack([series[place] for place in alike])).T
    bounds[np.isclose(bounds[:, 0], bounds[:, 1], rtol=1e-12, atol=1e-12)] = np.nan
    return across_seeds(cases, most_tied=np.inf).assign(low=bounds[:, 0], high=bounds[:, 1])


def across_units(scores: Any, metrics: Any, compared: Callable[[Any], Any] = lambda rows: rows) -> pd.DataFrame:
    """Across cases for the metrics that have `scores`, and across seeds for the rest, such as the failure rate.
    `compared` turns the values of both into differences."""
    caseless = metrics.loc[~metrics["metric"].isin(scores["metric"].unique())]
    return pd.concat([across_cases(compared(scores)), across_seeds(compared(caseless))], ignore_index=True)
