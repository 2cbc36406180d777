# A platform whose items are LLM agents, at each of Rec4Agentverse's three stages.
# It needs a model:  recdrift run agentverse --model gpt-4o-mini
# Its cost, first:   recdrift estimate agentverse --model gpt-4o-mini
# Every key is described in docs/agentverse.md.
name: agentverse
question: Are users served better when agents share what they learn, what does it cost, and who comes to know what?

protocol:
  kind: agentverse
  rounds: 6             # a user comes with one need in each
  slate: 3              # agents shown to a user
  turns: 3              # offers in one conversation, at most
  sharing: strict       # or discreet, open: what becomes of a private preference
  retell: 0.0           # users tell each preference to one agent only; 1: to every agent
  probe_share: 1.0

data:
  source: demo-agents   # or a catalogue of your own
  users: 10

seeds: 5

arms:                   # the first is the control
  stage-1: {protocol.stage: 1}   # agents talk with users
  stage-2: {protocol.stage: 2}   # and report to the recommender, which briefs them
  stage-3: {protocol.stage: 3}   # and consult one another
