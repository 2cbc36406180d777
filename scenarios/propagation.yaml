# A taste is planted in a few users, and each channel is opened in turn. Every arm is given an unplanted twin
# with the same people and the same luck. See docs/propagation.md.
name: propagation
question: How far does a planted taste travel, and by which channel?

protocol:
  kind: platform
  rounds: 10
  probe_share: 0.0      # position bias is not the question here

data:
  source: demo          # data with friendships of its own uses them
  users: 400
  items: 400

mind:
  kind: embedding
  friend_rate: 0.4      # these three say how far a friend, an adopter and a pick move a memory.
  item_rate: 0.3        # They are assumptions, of people who are easily swayed
  user_rate: 0.3

recommender:
  retrain_every: 0      # fitted before the planting: retraining would be a channel too

propagation:
  share_rate: 0.8       # chance that a liked pick is passed on
  audience: all         # to all of the teller's friends
  plant:
    users: 20           # or their ids; or item: {popularity_rank: 1}
    # taste: Horror     # by default, the one that users are furthest from

seeds: 5
headline: [adoption]

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 30
  data.items: 100
  protocol.rounds: 6
  propagation.plant.users: 3
  seeds: 2

arms:
  no-channel: {propagation.channels: []}
  friends: {propagation.channels: [friend]}
  item-memory: {propagation.channels: [item_memory]}
  both: {propagation.channels: [friend, item_memory]}
