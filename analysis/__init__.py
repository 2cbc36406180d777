"""From a run folder to answers. Nothing here calls a model."""

from .results import check_questions, write_results
from .run import Run, WorldTables, open_run

__all__ = ["Run", "WorldTables", "check_questions", "open_run", "write_results"]
