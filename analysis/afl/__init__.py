"""The analysis of AFL's evaluations."""

from .analysis import FeedbackLoopAnalysis

__all__ = ["FeedbackLoopAnalysis"]
