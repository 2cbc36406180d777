"""What every ranking model is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, JsonValue
from scipy import sparse

from ..arrays import Floats, Ints
from ..config import Config
from ..dataset import Dataset
from ..draws import Draws
from ..errors import InputError
from .top import top_items


class RankerConfig(Config):
    factors: int = Field(32, ge=1, le=1024, description="Size of the ALS and BPR factors.")
    neighbours: int = Field(100, ge=1, description="Similar items that item-kNN keeps for each item.")
    options: dict[str, JsonValue] = Field({}, description="Settings of a plug-in.")


class Ranker(ABC):
    """Scores every item for a user, from the interaction log and the items' public descriptions."""

    fitted: ClassVar[tuple[str, ...]] = ()
    """The attributes that `fit` sets: arrays, sparse arrays or JSON values. Checkpoints keep them."""

    def __init__(self, config: RankerConfig, dataset: Dataset, draws: Draws) -> None:
        self.config, self.dataset, self.draws = config, dataset, draws
        self.history_of: Callable[[int], Ints] = dataset.items_of
        """A real user's items, oldest first. On a platform it includes their picks so far."""

    @abstractmethod
    def fit(self, log: sparse.csr_array, round: int) -> None:
        """Learn from accounts by items. Called again, with a longer log, at each retraining."""

    @abstractmethod
    def scores(self, users: Ints, round: int) -> Floats:
        """A new array of these users by all items; higher is better."""

    def top(self, users: Ints, round: int, excluded: sparse.csr_array, count: int) -> tuple[Ints, Floats]:
        """The best items in the catalogue that a user's row of `excluded` allows, and their scores."""
        to_come = np.flatnonzero(self.dataset.arrival > round)

        def scores_of(some: Ints) -> Floats:
            scores = self.checked_scores(some, round)
            scores[:, to_come] = -np.inf
            return scores

        return top_items(scores_of, users, excluded, count)

    def checked_scores(self, users: Ints, round: int) -> Floats:
        """Scores that the caller may write to. A plug-in's are copied and checked."""
        if type(self).__module__.startswith("recdrift."):
            return np.asarray(self.scores(users, round), np.float32)
        scores, shape = np.array(self.scores(users, round), np.float32), (len(users), len(self.dataset.items))
        if scores.shape != shape or np.isnan(scores).any():
            problem = (
                "NaN among its scores" if scores.shape == shape else f"scores of shape {scores.shape}, not {shape}"
            )
            raise InputError(f"The ranker {type(self).__name__} gave {problem}.")
        return scores

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fitted}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
