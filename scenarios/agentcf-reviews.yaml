# AgentCF, user with user: trained agents judge an unfamiliar item before and after reading a review.
name: agentcf-reviews
question: Do other users' reviews change an agent's decision, and do similar users' count for more?

protocol:
  kind: agentcf
  experiment: reviews

data:
  source: demo
  users: 200
  items: 300

with_model:             # applied by --model, so that a first LLM run is cheap
  data.users: 50
