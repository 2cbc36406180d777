"""Matrix factorisation. Each retraining starts from the last factors, as a live platform's would."""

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
