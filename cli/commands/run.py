from pathlib import Path
from typing import Annotated

import typer

from ..options import Data, Model, Overrides, ScenarioName
from ..terminal import say_findings, watching


def command(
    scenario: ScenarioName,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; runs/NAME-HASH by default.")] = None,
    data: Data = None,
    model: Model = None,
    overrides: Overrides = None,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Processes for worlds without an LLM.")] = 1,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler for those worlds.")] = None,
) -> None:
    """Run a scenario and write its report. The same command again resumes it."""
    with watching() as watch:
        from ...scenarios import load, run

        finished = run(
            load(scenario, overrides or [], data=data, model=model), out, jobs=jobs, cluster=cluster, watch=watch
        )
    say_findings(finished)
