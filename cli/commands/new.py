import re
from pathlib import Path
from typing import Annotated

import typer

from ...environments.errors import InputError
from ..terminal import say


def command(
    name: Annotated[str, typer.Argument(help="The file to write; .yaml is added.")],
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="SCENARIO", help="What to copy: by default NAME if shipped, or quickstart."),
    ] = None,
) -> None:
    """Write a commented copy of a shipped scenario, to edit."""
    from ...scenarios.shipped import SHIPPED, find

    target = Path(name if name.lower().endswith((".yaml", ".yml")) else f"{name}.yaml")
    original = find(source) if source else SHIPPED.get(target.stem, SHIPPED["quickstart"])
    text = re.sub(r"^name: .*\n", "", original.read_text(encoding="utf-8"), flags=re.MULTILINE)  # the file names it
    try:
        with target.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
    say(f"Wrote {target}. Edit it, then: recdrift run {target}")
