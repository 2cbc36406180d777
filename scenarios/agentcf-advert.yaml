# AgentCF, all together: an item drafts its advert, critics advise, and it revises. Run it with --model NAME.
name: agentcf-advert
question: Do users prefer an advert that several agents have worked on to its first draft?

protocol:
  kind: agentcf
  experiment: advert
  adverts: 3            # the most popular items
  critics: [personalisation, creativity, attractiveness]
  revisions: 2

data:
  source: demo
  users: 50
  items: 300
