"""Ranking models with nothing to optimise."""

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, unit
from .base import Ranker


class RandomRanker(Ranker):
    """A fresh uniform order for each user and round."""

    def fit(self, log: sparse.csr_array, round: int) -> None:
        """Chance has nothing to learn."""

    def scores(self, users: Ints, round: int) -> Floats:
        # Multiplying odd numbers modulo 2**32 reorders the items' draws for each user, in one operation.
        by_user = self.draws.bits("random ranker user", round, users).astype(np.uint32) | 1
        by_item = self.draws.bits("random ranker item", round, np.arange(len(self.dataset.items)))
        return (by_user[:, None] * (by_item.astype(np.uint32) | 1)).view(np.int32).astype(np.float32)


class PopularityRanker(Ranker):
    """The same order for everyone: by total weight in the log."""

    fitted = ("totals",)

    def fit(self, log: sparse.csr_array, round: int) -> None:
        self.totals = np.asarray(log.sum(axis=0), np.float32)

    def scores(self, users: Ints, round: int) -> Floats:
        return np.tile(self.totals, (len(users), 1))


class ContentRanker(Ranker):
    """Cosine between an item's vector and the mean vector of the user's log."""

    fitted = ("profiles",)

    def fit(self, log: sparse.csr_array, round: int) -> None:
        self.profiles = unit(log @ self.dataset.item_vectors)

    def scores(self, users: Ints, round: int) -> Floats:
        return self.profiles[users] @ self.dataset.item_vectors.T
