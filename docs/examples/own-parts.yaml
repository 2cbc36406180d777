question: How do my ranker, my re-ranker and my kind of user compare with the built-in ones?
protocol: {kind: platform, rounds: 6}
data: {source: demo, users: 150, items: 300}
seeds: 3
metrics: [my_metric:MeanRating]
headline: [exposure_gini, tail_share, mean_rating]
arms:
  als: {}
  my-ranker: {recommender.kind: my_ranker:AlsoChosen}
  my-reranker: {recommender.rerank: my_reranker:DampPopular}
  my-mind: {mind.kind: my_mind:Contrarian, mind.options.tail_bonus: 2}
