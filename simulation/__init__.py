"""Time: the Mesa models, one for each protocol, and the runner that steps them into a run folder."""

from .platform import Simulation
from .settings import Settings
from .world import World, build_world

__all__ = ["Settings", "Simulation", "World", "build_world"]
