from pathlib import Path
from typing import Annotated

import typer

from ..options import RunDir
from ..terminal import say, watching


def command(
    folder: RunDir, out: Annotated[Path | None, typer.Option(metavar="DIR2", help="DIR/calibration by default.")] = None
) -> None:
    """Fit the embedding mind to an LLM run, to stand in for it at any size."""
    with watching() as watch:
        from ...scenarios.calibration import MIND_FILE, calibrate

        done = calibrate(folder, out, watch=watch)
    say("\n".join(done.findings))
    say(f"Report: {done.folder / 'report.html'}")
    say(f"Use it with: --set mind.file={done.folder / MIND_FILE}")
