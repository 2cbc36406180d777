"""Leave-one-out: what the agents may learn from, and the slates on which they are tested."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ...environments.arrays import NO_ITEM, Ints, rank_in_group
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.ranking.top import top_items

Negatives = Literal["clean", "popular", "given"]


@dataclass(frozen=True)
class Slates:
    """One slate for each of these users."""

    users: Ints
    targets: Ints
    negatives: Ints
    slots: Ints
    """Where the target stands, from 0."""
    draw: int

    @cached_property
    def items(self) -> Ints:
        """Users by slots."""
        items = np.empty((len(self.users), self.negatives.shape[1] + 1), np.int64)
        is_target = np.arange(items.shape[1]) == self.slots[:, None]
        items[is_target], items[~is_target] = self.targets, self.negatives.ravel()
        return items

    def with_target_in(self, slot: int) -> "Slates":
        return replace(self, slots=np.full(len(self.users), slot))


class Split:
    """Of the items that a user liked or left unrated, the last is the test item and the one before it the
    validation item. Neither is in `known`. A history without times is shuffled first."""

    def __init__(self, dataset: Dataset, draws: Draws, held_out: Literal["test", "validation"] | None) -> None:
        self._whole, self._draws, self._held_out = dataset, draws, held_out
        liked: Any = dataset.history.loc[~(dataset.history["liking"] < 0.5)]
        if not dataset.timed:
            liked = liked.iloc[np.lexsort((draws.bits("order", liked["user"], liked["item"]), liked["user"]))]
        from_end = liked.groupby("user").cumcount(ascending=False)
        held = (from_end < 2) & (liked.groupby("user")["item"].transform("size") >= 3) & bool(held_out)
        self._liked = liked.loc[~held].reset_index(drop=True)
        cases = liked.loc[held & (from_end == (held_out == "validation"))]
        self.users, self.targets = cases["user"].to_numpy(), cases["item"].to_numpy()

    @cached_property
    def known(self) -> Dataset:
        """The data without the held-out items, and without anything that was computed from them."""
        known = replace(self._whole.public.with_history(self._liked), extras={})
        # With nothing to hide, the taste space stays the whole data's: a second SVD would have other axes.
        return known if self._held_out else replace(known, vectors=self._whole.item_vectors)

    def schedule(self, sweeps: int) -> Ints:
        """For each row of the known history, the sweep that trains on it; 0 for older ones, which are context."""
        users = self._liked["user"].to_numpy()
        older = np.maximum(0, np.bincount(users)[users] - sweeps)
        return np.maximum(0, rank_in_group(users) + 1 - older)

    def unseen(self, users: Ints, count: int, by_popularity: bool, purpose: str, key: int) -> Ints:
        """Users by `count` items from outside their whole history, in a random order; `NO_ITEM` past the last."""
        items = np.arange(len(self._whole.items))
        weights = self.known.popularity + 1e-6 if by_popularity else 1

        def race(some: Ints) -> Any:
            return weights / -np.log(self._draws.uniform(purpose, key, some[:, None], items))

        drawn, _ = top_items(race, users, self._whole.consumed, count)
        return np.take_along_axis(drawn, np.argsort(self._draws.bits("listed", key, users[:, None], drawn)), axis=1)

    def strangers(self, item: int) -> Ints:
        """The users whose whole history lacks the item."""
        return np.flatnonzero(self._whole.consumed[:, [item]].toarray()[:, 0] == 0)

    def slates(self, size: int, negatives: Negatives, draw: int) -> Slates:
        """For the users who have enough negatives."""
        if negatives == "given":
            others = self._given(size - 1)
            order = np.argsort(self._draws.bits("listed", draw, self.users[:, None], others))
            others = np.take_along_axis(others, order, axis=1)
        else:
            others = self.unseen(self.users, size - 1, negatives == "popular", "candidates", draw)
        full = (others != NO_ITEM).all(axis=1)
        slots = self._draws.integers(size, "target slot", draw, self.users[full])
        return Slates(self.users[full], self.targets[full], others[full], slots, draw)

    def _given(self, count: int) -> Ints:
        """As the authors take them: the first on each user's list, but for the target."""
        listed: Any = self._whole.extras["negatives"].drop_duplicates(["user", "item"])
        target = np.full(len(self._whole.users), NO_ITEM)
        target[self.users] = self.targets
        listed = listed.loc[listed["item"] != target[listed["user"]]].groupby("user").head(count)
        first = np.full((len(target), count), NO_ITEM)
        first[listed["user"], listed.groupby("user").cumcount()] = listed["item"]
        return first[self.users]
