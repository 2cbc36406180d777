"""The `platform` protocol: users meet a recommender, round after round."""

from .model import Simulation

__all__ = ["Simulation"]
