"""The analysis of a platform run."""

from .analysis import PlatformAnalysis

__all__ = ["PlatformAnalysis"]
