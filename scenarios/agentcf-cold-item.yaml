# AgentCF, item with item: a cold item learns from the memories of trained, popular ones.
name: agentcf-cold-item
question: Does a cold item rank higher once similar items have shared their memories with it?

protocol:
  kind: agentcf
  experiment: cold_item
  peers: 3              # popular items that warm each cold one
  draws: 10             # rankings for each user, each among new negatives

data:
  source: demo
  users: 200
  items: 300

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 50
  protocol.draws: 1
