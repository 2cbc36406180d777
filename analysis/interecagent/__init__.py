"""InteRecAgent's evaluations: metrics, findings and report."""

from .analysis import InteRecAgentAnalysis

__all__ = ["InteRecAgentAnalysis"]
