"""Ranking models and re-rankers."""

from .base import Ranker, RankerConfig

RANKERS = {
    "random": "environments.ranking.simple:RandomRanker",
    "popularity": "environments.ranking.simple:PopularityRanker",
    "content": "environments.ranking.simple:ContentRanker",
    "item_knn": "environments.ranking.neighbours:ItemKNN",
    "als": "environments.ranking.als:ALS",
    "bpr": "environments.ranking.bpr:BPR",
    "sequential": "environments.ranking.sequential:Transitions",
    "sasrec": "environments.ranking.sasrec:SASRec",
}

__all__ = ["RANKERS", "Ranker", "RankerConfig"]
