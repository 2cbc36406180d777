"""The `recdrift` command."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module

import typer

from ..environments.errors import InputError, RunStopped
from . import commands
from .terminal import complain

BAD_INPUT, STOPPED = 2, 3

app = typer.Typer(
    help="Simulate a recommender platform, and measure how bias and tastes drift. Start with: recdrift run quickstart",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for found in pkgutil.iter_modules(commands.__path__):
    app.command(found.name)(import_module(f"{commands.__name__}.{found.name}").command)


def main() -> None:
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # and they need no search on the way out
    try:
        app()
    except InputError as error:
        complain(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except RunStopped as stop:
        complain(f"Stopped: {stop}\nNothing is lost: the same command resumes the run.")
        sys.exit(STOPPED)
