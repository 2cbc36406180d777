"""Rec4Agentverse's parties: people with hidden preferences, items that are agents, and their recommender."""
