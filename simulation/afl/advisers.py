"""The base and reward models: fitted once to the known history, and frozen."""

from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock

import numpy as np

from ...environments.arrays import Floats, Ints
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.plugins import resolve
from ...environments.ranking import RANKERS, Ranker, RankerConfig
from ...environments.ranking.sequential import SequentialRanker

_FITTING = Lock()


@dataclass(frozen=True)
class Adviser:
    """Equal advisers share one fit, so the arms of a study do not each train the same model."""

    name: str
    draws: Draws
    digest: str
    known: Dataset = field(compare=False)

    def scores(self, user: int, history: Ints) -> Floats:
        """Of all items. A sequential model reads the very history that the agents are shown."""
        with _FITTING:
            ranker = _fitted(self)
            if isinstance(ranker, SequentialRanker):
                return ranker.scores_after([history])[0]
            return ranker.checked_scores(np.array([user]), 0)[0]


@lru_cache(maxsize=8)
def _fitted(adviser: Adviser) -> Ranker:
    ranker: Ranker = resolve(adviser.name, RANKERS)(RankerConfig.model_construct(), adviser.known, adviser.draws)
    ranker.fit(adviser.known.consumed, 0)
    return ranker
