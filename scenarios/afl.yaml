# Does a recommendation agent get better by arguing with a user agent? The evaluations of AFL (Cai et al., 2024).
# See docs/afl.md. With no model, the embedding mind stands in for both agents: try --model gpt-4o-mini.
name: afl
question: Does a feedback loop between two agents improve recommendations, and does it amplify bias?

protocol:
  kind: afl
  iterations: 4         # offers at most; the first is the agent alone
  base: sequential      # advises the recommendation agent; the paper's is sasrec (extra `local`)
  reward: als           # advises the user agent; another model than the base, so that they can disagree
  candidates: 20        # the true next item and 19 random ones
  cases: 200
  simulated: 60         # users whose last 10 items the user agent must tell from random ones
  ratios: [1, 3, 9]

data:
  source: demo          # or movielens-100k, AFL's own LastFM folder, or any log with timestamps

mind:
  kind: embedding

seeds: 1                # intervals are over users; a further seed draws other candidates

with_model:             # applied by --model, so that a first LLM run is cheap
  mind.temperature: 0
  protocol.cases: 122
  protocol.simulated: 20

arms:                   # the first is the control
  full: {}
  # Ablations
  no-base: {protocol.base: null, protocol.ratios: []}
  no-reward: {protocol.reward: null}
  neither: {protocol.base: null, protocol.reward: null, protocol.ratios: []}
  # Position: the same cases, with the true item pinned
  true-first: {protocol.placement: first, protocol.ratios: []}
  true-last: {protocol.placement: last, protocol.ratios: []}
