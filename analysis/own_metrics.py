"""Metrics that a scenario brings with it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from ..environments.errors import InputError
from ..environments.plugins import blaming_plugins, load_plugin
from .measures import Values
from .run import WorldTables


class Metric(ABC):
    @abstractmethod
    def measure(self, world: WorldTables) -> Iterable[Values]:
        """Values for one arm under one seed. Intervals and effects follow from them as for any metric."""


def own_values(name: str, world: WorldTables) -> Iterator[Values]:
    with blaming_plugins():
        measured = list(load_plugin(name, Metric)().measure(world))
    for series in measured:
        if not isinstance(series, Values):
            raise InputError(f"The metric {name} must yield Values(metric, rounds, values).")
        rounds, values = np.atleast_1d(series.rounds), np.atleast_1d(series.values)
        if series.metric in world.run.analysis.known_meanings():
            problem = f"the name '{series.metric}', which a built-in metric has"
        elif values.dtype.kind not in "biuf" or values.shape != rounds.shape:
            problem = f"values that are not one number for each of its {len(rounds)} rounds"
        elif not np.isin(rounds, np.arange(world.rounds + 1)).all() or len(np.unique(rounds)) < len(rounds):
            problem = "a round twice, or one that the run does not have"
        elif sum((other.metric, other.group) == (series.metric, series.group) for other in measured) > 1:
            problem = f"'{series.metric}' twice for one group"
        else:
            yield series
            continue
        raise InputError(f"The metric {name} gave {problem}.")
