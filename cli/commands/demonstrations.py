from pathlib import Path
from typing import Annotated

import typer

from ...environments.errors import InputError, RunStopped
from ..options import Data, Model, Overrides, ScenarioName
from ..terminal import say, short


def command(
    scenario: ScenarioName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new pool to write, such as pool.jsonl.")],
    input_first: Annotated[int, typer.Option(metavar="N", min=0, max=2000, help="Requests to invent freely.")] = 20,
    output_first: Annotated[
        int, typer.Option(metavar="N", min=0, max=2000, help="Requests to invent for the 17 shapes of plan.")
    ] = 34,
    data: Data = None,
    model: Model = None,
    overrides: Overrides = None,
) -> None:
    """Have a model write more worked plans for the tool-using recommender."""
    from ...agents.interecagent.generator import Generator
    from ...scenarios import load
    from ...scenarios.chat import open_chat

    if file.exists() or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}: {'it exists' if file.exists() else 'its folder does not exist'}.")
    with open_chat(load(scenario, overrides or [], data=data, model=model)) as chat:
        generator = Generator(chat.briefing, chat.mind)
        new = generator.generate("input-first", input_first) + generator.generate("output-first", output_first)
    try:
        file.write_text("".join(f"{pair.line}\n" for pair in [*chat.briefing.pool, *new]), encoding="utf-8")
    except OSError as error:
        raise RunStopped(f"Cannot write {file}: {error.strerror}.") from None
    say(f"Wrote {file}: {len(new):,} new demonstrations after the {len(chat.briefing.pool):,} that they grew from.")
    if dropped := +generator.dropped:
        say(f"Dropped: {', '.join(f'{count:,} {reason}' for reason, count in dropped.items())}.")
    say(f"{short(chat.folder)} holds {chat.usage.calls:,} replies, which cost ${chat.usage.cost_usd:,.4f}.")
    say(f"To use them: --set protocol.assistant.pool={file}")
