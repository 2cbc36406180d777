# Four recommenders serve the same people, with the same luck, for 20 rounds.
# Every key is described in docs/scenarios.md.
name: quickstart
question: Does a recommender that retrains on its own clicks concentrate exposure on popular items?

protocol:
  kind: platform
  rounds: 20
  slate: 10             # items shown to each user in a round

data:
  source: demo          # or movielens-100k, or a folder or file of your own
  users: 500
  items: 1000

mind:
  kind: embedding       # or {kind: llm, model: gpt-4o-mini, budget_usd: 5}

recommender:
  kind: als             # or random, popularity, content, item_knn, bpr
  retrain_every: 1      # 0: never
  cooldown: 0           # rounds before a user may be shown an item again

propagation:
  channels: [item_memory, friend]   # []: none

seeds: 5                # intervals are across seeds, so use at least 3

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 50
  protocol.rounds: 10
  seeds: 3

arms:                   # the first is the control
  frozen: {recommender.retrain_every: 0}
  retrained: {}
  most-popular: {recommender.kind: popularity}
  random: {recommender.kind: random}
