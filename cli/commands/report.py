from ..options import RunDir
from ..terminal import say_findings


def command(folder: RunDir) -> None:
    """Rebuild a run's metrics and report from its tables, with no model call."""
    from ...analysis import open_run, write_results

    run = open_run(folder)
    with run.folder.locked():
        write_results(run)
    say_findings(run)
