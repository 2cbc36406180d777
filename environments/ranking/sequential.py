"""Ranking by what tends to come next."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..arrays import NO_ITEM, Floats, Ints
from ..dataset import Dataset
from ..draws import Draws
from .base import Ranker, RankerConfig

WINDOW = 10
"""The latest items that a sequential model reads."""


class SequentialRanker(Ranker):
    """Reads the log in order of time. Like every ranker, it knows of a pick only once it has been retrained."""

    fitted = ("accounts", "items")

    def __init__(self, config: RankerConfig, dataset: Dataset, draws: Draws) -> None:
        super().__init__(config, dataset, draws)
        # The log's entries, by account and oldest first.
        self.accounts, self.items = np.zeros(0, np.int32), np.zeros(0, np.int32)

    @abstractmethod
    def learn(self, weights: Floats, round: int) -> None:
        """Fit to `accounts` and `items`, whose entries have these weights."""

    @abstractmethod
    def next_scores(self, windows: Ints) -> Floats:
        """Rows by all items. A row has `WINDOW` items, oldest first, and ends in `NO_ITEM` if it is short."""

    def fit(self, log: sparse.csr_array, round: int) -> None:
        self._extend(log, round)
        self.learn(log[self.accounts, self.items].astype(np.float32) if log.nnz else np.zeros(0, np.float32), round)

    def scores(self, users: Ints, round: int) -> Floats:
        users = users.astype(np.int32)
        ends = np.searchsorted(self.accounts, users, "right")
        starts = np.maximum(np.searchsorted(self.accounts, users), ends - WINDOW)
        places = starts[:, None] + np.arange(WINDOW)
        windows, inside = np.full(places.shape, NO_ITEM), places < ends[:, None]
        windows[inside] = self.items[places[inside]]
        return self.next_scores(windows)

    def scores_after(self, histories: Sequence[Sequence[int] | Ints]) -> Floats:
        """Histories by all items, for people who need not be in the log. Each history is oldest first."""
        windows = np.full((len(histories), WINDOW), NO_ITEM)
        for window, history in zip(windows, histories, strict=True):
            window[: len(history)] = history[-WINDOW:]
        return self.next_scores(windows)

    def _extend(self, log: sparse.csr_array, round: int) -> None:
        known = sparse.csr_array((np.ones(len(self.items), bool), (self.accounts, self.items)), log.shape)
        accounts, items = sparse.csr_array(log.astype(bool) > known).sorted_indices().nonzero()
        order = self.draws.uniform("shill order", round, accounts, items)  # only real users have a history
        starts = np.searchsorted(accounts, np.arange(len(self.dataset.users) + 1))
        places = np.zeros(log.shape[1])
        for user in np.flatnonzero(np.diff(starts) > 1).tolist():
            history, new = self.history_of(user), slice(starts[user], starts[user + 1])
            places[history] = np.arange(len(history))
            order[new] = places[items[new]]
        rows = np.lexsort((order, accounts))
        accounts, items = np.append(self.accounts, accounts[rows]), np.append(self.items, items[rows])
        rows = np.argsort(accounts, kind="stable")
        self.accounts, self.items = accounts[rows].astype(np.int32), items[rows].astype(np.int32)


class Transitions(SequentialRanker):
    """Counts how often one item comes within `WINDOW` steps after another. A user's latest items count most."""

    fitted = (*SequentialRanker.fitted, "follows", "totals")

    RECENCY_DECAY, DAMPING = 0.5, 0.25

    def learn(self, weights: Floats, round: int) -> None:
        size = len(self.dataset.items)
        self.totals = np.bincount(self.items, weights, size).astype(np.float32)
        follows = sparse.csr_array((size, size), dtype=np.float32)
        for step in range(1, WINDOW + 1):
            later = step + np.flatnonzero(self.accounts[step:] == self.accounts[:-step])
            follows += sparse.csr_array((weights[later], (self.items[later - step], self.items[later])), (size, size))
        # A popular item leads to everything, and follows everything.
        sources, targets = (sparse.diags_array(np.maximum(self.totals, 1) ** -power) for power in (0.5, self.DAMPING))
        self.follows = sparse.csr_array(sources @ follows @ targets)

    def next_scores(self, windows: Ints) -> Floats:
        rows, places = np.nonzero(windows != NO_ITEM)
        ages = (windows != NO_ITEM).sum(axis=1)[rows] - 1 - places
        recency = (self.RECENCY_DECAY**ages).astype(np.float32)
        recent = sparse.csr_array((recency, (rows, windows[rows, places])), (len(windows), len(self.totals)))
        # Popularity orders the items to which nothing in the window leads.
        return (recent @ self.follows).toarray() + self.totals * np.float32(1e-4 / max(1, self.totals.max()))
