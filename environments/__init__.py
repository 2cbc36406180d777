"""The world: data, the interaction log, the social graph, ranking models and re-rankers."""
