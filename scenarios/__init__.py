"""From a scenario file to a finished study. The shipped scenarios lie beside this file."""

from .estimate import estimate
from .loading import load
from .schema import Scenario
from .study import replay, run

__all__ = ["Scenario", "estimate", "load", "replay", "run"]
