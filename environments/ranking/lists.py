"""Rankers that speak in ids and return lists: the easy way to bring your own."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import NO_ITEM, Floats, Ints, blocks
from ..errors import InputError
from .base import Ranker

USERS_AT_ONCE = 256


@dataclass(frozen=True)
class Visit:
    user: str
    history: list[str]
    """Oldest first, with the picks so far."""
    exclude: frozenset[str]
    """What may not be shown: consumed, cooling down, or not in the catalogue yet."""


class ListRanker(Ranker):
    def train(self, interactions: pd.DataFrame) -> None:
        """Learn from the columns `user`, `item` and `weight`: at the start, and at each retraining."""

    @abstractmethod
    def recommend(self, visits: Sequence[Visit], count: int) -> Sequence[Sequence[str]]:
        """For each visit, `count` item ids, best first; fewer only where the catalogue runs out."""

    @property
    def name(self) -> str:
        return f"The ranker {type(self).__name__}"

    @cached_property
    def _items(self) -> pd.Index:
        return pd.Index(self.dataset.items["item"])

    def interactions(self, log: sparse.csr_array) -> pd.DataFrame:
        cells, users = log.tocoo(), self.dataset.users["user"].tolist()
        accounts = np.array([*users, *(f"shill-{n + 1}" for n in range(log.shape[0] - len(users)))], object)
        return pd.DataFrame({"user": accounts[cells.row], "item": self._items[cells.col], "weight": cells.data})

    def fit(self, log: sparse.csr_array, round: int) -> None:
        self.train(self.interactions(log))

    def scores(self, users: Ints, round: int) -> Floats:
        size = len(self._items)
        items, scores = self.top(users, round, sparse.csr_array(self.dataset.shape), size)
        table = np.full((len(users), size + 1), -np.inf, np.float32)  # the last column takes NO_ITEM
        np.put_along_axis(table, items, scores, axis=1)
        return table[:, :size]

    def top(self, users: Ints, round: int, excluded: sparse.csr_array, count: int) -> tuple[Ints, Floats]:
        self.round = round
        ids, to_come = self._items.to_numpy(), np.flatnonzero(self.dataset.arrival > round)
        slates = np.full((len(users), count), NO_ITEM, np.int32)
        for block in blocks(len(users), USERS_AT_ONCE):
            visits = [
                Visit(name, ids[self.history_of(user)].tolist(), frozenset([*ids[barred], *ids[to_come]]))
                for user, name, barred in zip(
                    users[block],
                    self.dataset.users["user"].iloc[users[block]],
                    excluded[users[block]].tolil().rows,
                    strict=True,
                )
            ]
            for slate, rows in zip(
                slates[block], self.checked(visits, self.recommend(visits, count), count), strict=True
            ):
                slate[: len(rows)] = rows
        return slates, np.where(slates == NO_ITEM, -np.inf, -np.arange(count)).astype(np.float32)

    def checked(self, visits: Sequence[Visit], lists: Sequence[Sequence[str]], count: int) -> list[list[int]]:
        """The lists as rows of the catalogue."""
        if not isinstance(lists, list | tuple | np.ndarray) or len(lists) != len(visits):
            raise InputError(f"{self.name} must return one list for each of the {len(visits)} users asked about.")
        return [self._rows(visit, items, count) for visit, items in zip(visits, lists, strict=True)]

    def _rows(self, visit: Visit, items: Sequence[str], count: int) -> list[int]:
        wanted = min(count, len(self._items) - len(visit.exclude))
        if not isinstance(items, list | tuple | np.ndarray | pd.Index):
            problem = f"a {type(items).__name__}, not a list"
        elif unknown := [item for item in items if not isinstance(item, str) or item not in self._items]:
            problem = f"the unknown item {unknown[0]!r}" + "; ids are text" * (not isinstance(unknown[0], str))
        elif barred := [item for item in items if item in visit.exclude]:
            problem = f"the excluded item '{barred[0]}'"
        elif len(set(items)) < len(items):
            problem = "an item twice"
        elif len(items) != wanted:
            problem = f"{len(items)} items, not {wanted}"
        else:
            return [self._items.get_loc(item) for item in items]
        raise InputError(f"{self.name} gave user '{visit.user}' {problem}.")
