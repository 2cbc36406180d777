"""Matrix factorisation by pairwise ranking."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..arrays import Floats, Ints, blocks, dots
from .factors import FactorModel


class BPR(FactorModel):
    """Bayesian personalised ranking (Rendle et al., 2009), with uniform negatives and Adam."""

    RATE, PENALTY = 0.01, 0.02
    FIRST_EPOCHS, LATER_EPOCHS = 60, 4
    BATCH, FEWEST_STEPS = 4096, 16
    """A small log is cut into smaller batches, or its epochs would be too few steps to learn anything."""

    def fit(self, log: sparse.csr_array, round: int) -> None:
        epochs = self.FIRST_EPOCHS if self._grow(log) else self.LATER_EPOCHS
        batches = blocks(log.nnz, min(self.BATCH, 1 + log.nnz // self.FEWEST_STEPS))
        pairs, generator = log.tocoo(), self.draws.generator("bpr", round)
        optimisers = [_Adam(each, self.RATE, epochs * len(batches)) for each in (self.user_factors, self.item_factors)]
        for _ in range(epochs if log.nnz else 0):
            order = generator.permutation(log.nnz)
            users, liked = pairs.row[order], pairs.col[order]
            others = generator.integers(len(self.item_factors), size=log.nnz)
            weights = pairs.data[order] * (log[users, others] == 0)
            for batch in batches:
                self._step(users[batch], liked[batch], others[batch], weights[batch], *optimisers)

    def _step(
        self, users: Ints, liked: Ints, others: Ints, weights: Floats, by_user: "_Adam", by_item: "_Adam"
    ) -> None:
        user, gap = self.user_factors.take(users, 0), self.item_factors.take(liked, 0)
        gap -= self.item_factors.take(others, 0)
        error = (weights * expit(-dots(user, gap)))[:, None]
        by_user.ascend(users[:, None], error, gap, self.PENALTY)
        by_item.ascend(np.column_stack([liked, others]), np.hstack([error, -error]), user, self.PENALTY)


class _Adam:
    """Adam on the rows that a batch touches, so that a step's cost does not grow with the users.

    The rate falls to zero over `length` steps, so that the factors settle.
    """

    def __init__(self, values: Floats, rate: float, length: int) -> None:
        self.values, self.rate, self.length, self.steps = values, rate, length, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def ascend(self, rows: Ints, scales: Floats, directions: Floats, penalty: float) -> None:
        """Each pair pulls its `rows` along its direction, by their `scales`, and towards zero by the penalty."""
        self.steps += 1
        touched, place, counts = np.unique(rows.ravel(), return_inverse=True, return_counts=True)
        summing = sparse.csc_array((scales.ravel(), place, np.arange(0, rows.size + 1, rows.shape[1])))
        values = self.values.take(touched, 0)
        gradient = summing @ directions - penalty * counts.astype(np.float32)[:, None] * values
        self.mean[touched] = mean = 0.9 * self.mean.take(touched, 0) + 0.1 * gradient
        self.square[touched] = square = 0.999 * self.square.take(touched, 0) + 0.001 * gradient**2
        rate = self.rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        rate *= 1 - (self.steps - 1) / self.length
        self.values[touched] = values + rate * mean / (np.sqrt(square) + 1e-8)
