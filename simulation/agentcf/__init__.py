"""The `agentcf` protocol: user and item agents learn from a real log, and are then put to a test."""

from .model import AgentCF

__all__ = ["AgentCF"]
