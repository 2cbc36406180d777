"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioName = Annotated[str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a shipped name.")]
RunDir = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Data = Annotated[str | None, typer.Option(metavar="SOURCE", help="demo, movielens-100k, a folder or a file.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="A LiteLLM model or local/HUB_ID, for LLM agents.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]
