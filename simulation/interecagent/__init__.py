"""InteRecAgent's evaluations: sessions with a simulated user, and single turns."""

from .model import InteRecAgent

__all__ = ["InteRecAgent"]
