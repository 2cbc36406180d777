"""Fixes for bias that reorder a ranking model's candidates. At strength 0 each changes nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import NO_ITEM, Floats, Ints, dots
from ..dataset import Dataset
from ..draws import Draws
from .base import RankerConfig
from .simple import RandomRanker

RERANKERS = {
    "tail_boost": "environments.ranking.rerankers:TailBoost",
    "diversity": "environments.ranking.rerankers:Diversity",
    "calibration": "environments.ranking.rerankers:Calibration",
    "exploration": "environments.ranking.rerankers:Exploration",
}


@dataclass(frozen=True)
class Candidates:
    """Some users' best items and their scores, best first, ending in `NO_ITEM` where they ran out."""

    round: int
    users: Ints
    items: Ints
    scores: Floats
    log: sparse.csr_array
    excluded: sparse.csr_array

    @property
    def relevance(self) -> Floats:
        """Scores scaled to run from 0 to 1 in each row; minus infinity for `NO_ITEM`."""
        real = self.items != NO_ITEM
        scores = np.where(real, self.scores, np.where(real[:, :1], self.scores[:, :1], 0)).astype(float)
        low = scores.min(axis=1, keepdims=True)
        return np.where(real, (scores - low) / np.maximum(scores[:, :1] - low, 1e-30), -np.inf)


class Reranker(ABC):
    def __init__(self, config: RankerConfig, dataset: Dataset, draws: Draws) -> None:
        self.config, self.dataset, self.draws = config, dataset, draws

    @abstractmethod
    def rerank(self, candidates: Candidates, slate: int, strength: float) -> Ints:
        """Users by `slate` items."""


class TailBoost(Reranker):
    """Sorts by relevance + strength x (1 if the item is in the tail), so at 1 the tail comes first."""

    def rerank(self, candidates: Candidates, slate: int, strength: float) -> Ints:
        worth = candidates.relevance + strength * (1 + 1e-9) * self.dataset.in_tail[candidates.items]
        return np.take_along_axis(candidates.items, np.argsort(-worth, axis=1, kind="stable")[:, :slate], 1)


class Diversity(Reranker):
    """Maximal marginal relevance: each slot goes to the best item, less its likeness to those above."""

    def rerank(self, candidates: Candidates, slate: int, strength: float) -> Ints:
        filling = _Filling(candidates, slate)
        vectors = self.dataset.item_vectors[candidates.items]
        likeness = np.zeros(candidates.items.shape, np.float32)
        for slot in range(slate):
            chosen = filling.take(slot, -likeness, strength)
            to_chosen = dots(vectors, vectors[chosen][:, None])
            likeness = np.maximum(likeness, to_chosen) if slot else to_chosen
        return filling.slates


class Calibration(Reranker):
    """Each slot goes to the best item, less the KL divergence of the slate's categories from the user's.

    After Steck (2018). Where items have no categories, head and tail serve as the two categories.
    """

    def rerank(self, candidates: Candidates, slate: int, strength: float) -> Ints:
        names, kinds = self.dataset.category_matrix
        if not names:
            kinds = sparse.csr_array(np.column_stack([self.dataset.in_tail, ~self.dataset.in_tail]), dtype=float)
        wanted = (candidates.log[candidates.users] @ kinds).toarray()
        wanted /= np.maximum(wanted.sum(axis=1, keepdims=True), 1e-12)
        # Only an item's own categories change the divergence, so work on those cells alone.
        cells = kinds[candidates.items.ravel()].tocoo()
        user = cells.row // candidates.items.shape[1]
        share = wanted[user, cells.col]
        filling, offered = _Filling(candidates, slate), np.zeros_like(wanted)
        for slot in range(slate):
            before = 0.99 * offered[user, cells.col] / (slot + 1) + 0.01 * share + 1e-12
            gains = share * np.log1p(0.99 * cells.data / (slot + 1) / before)
            gain = np.bincount(cells.row, gains, candidates.items.size).reshape(candidates.items.shape)
            offered += kinds[candidates.items[filling.take(slot, gain, strength)]].toarray()
        return filling.slates


class Exploration(Reranker):
    """Each slot goes, with chance `strength`, to a uniformly drawn item that the user may be shown."""

    def rerank(self, candidates: Candidates, slate: int, strength: float) -> Ints:
        users, round = candidates.users, candidates.round
        slates = candidates.items[:, :slate]
        drawn, _ = RandomRanker(self.config, self.dataset, self.draws).top(users, round, candidates.excluded, 2 * slate)
        drawn[(drawn[:, :, None] == slates[:, None, :]).any(axis=2)] = NO_ITEM
        drawn = np.take_along_axis(drawn, np.argsort(drawn == NO_ITEM, axis=1, kind="stable")[:, :slate], 1)
        explore = self.draws.uniform("explore", round, users[:, None], np.arange(slate)) < strength
        return np.where(explore & (drawn != NO_ITEM), drawn, slates)


class _Filling:
    """Slates that are filled greedily, one slot at a time."""

    def __init__(self, candidates: Candidates, slate: int) -> None:
        self.items, self.relevance = candidates.items, candidates.relevance
        self.slates = np.full((len(self.items), slate), NO_ITEM, np.int32)

    def take(self, slot: int, bonus: np.ndarray, strength: float) -> tuple[Ints, Ints]:
        chosen = np.arange(len(self.items)), _blend(self.relevance, bonus, strength).argmax(axis=1)
        self.slates[:, slot] = np.where(np.isfinite(self.relevance[chosen]), self.items[chosen], NO_ITEM)
        self.relevance[chosen] = -np.inf
        return chosen


def _blend(relevance: Floats, bonus: np.ndarray, strength: float) -> Floats:
    # The floor keeps relevance as the tie-break at strength 1, and minus infinity as it is.
    return max(1 - strength, 1e-9) * relevance + strength * bonus
