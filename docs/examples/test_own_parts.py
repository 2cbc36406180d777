"""The contract tests, on the examples: pytest test_own_parts.py"""

from recdrift.scenarios import contracts


class TestRanker(contracts.RankerContract):
    plugin = "my_ranker:AlsoChosen"


class TestReranker(contracts.RerankerContract):
    plugin = "my_reranker:DampPopular"


class TestMind(contracts.MindContract):
    plugin = "my_mind:Contrarian"


class TestMetric(contracts.MetricContract):
    plugin = "my_metric:MeanRating"
