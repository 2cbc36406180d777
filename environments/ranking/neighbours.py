"""Item-based nearest neighbours."""

import warnings

from implicit.nearest_neighbours import CosineRecommender
from implicit.utils import ParameterWarning
from scipy import sparse

from ..arrays import Floats, Ints
from .base import Ranker


class ItemKNN(Ranker):
    """An item's score is the sum of its cosine similarities to the items in the user's log."""

    fitted = ("log", "similarity")

    def fit(self, log: sparse.csr_array, round: int) -> None:
        model = CosineRecommender(K=self.config.neighbours + 1, num_threads=1)  # one is the item itself
        with warnings.catch_warnings(action="ignore", category=ParameterWarning):  # about its own conversion
            model.fit(sparse.csr_matrix(log), show_progress=False)
        self.log, self.similarity = log, sparse.csr_array(model.similarity, dtype="float32")

    def scores(self, users: Ints, round: int) -> Floats:
        return (self.log[users] @ self.similarity).toarray()
