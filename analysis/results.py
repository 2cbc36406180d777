"""Writing a run's metrics and report."""

from pathlib import Path

import pandas as pd

from ..environments.config import nearest
from ..environments.errors import InputError, RunStopped
from ..environments.machine import tuned
from ..environments.plugins import load_plugin, resolve
from ..simulation.folder import Manifest
from ..simulation.folder.atomic import replacing
from .own_metrics import Metric
from .run import ANALYSES, Run


def check_questions(manifest: Manifest) -> None:
    """Before anything is spent: the scenario's metrics must exist."""
    analysis = resolve(next(iter(manifest.arms.values())).settings["protocol"]["kind"], ANALYSES)
    for name in manifest.metrics:
        load_plugin(name, Metric)
    known = list(analysis.known_meanings())
    for metric in [] if manifest.metrics else manifest.headline:
        if metric not in known:
            raise InputError(f"headline: there is no metric '{metric}'; {nearest(metric, known)}")


@tuned()
def write_results(run: Run, report: bool = True) -> None:
    """Measure the tables afresh."""
    run.metrics = run.analysis.metrics()
    try:
        with replacing(run.folder.metrics) as draft:
            run.metrics.to_parquet(draft)
        for name in ("metrics", "summary", "effects"):
            write_csv(getattr(run, name), run.path / f"{name}.csv")
        if report:
            from .report.page import write_report

            write_report(run)
    except OSError as error:
        raise RunStopped(f"Cannot write the results to {run.path}: {error.strerror or error}.") from error


def write_csv(table: pd.DataFrame, file: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    texts = table.select_dtypes(["str"])
    formulas = {
        name: [text for text in texts[name].dropna().unique() if text.startswith(tuple("=+-@\t\r"))] for name in texts
    }
    guarded = table.replace({name: {text: f"'{text}" for text in found} for name, found in formulas.items() if found})
    with replacing(file) as draft:
        guarded.to_csv(draft, index=False, lineterminator="\n")
