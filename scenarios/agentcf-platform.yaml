# AgentCF trains the users' and items' memories on the starting history; then they meet a recommender.
name: agentcf-platform
question: Does a platform drift differently when its agents start with memories that AgentCF has trained?

protocol:
  kind: platform
  rounds: 10

data:
  source: demo
  users: 200
  items: 400

seeds: 5

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 30
  protocol.rounds: 5
  seeds: 3

arms:                   # the first is the control
  untrained: {}
  trained:
    trained: {variant: lean, sweeps: 5}   # or {run: path/to/an/agentcf/run}
