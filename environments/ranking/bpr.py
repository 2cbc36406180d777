"""Matrix factorisation by pairwise ranking."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..arrays import Floats, Ints, blocks, dots
from .factors import FactorModel


class BPR(FactorModel):
    """Bayesian personalised ranking (Rendle et al., 2009), with uniform negatives and Adam."""

    RATE, PENALTY, BATCH = 0.005, 0.01, 4096
    FIRST_EPOCHS, LATER_EPOCHS = 40, 2

    def fit(self, log: sparse.csr_array, round: int) -> None:
        epochs = self.FIRST_EPOCHS if self._grow(log) else self.LATER_EPOCHS
        pairs, generator = log.tocoo(), self.draws.generator("bpr", round)
        optimisers = _Adam(self.user_factors, self.RATE), _Adam(self.item_factors, self.RATE)
        for _ in range(epochs if log.nnz else 0):
            order = generator.permutation(log.nnz)
            users, liked = pairs.row[order], pairs.col[order]
            others = generator.integers(len(self.item_factors), size=log.nnz)
            weights = pairs.data[order] * (log[users, others] == 0)
            for batch in blocks(log.nnz, self.BATCH):
                self._step(users[batch], liked[batch], others[batch], weights[batch], *optimisers)

    def _step(
        self, users: Ints, liked: Ints, others: Ints, weights: Floats, by_user: "_Adam", by_item: "_Adam"
    ) -> None:
        user, good, bad = self.user_factors[users], self.item_factors[liked], self.item_factors[others]
        error = (weights * expit(-dots(user, good - bad)))[:, None]
        by_user.ascend(users, error * (good - bad) - self.PENALTY * user)
        gradients = np.vstack([error * user - self.PENALTY * good, -error * user - self.PENALTY * bad])
        by_item.ascend(np.concatenate([liked, others]), gradients)


class _Adam:
    """Adam on the rows that a batch touches, so that a step's cost does not grow with the users."""

    def __init__(self, values: Floats, rate: float) -> None:
        self.values, self.rate, self.steps = values, rate, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def ascend(self, rows: Ints, gradients: Floats) -> None:
        self.steps += 1
        touched, place = np.unique(rows, return_inverse=True)
        summing = sparse.csc_array((np.ones(len(rows), np.float32), place, np.arange(len(rows) + 1)))
        gradient = summing @ gradients
        self.mean[touched] = mean = 0.9 * self.mean[touched] + 0.1 * gradient
        self.square[touched] = square = 0.999 * self.square[touched] + 0.001 * gradient**2
        rate = self.rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.values[touched] += rate * mean / (np.sqrt(square) + 1e-8)
