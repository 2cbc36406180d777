# Does seeing what others chose make success more unequal, and harder to predict?
# After the MusicLab experiment (Salganik, Dodds and Watts, 2006). Results: docs/studies.md.
name: musiclab
question: Does seeing what others chose make success more unequal, and harder to predict?

protocol:
  kind: platform
  rounds: 20
  batch: 35             # 700 visitors, each of whom comes once
  slate: 48             # the whole catalogue

data:
  source: demo
  users: 700
  items: 48
  history: 0            # every count starts at 0
  seed: 0               # the same items, with the same appeal, in every world

mind:
  kind: embedding
  appeal: 0.35          # unknown bands differ little: this gives about the real independent worlds' Gini
  decline: -30          # everyone takes one item, so that Ginis compare equal volumes

recommender: {kind: random}
display: {order: shuffled}
propagation: {channels: []}

headline: [pick_gini_cumulative, unpredictability]

seeds: 8                # the experiment's eight worlds

with_model:
  data.users: 100
  protocol.batch: 5
  seeds: 3
  arms:                 # an LLM's conformity cannot be switched off, but the counts can be hidden
    independent: {}
    grid: {display.counts: true}
    sorted-list: {display.counts: true, display.order: by_count}
    sorted-no-counts: {display.order: by_count}

arms:
  independent: {}
  grid: {display.counts: true}
  sorted-list: {display.counts: true, display.order: by_count}
  grid-no-conformity: {display.counts: true, mind.conformity: 0}
  sorted-no-conformity: {display.counts: true, display.order: by_count, mind.conformity: 0}
