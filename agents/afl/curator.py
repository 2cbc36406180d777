"""The feedback loop as a platform's recommender."""

import numpy as np

from ...environments.arrays import NO_ITEM, Ints
from ...environments.ranking.rerankers import Candidates
from ..decisions import Interaction
from ..recommender import Curator
from .loop import Loop, standing


class FeedbackLoopCurator(Curator):
    """Puts slates to a judge of its own until one is accepted, or `attempts` run out.

    The judge is not the user: it has the public history, and a reward model that is the likeness of an item to it.
    """

    def curate(self, candidates: Candidates, histories: list[Ints], slate: int) -> Ints:
        rows = np.flatnonzero(candidates.items[:, 0] != NO_ITEM).tolist()
        round, slates = candidates.round, np.full((len(candidates.users), slate), NO_ITEM, np.int32)
        ids = self.dataset.users["user"].iloc[candidates.users].tolist()
        luck = self.mind.draws.bits("afl order", round, candidates.users[:, None], candidates.items)
        loops = [self._loop(ids[row], histories[row], candidates.items[row], luck[row], slate) for row in rows]
        for row, items in zip(rows, self.mind.drive([self._slate(loop, round) for loop in loops]), strict=True):
            slates[row, : len(items)] = items
        return slates

    def _loop(self, user: str, history: Ints, ranked: Ints, luck: Ints, slate: int) -> Loop:
        """Candidates are shuffled, or a mind that favours the first would only copy the base model."""
        order = np.argsort(luck[ranked != NO_ITEM])
        shown, size, vectors = ranked[order], min(slate, len(order)), self.dataset.item_vectors
        likeness = vectors[shown] @ vectors[history].sum(axis=0)
        suggested, rewards = np.argsort(order)[:size].tolist(), standing(likeness, likeness)
        return Loop(self.mind, user, history, shown, suggested, rewards, size, "recommender")

    def _slate(self, loop: Loop, round: int) -> Interaction[Ints]:
        while loop.open and len(loop.memory) < self.config.attempts:
            # No verdict could change the last attempt, so none is paid for.
            yield from loop.iterate(round, judged=len(loop.memory) + 1 < self.config.attempts)
        return loop.candidates[[] if loop.failed else loop.memory[-1].offer]
