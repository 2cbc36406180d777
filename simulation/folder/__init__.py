"""The run folder's format."""

from .manifest import Manifest
from .run import RunFolder
from .world import WorldFolder

__all__ = ["Manifest", "RunFolder", "WorldFolder"]
