"""The people, the catalogue and the history that a world starts from."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import Floats, Ints, standardised, unit
from .embeddings import log_vectors, text_vectors

USER_GROUPS = ("niche", "middle", "mainstream")
USER_COLUMNS = ("user", "friend")
ITEM_COLUMNS = ("item",)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Users and items are known by their row, in id order; only `users.user` and `items.item` hold ids.

    - `users`: `user`, `profile` (text, may be empty), and optionally `activity` (0 to 1).
    - `items`: `item`, `title`, `categories` (joined by `|`), `description` (all text, may be empty), and
      optionally `appeal` (in standard deviations) and `arrival` (the first round in the catalogue).
    - `history`: `user`, `item`, `liking` (0 to 1; NaN if unrated), by user and oldest first, no pair twice.
    - `friendships`: `user`, `friend`, each pair once.
    - `extras`: further tables that came with the data, such as a paper's own test cases.
    - `vectors`, `tastes`: items and users in taste space. Tastes are given only where they are known.
    - `liking_from_counts`: the likings rank each user's plays or clicks, and nobody gave a rating.
    """

    users: pd.DataFrame
    items: pd.DataFrame
    history: pd.DataFrame
    friendships: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"user": [], "friend": []}, dtype=np.int32))
    extras: dict[str, pd.DataFrame] = field(default_factory=dict)
    noun: str = "item"
    timed: bool = True
    notes: tuple[str, ...] = ()
    vectors: Floats | None = None
    tastes: Floats | None = None
    liking_from_counts: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        own = {"users": self.users, "items": self.items, "history": self.history}
        return own | {"friendships": self.friendships} | self.extras

    @cached_property
    def digest(self) -> str:
        """A hash of the content, whatever files it came from."""
        digest = hashlib.sha256(self.noun.encode())
        for name, table in self.tables.items():
            digest.update(f"{name}{list(table.columns)}".encode())
            digest.update(np.asarray(pd.util.hash_pandas_object(table, index=False)).tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def consumed(self) -> sparse.csr_array:
        """Users by items: 1 where the item is in the user's starting history."""
        return self._matrix(np.ones(len(self.history), np.float32))

    @cached_property
    def popularity(self) -> Ints:
        """Each item's number of users at the start."""
        return np.bincount(self.history["item"].to_numpy(), minlength=len(self.items))

    @cached_property
    def in_tail(self) -> np.ndarray:
        """True outside the 20% of items most popular at the start."""
        tail = np.ones(len(self.items), bool)
        tail[np.argsort(-self.popularity, kind="stable")[: round(0.2 * len(tail))]] = False
        return tail

    @cached_property
    def appeal(self) -> Floats:
        """How much an item draws everyone: as given, or else its standardised log popularity."""
        if "appeal" in self.items:
            return self.items["appeal"].to_numpy(np.float32)
        return standardised(np.log1p(self.popularity))

    @cached_property
    def arrival(self) -> Ints:
        return np.asarray(self.items.get("arrival", np.zeros(len(self.items))), np.int64)

    @cached_property
    def history_popularity(self) -> Floats:
        """The mean popularity of each user's starting history; NaN without one."""
        sizes = np.diff(self.consumed.indptr)
        return (self.consumed @ self.popularity.astype(float)) / np.where(sizes, sizes, np.nan)

    @cached_property
    def user_groups(self) -> Ints:
        """Each user's place in `USER_GROUPS`: the lowest 20%, middle 60% and top 20% by the above."""
        known = self.history_popularity[~np.isnan(self.history_popularity)]
        low, high = np.quantile(known, [0.2, 0.8]) if len(known) else (0, 0)
        return 1 - (self.history_popularity < low) + (self.history_popularity > high)

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.history["user"].to_numpy(), np.arange(len(self.users) + 1))

    def history_of(self, user: int) -> pd.DataFrame:
        return self.history.iloc[self._starts[user] : self._starts[user + 1]]

    def items_of(self, user: int) -> Ints:
        """Oldest first."""
        return self._items[self._starts[user] : self._starts[user + 1]]

    @cached_property
    def _items(self) -> Ints:
        return self.history["item"].to_numpy()

    @cached_property
    def titles(self) -> list[str]:
        """What to call each item: its title, or else its id."""
        pairs = zip(self.items["title"].tolist(), self.items["item"].tolist(), strict=True)
        return [title or f"{self.noun} {item}" for title, item in pairs]

    @cached_property
    def categories(self) -> list[list[str]]:
        return [[name for name in names.split("|") if name] for names in self.items["categories"].tolist()]

    @cached_property
    def category_matrix(self) -> tuple[list[str], sparse.csr_array]:
        """The category names, and items by categories; each row with a category sums to 1."""
        names, columns = np.unique([name for row in self.categories for name in row], return_inverse=True)
        sizes = np.array([len(row) for row in self.categories])
        rows = np.repeat(np.arange(len(sizes)), sizes)
        shape = (len(sizes), len(names))
        return names.tolist(), sparse.csr_array((1 / sizes[rows], (rows, columns.astype(int))), shape)

    @cached_property
    def item_texts(self) -> list[str]:
        rows = zip(self.items["title"].tolist(), self.categories, self.items["description"].tolist(), strict=True)
        return [". ".join(filter(None, (title, ", ".join(kinds), about))) for title, kinds, about in rows]

    @cached_property
    def item_vectors(self) -> Floats:
        """Unit vectors from the items' texts or, where most have none, from the log."""
        if self.vectors is not None:
            return self.vectors
        return text_vectors(self.item_texts) if self.has_texts else log_vectors(self.consumed)

    @property
    def has_texts(self) -> bool:
        return 2 * sum(map(bool, self.item_texts)) > len(self.items)

    @cached_property
    def user_tastes(self) -> Floats:
        """Unit vectors: as known, or else the mean of the history, weighted by liking."""
        if self.tastes is not None:
            return self.tastes
        weights = np.nan_to_num(self.history["liking"].to_numpy(np.float32), nan=1.0)
        return unit(self._matrix(weights) @ self.item_vectors)

    @cached_property
    def public(self) -> Self:
        """What a platform can know: neither the true tastes nor the true appeal."""
        return replace(self, tastes=None, items=self.items.drop(columns="appeal", errors="ignore"))

    def with_history(self, history: pd.DataFrame) -> Self:
        """For a held-out split. Vectors that came from the log are dropped, or they would give the rest away."""
        return replace(self, history=history.reset_index(drop=True), vectors=self.vectors if self.has_texts else None)

    def subset(self, users: Ints, items: Ints) -> Self:
        """Keep these rows, given in ascending order."""
        places = dict.fromkeys(USER_COLUMNS, _places(users, len(self.users)))
        places |= dict.fromkeys(ITEM_COLUMNS, _places(items, len(self.items)))

        def kept(table: pd.DataFrame) -> pd.DataFrame:
            moved = {name: places[name][table[name].to_numpy()] for name in places if name in table}
            inside = np.all([np.ones(len(table), bool), *(place >= 0 for place in moved.values())], axis=0)
            return table.assign(**moved).loc[inside].reset_index(drop=True)

        return replace(
            self,
            users=self.users.iloc[users].reset_index(drop=True),
            items=self.items.iloc[items].reset_index(drop=True),
            history=kept(self.history),
            friendships=kept(self.friendships),
            extras={name: kept(table) for name, table in self.extras.items()},
            vectors=None if self.vectors is None else self.vectors[items],
            tastes=None if self.tastes is None else self.tastes[users],
        )

    def _matrix(self, values: Any) -> sparse.csr_array:
        pairs = self.history["user"].to_numpy(np.int32), self.history["item"].to_numpy(np.int32)
        return sparse.csr_array((values, pairs), self.shape)


def _places(kept: Ints, size: int) -> Ints:
    places = np.full(size, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places
