"""The analysis of a platform of agents."""

from .analysis import AgentverseAnalysis

__all__ = ["AgentverseAnalysis"]
