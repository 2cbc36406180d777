# Does a language model with tools find what a user has in mind sooner than one without?
# It needs a model:  recdrift run interecagent --model gpt-4o-mini
# To talk to it:     recdrift chat interecagent --model gpt-4o-mini
# docs/interecagent.md describes the tools and the evaluations.
name: interecagent
question: Does a language model with tools find what a user has in mind sooner than one without?

protocol:
  kind: interecagent
  evaluation: session   # or long_chat, long_context, retrieval, ranking
  cases: 50             # users, each with their last item held out
  assistant:
    replans: 3          # further plans that the critic may ask for
    demonstrations: 3   # worked plans in the prompt, the closest to the message
    long_term: true     # keep a profile of what has left the window
    ranker: {kind: sequential}   # or sasrec, als, item_knn...

data:
  source: demo          # invented films, which no model knows; or movielens-100k, or your own

seeds: 1                # intervals are across cases

arms:                   # the first is the control
  interecagent: {}
  plain-llm: {protocol.system: llm}     # further baselines: chat_rec, random
  popularity: {protocol.system: popularity}
  step-by-step: {protocol.assistant.planning: step_by_step}
  no-critic: {protocol.assistant.replans: 0}
  no-demonstrations: {protocol.assistant.demonstrations: 0}
