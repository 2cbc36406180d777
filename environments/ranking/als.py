"""Matrix factorisation by alternating least squares."""

import warnings
from collections.abc import Callable

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse

from ..arrays import Floats, blocks
from ..machine import side_by_side
from .factors import FactorModel

LONG_ROW = 2000
"""Entries from which a row is solved exactly. That reads each factor once, and conjugate gradients four times: which
is most of the time once the users' factors no longer fit in the processor's cache."""


class ALS(FactorModel):
    """Implicit-feedback alternating least squares (Hu, Koren and Volinsky, 2008)."""

    CONFIDENCE, PENALTY = 4.0, 3.0
    FIRST_ITERATIONS, LATER_ITERATIONS = 15, 2

    def fit(self, log: sparse.csr_array, round: int) -> None:
        iterations = self.FIRST_ITERATIONS if self._grow(log) else self.LATER_ITERATIONS
        # Scaled by the length of a typical row: a fixed penalty shrinks a small log's factors to zero.
        penalty = self.PENALTY * max(1, log.nnz / len(self.user_factors)) ** 0.5
        # Each row is solved alone, so the number of threads changes nothing. 0 is all that OpenMP may use.
        threads = 0 if log.nnz > 100_000 else 1
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # advice on BLAS threads
            model = _Model(self.config.factors, penalty, self.CONFIDENCE, iterations=iterations, num_threads=threads)
        model.user_factors, model.item_factors = self.user_factors, self.item_factors  # fitted in place
        model.fit(sparse.csr_matrix(log), show_progress=False)


class _Model(AlternatingLeastSquares):
    @property
    def solver(self) -> Callable[..., None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._solve

    def _solve(
        self, confidence: sparse.csr_matrix, own: Floats, other: Floats, penalty: float, num_threads: int
    ) -> None:
        long = np.diff(confidence.indptr) >= LONG_ROW
        if not long.any():
            return super().solver(confidence, own, other, penalty, num_threads=num_threads)
        short = own[~long]
        super().solver(confidence[~long], short, other, penalty, num_threads=num_threads)
        own[~long], own[long] = short, solved_exactly(confidence, np.flatnonzero(long).tolist(), other, penalty)


def solved_exactly(confidence: sparse.csr_matrix, rows: list[int], other: Floats, penalty: float) -> list[Floats]:
    """Each row's factors, by its normal equations."""
    shared = other.T @ other + penalty * np.eye(other.shape[1])

    def solve(row: int) -> Floats:
        entries = slice(*confidence.indptr[row : row + 2])
        columns, weights = confidence.indices[entries], confidence.data[entries]
        left, right = shared.copy(), np.zeros(len(shared))
        for block in blocks(len(columns), 4096):
            factors = other.take(columns[block], axis=0)
            left += (factors * (weights[block, None] - 1)).T @ factors
            right += weights[block] @ factors
        return np.linalg.solve(left, right)

    return side_by_side(solve, rows)
