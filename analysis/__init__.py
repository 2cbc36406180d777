"""From a run folder to answers. Nothing here calls a model."""

from .measures import Values
from .own_metrics import Metric
from .results import check_questions, write_results
from .run import Run, WorldTables, open_run

__all__ = ["Metric", "Run", "Values", "WorldTables", "check_questions", "open_run", "write_results"]
