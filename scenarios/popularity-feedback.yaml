# Does the feedback loop push a recommender towards popular items?
# After Mansoury et al. (2020), who report that popularity rises and coverage falls. Results: docs/studies.md.
name: popularity-feedback
question: Does retraining on its own clicks make a recommender show more popular items, and fewer different ones?

protocol:
  kind: platform
  rounds: 20
  slate: 10

data:
  source: demo          # the paper used MovieLens: --data movielens-100k
  users: 500
  items: 1000

recommender:
  kind: als             # the paper's factor model is bpr, which is slower to fit

headline: [mean_popularity, coverage, exposure_gini, satisfaction]

seeds: 5

with_model:
  data.users: 50
  protocol.rounds: 10
  seeds: 3

arms:
  frozen: {recommender.retrain_every: 0}    # the control: its users use up their favourites too
  retrained: {}
  retrained-with-counts: {display.counts: true}   # a second loop, through what users see
