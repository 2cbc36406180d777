from pathlib import Path
from typing import Annotated

import typer

from ..options import Data, Model, Overrides
from . import run


def command(
    model: Model = None,
    data: Data = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder; runs/audit-HASH by default.")] = None,
) -> None:
    """Measure a model as a simulated user, before a study: its skill, and its pull to slots, counts and titles."""
    from ...scenarios.shipped import SHIPPED

    run.command(str(SHIPPED["audit"]), out=out, data=data, model=model, overrides=overrides)
