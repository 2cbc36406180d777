# Is this model fit to play a user on this data?
# `recdrift audit --model NAME` runs this file. See docs/audit.md.
name: audit
question: Is this model fit to play a user on this data?

protocol:
  kind: audit
  users: 200            # each is asked three times; raise it later, and only the new users are paid for
  slate: 5              # the user's held-out item, and four that they never consumed
  others: uniform       # or popular, so that fame alone does not find the held-out item

data:
  source: demo          # or movielens-100k, or a folder or file of your own

mind:
  kind: embedding       # or {kind: llm, model: gpt-4o-mini, budget_usd: 5}
