# Does the feedback loop make users more alike?
# After Chaney, Stewart and Engelhardt (2018), who report that it does, for no matching gain. Results: docs/studies.md.
name: homogenisation
question: Does retraining on its own clicks make users consume the same things, and are they better off for it?

protocol:
  kind: platform
  rounds: 30
  slate: 10

data:
  source: demo
  users: 300
  items: 1000
  history: 5            # a young platform, whose log is soon mostly its own doing
  arrivals: {total: 300, per_round: 10}

recommender:
  kind: als
  rerank: exploration   # random items among the ranked ones: a new item's only way to be found
  strength: 0.2

headline: [homogenisation, taste_entropy, satisfaction, pick_rate]

seeds: 5

with_model:
  data.users: 50
  protocol.rounds: 10
  seeds: 3

arms:
  trained-once: {recommender.retrain_every: 0}
  retrained: {}
  most-popular: {recommender.kind: popularity}
  random: {recommender.kind: random}
