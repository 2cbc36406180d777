"""What a metric is: a name with a meaning, and a value for each round and group."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

ALL = "all"
COLUMNS = ["arm", "seed", "round", "metric", "group", "value"]


@dataclass(frozen=True)
class Values:
    """A metric's values in some rounds of one world. NaN stands for no value, and is left out."""

    metric: str
    rounds: Any
    values: Any
    group: str = ALL


@dataclass(frozen=True)
class Meaning:
    label: str
    """For a figure's title and a sentence, in lower case."""
    text: str
    neutral: float | None = None
    """The value that means no bias, if there is one."""
    bounds: tuple[float, float] | None = None
    """Its range, which a figure's axis keeps to, however wide the bands of a few seeds are."""


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    denominator = np.asarray(denominator, float)
    return np.asarray(numerator, float) / np.where(denominator != 0, denominator, np.nan)


def metrics_frame(measured: Iterable[tuple[str, int, Values]]) -> pd.DataFrame:
    """From each world's arm, seed and values."""
    labels, rounds, values = [], [np.zeros(0, int)], [np.zeros(0)]
    for arm, seed, series in measured:
        labels.append((arm, seed, series.metric, str(series.group)))
        at, numbers = np.broadcast_arrays(np.atleast_1d(series.rounds), np.asarray(series.values, float))
        rounds.append(at[np.isfinite(numbers)].astype(int))
        values.append(numbers[np.isfinite(numbers)])
    table = pd.DataFrame(labels, columns=["arm", "seed", "metric", "group"])
    table = table.iloc[np.repeat(np.arange(len(table)), [len(at) for at in rounds[1:]])].reset_index(drop=True)
    return table.assign(round=np.concatenate(rounds), value=np.concatenate(values)).loc[:, COLUMNS]
