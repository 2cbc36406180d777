"""A re-ranker of your own: a penalty on items that are popular now."""

import numpy as np
from recdrift.environments.ranking.rerankers import Reranker


class DampPopular(Reranker):
    def rerank(self, candidates, slate, strength):
        popularity = np.log1p(candidates.log.sum(axis=0))
        worth = candidates.relevance - strength * popularity[candidates.items]
        best = np.argsort(-worth, axis=1, kind="stable")[:, :slate]
        return np.take_along_axis(candidates.items, best, axis=1)
