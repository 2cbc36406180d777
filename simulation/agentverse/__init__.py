"""The `agentverse` protocol: a platform whose items are LLM agents, after Rec4Agentverse (arXiv 2402.18240)."""

from .model import Agentverse

__all__ = ["Agentverse"]
