# AgentCF's preference propagation: a few users get a taste before training, and items' memories carry it on.
# Each arm is given an unplanted twin. See docs/propagation.md.
name: agentcf-propagation
question: Does a taste that is planted in a few users reach others through the items that they share?

protocol:
  kind: agentcf
  experiment: null      # only train
  sweeps: 8
  user_rate: 0.4        # embedding mind: how far an item moves a user's memory,
  item_rate: 1.0        # and a user an item's

data:
  source: demo
  users: 200
  items: 150

propagation:
  plant:
    users: 5            # or their ids; or item: {popularity_rank: 1}
    # taste: Horror     # by default, the one that users are furthest from

seeds: 5

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 40
  protocol.sweeps: 4
  seeds: 3

arms:
  planted: {}
