# User and item agents learn from a real log by choosing and reflecting, then rank each user's held-out item.
# For the paper's own split: --data path/to/CDs-100-user-dense. See docs/agentcf.md.
name: agentcf
question: Do user and item agents that reflect together rank a held-out item better than simpler methods?

protocol:
  kind: agentcf
  variant: lean         # or paper: the authors' sequence of calls
  pair_order: random    # or negative_first, as the authors do
  sweeps: 5             # each user trains on their latest five items, one a sweep
  ranking: B            # or B+R, or B+H
  held_out: test        # choose settings with `validation`
  draws: 20             # rankings for each user, each among new negatives

data:
  source: demo
  users: 100
  items: 300

mind:
  kind: embedding       # or run with --model NAME
  appeal: 0.6           # the pull of popular items; chosen on validation items

with_model:             # applied by --model, so that a first LLM run is cheap
  protocol.draws: 1
  protocol.slots: [1, 10]

arms:                   # the first is the control; the others are the paper's ablations
  full:
    protocol.compare: [B, B+R, B+H, zero_shot, popularity, bm25, bpr, given_candidates]
    protocol.curves: true   # position and popularity sensitivity after each sweep
  no-selection: {protocol.ablation: no_selection}
  no-user-agent: {protocol.ablation: no_user}
  no-item-agent: {protocol.ablation: no_item}
