# Does position bias feed itself, and does propensity weighting stop it?
# Users learn to trust the slots that have rewarded them. Results: docs/studies.md.
name: position-feedback
question: When users learn to trust the top slots, does position bias grow, and does weighting by propensity help?

protocol:
  kind: platform
  rounds: 30
  slate: 10

data:
  source: demo
  users: 500
  items: 1000

mind:
  kind: embedding
  position: 0.5         # slot s starts with the log-odds -0.5 ln(s)
  trust: 2              # the most that a slot can gain by rewarding a user

recommender:
  kind: als
  propensity_decay: 0.5   # the weighted arm knows the users' starting curve

headline: [top_slot_lift, exposure_gini, tail_share, satisfaction]

seeds: 5

with_model:
  data.users: 50
  protocol.rounds: 10
  protocol.probe_share: 1.0
  seeds: 3
  arms:                 # an LLM has no trust setting
    naive: {}
    weighted: {recommender.weighting: inverse_propensity}

arms:
  naive: {}
  weighted: {recommender.weighting: inverse_propensity}
  no-trust: {mind.trust: 0}
