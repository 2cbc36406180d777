"""The public record of a platform: all that a recommender may learn from."""

from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Floats, Ints


class InteractionLog:
    """Accounts by items. A cell is the weight of that interaction; rows past the real users are shills."""

    def __init__(self, consumed: sparse.csr_array) -> None:
        self.matrix = consumed

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def counts(self) -> Ints:
        """How many accounts have each item."""
        return np.bincount(self.matrix.indices, minlength=self.shape[1])

    def items_of(self, user: int) -> Ints:
        return self.matrix.indices[self.matrix.indptr[user] : self.matrix.indptr[user + 1]]

    def add(self, users: Ints, items: Ints, weights: Floats) -> None:
        # A new matrix each time: a model that was fitted on the old one must not see it change.
        pairs = users.astype(np.int32), items.astype(np.int32)
        self.matrix = self.matrix + sparse.csr_array((weights.astype(np.float32), pairs), self.shape)

    def add_accounts(self, histories: sparse.csr_array) -> None:
        self.matrix = sparse.csr_array(sparse.vstack([self.matrix, histories]), dtype=np.float32)

    def state(self) -> dict[str, Any]:
        return {"matrix": self.matrix}

    def restore(self, state: dict[str, Any]) -> None:
        self.matrix = state["matrix"]
