"""The analysis of the `agentcf` protocol."""

from .analysis import AgentCFAnalysis

__all__ = ["AgentCFAnalysis"]
