from pathlib import Path
from typing import Annotated

import typer

from ..options import RunDir
from ..terminal import say_findings, watching


def command(folder: RunDir, out: Annotated[Path, typer.Option(metavar="DIR2", help="A new folder.")]) -> None:
    """Run a study again from its stored replies, with no key and no network."""
    with watching() as watch:
        from ...scenarios import replay

        finished = replay(folder, out, watch=watch)
    say_findings(finished)
