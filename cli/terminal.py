"""What commands print. Text from files and models is never read as markup or as terminal codes."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..environments.errors import RunStopped

if TYPE_CHECKING:
    from ..analysis import Run
    from ..scenarios.study import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
LOG_SECONDS = 5


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding), flush=True)


def complain(text: str) -> None:
    print(_CONTROL.sub("?", text), file=sys.stderr, flush=True)


def short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def say_findings(run: "Run") -> None:
    from ..analysis.provenance import Provenance

    provenance = Provenance(run)
    say("\n".join(filter(None, [run.manifest.question, *run.findings, provenance.line, provenance.usage])))
    say(f"Report: {short(run.path) / 'report.html'}")


@contextmanager
def watching() -> Iterator[Callable[["Progress"], None]]:
    """A live bar on a terminal; elsewhere, a line every few seconds."""
    from rich import progress as bars
    from rich.console import Console

    console, logged = Console(stderr=True), {"stage": "", "at": 0.0}
    columns = (bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as display:
        task = display.add_task("", total=None)

        def watch(progress: "Progress") -> None:
            now = time.monotonic()
            if progress.stage != logged["stage"] or now - logged["at"] > (0.1 if console.is_terminal else LOG_SECONDS):
                logged.update(stage=progress.stage, at=now)
                display.update(
                    task, description=_line(progress), total=progress.total or None, completed=progress.done or None
                )
                if not console.is_terminal:
                    complain(_line(progress))

        try:
            yield watch
        except KeyboardInterrupt:
            raise RunStopped("interrupted.") from None


def _line(progress: "Progress") -> str:
    parts = [f"{progress.stage}: {progress.done:,}/{progress.total:,} rounds" if progress.total else progress.stage]
    if used := progress.usage:
        tokens = used.prompt_tokens + used.completion_tokens
        parts += [f"{used.calls:,} calls", f"{tokens:,} tokens", f"${used.cost_usd:,.4f}"]
    return ", ".join(parts)
