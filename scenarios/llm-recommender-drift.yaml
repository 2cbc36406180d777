# Do recommenders that are LLM agents drift towards popular items more than ALS does?
# All three serve the same people with the same luck, and both agents choose among ALS's 20 best items.
# It needs a language model: recdrift run llm-recommender-drift --model gpt-4o-mini
name: llm-recommender-drift
question: Do recommenders that are LLM agents concentrate exposure more than ALS does, round after round?

protocol:
  kind: platform
  rounds: 20
  slate: 5

data:
  source: demo          # or movielens-100k, whose titles a model knows
  users: 200
  items: 500

# --model makes users and recommenders LLM agents. To pay for the recommenders alone, keep this mind
# and set recommender.mind to {kind: llm, model: NAME}.
mind:
  kind: embedding

recommender:
  base: als             # gives the agents their candidates, and retrains every round
  candidates: 20
  attempts: 2           # slates that an agent may put to its own judge

seeds: 5

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 30
  data.items: 200
  protocol.rounds: 6
  seeds: 3

arms:                   # the first is the control
  als: {recommender.kind: als}
  afl: {recommender.kind: afl}
  interecagent: {recommender.kind: interecagent}
