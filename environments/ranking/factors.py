"""Matrix factorisation. Each retraining starts from the last factors, as a live platform's would."""

import warnings

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from ..dataset import Dataset
from ..draws import Draws
from .base import Ranker, RankerConfig
from .top import top_products


class FactorModel(Ranker):
    fitted = ("user_factors", "item_factors")

    def __init__(self, config: RankerConfig, dataset: Dataset, draws: Draws) -> None:
        super().__init__(config, dataset, draws)
        self.user_factors = self._random("user factors", 0)
        self.item_factors = self._random("item factors", len(dataset.items))

    def scores(self, users: Ints, round: int) -> Floats:
        return self.user_factors[users] @ self.item_factors.T

    def top(self, users: Ints, round: int, excluded: sparse.csr_array, count: int) -> tuple[Ints, Floats]:
        available = np.flatnonzero(self.dataset.arrival <= round)
        return top_products(self.user_factors, self.item_factors, users, available, excluded, count)

    def _grow(self, log: sparse.csr_array) -> bool:
        """Give new accounts their factors. True on the first fit."""
        known, accounts = len(self.user_factors), len(log.indptr) - 1
        if accounts > known:
            self.user_factors = np.vstack([self.user_factors, self._random("user factors", accounts - known)])
        return known == 0

    def _random(self, purpose: str, rows: int) -> Floats:
        return self.draws.generator(purpose).standard_normal((rows, self.config.factors), np.float32) * 0.01


class ALS(FactorModel):
    """Implicit-feedback alternating least squares (Hu, Koren and Volinsky, 2008)."""

    CONFIDENCE, PENALTY = 4.0, 3.0
    FIRST_ITERATIONS, LATER_ITERATIONS = 15, 2

    def fit(self, log: sparse.csr_array, round: int) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        iterations = self.FIRST_ITERATIONS if self._grow(log) else self.LATER_ITERATIONS
        # Scaled by the length of a typical row: a fixed penalty shrinks a small log's factors to zero.
        penalty = self.PENALTY * max(1, log.nnz / len(self.user_factors)) ** 0.5
        # Each row is solved alone, so the number of threads changes nothing. 0 is all that OpenMP may use.
        threads = 0 if log.nnz > 100_000 else 1
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # advice on BLAS threads
            model = AlternatingLeastSquares(
                self.config.factors, penalty, self.CONFIDENCE, iterations=iterations, num_threads=threads
            )
        model.user_factors, model.item_factors = self.user_factors, self.item_factors  # fitted in place
        model.fit(sparse.csr_matrix(log), show_progress=False)
