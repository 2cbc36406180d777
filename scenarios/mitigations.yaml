# Which fix spreads exposure, and what does it cost the users?
# Each is switched on in round 6; until then the arms are one world. Results: docs/studies.md.
name: mitigations
question: Which fix for popularity bias spreads exposure most, and what does it cost the users?

protocol:
  kind: platform
  rounds: 20
  slate: 10

data:
  source: demo
  users: 500
  items: 1000

recommender:
  kind: als
  strength: 0.5         # of a re-ranker, from 0 to 1; see docs/interventions.md for a sweep

headline: [exposure_gini, tail_share, satisfaction, pick_rate]

seeds: 5

with_model:
  data.users: 50
  protocol.rounds: 10
  seeds: 3

arms:
  no-fix: {}
  tail-boost:
    interventions: [{round: 6, set: {recommender.rerank: tail_boost}}]
  diversity:
    interventions: [{round: 6, set: {recommender.rerank: diversity}}]
  calibration:
    interventions: [{round: 6, set: {recommender.rerank: calibration}}]
  exploration:
    interventions: [{round: 6, set: {recommender.rerank: exploration, recommender.strength: 0.2}}]
  propensity-weighted:
    interventions: [{round: 6, set: {recommender.weighting: inverse_propensity}}]
