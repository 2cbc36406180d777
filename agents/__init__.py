"""Who decides: the agents, their memories and minds, and the gateway to language models."""

from .members import ItemAgent, UserAgent
from .recommender import RecommenderAgent

__all__ = ["ItemAgent", "RecommenderAgent", "UserAgent"]
