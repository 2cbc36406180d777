"""AFL's two evaluations: recommendation, and user simulation."""

from .model import FeedbackLoop

__all__ = ["FeedbackLoop"]
