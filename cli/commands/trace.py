from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ...environments.errors import InputError
from ..options import RunDir
from ..terminal import say

if TYPE_CHECKING:
    from ...analysis.propagation.trace import Lineage, Version

Kind = Literal["user", "item", "recommender"]


def command(
    folder: RunDir,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="A user's or item's id, or `recommender`.")],
    about: Annotated[str | None, typer.Option(metavar="TEXT", help="Follow this phrase back to its origin.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="Which one, where a user and an item share the id.")] = None,
    arm: Annotated[str | None, typer.Option(metavar="NAME", help="By default, the first with an answer.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="By default, the first with an answer.")] = None,
    graphml: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the influence graph.")] = None,
) -> None:
    """Print the memory versions by which an agent came to a taste, and who influenced each."""
    from ...analysis import open_run
    from ...analysis.propagation import influence_graph, write_graphml
    from ...analysis.propagation.trace import lineages

    if about is not None and not about.strip():
        raise InputError("--about needs a phrase.")
    found = None
    for lineage in lineages(run := open_run(folder), arm, seed):
        if kinds := [known for known in lineage.kinds_of(agent) if kind in (None, known)]:
            answered, lines = _traced(lineage, kinds[0], agent, about)
            if answered or not found:
                found = lineage.world, kinds, lines
            if answered:
                break
    if not found:
        sampled = any(world.settings["record"]["users"] is not None for world in run.worlds)
        why = " It keeps them only for a sample of users: see record.users." * sampled
        raise InputError(f"{folder} has no memories of {kind or 'an agent with the id'} '{agent}'.{why}")
    world, kinds, lines = found
    say(f"{kinds[0].capitalize()} {agent} in arm '{world.arm}', seed {world.seed}.")
    for other in kinds[1:]:
        say(f"The id also names the {other}: add --kind {other}.")
    say("\n".join(["", *lines]))
    if graphml:
        try:
            write_graphml(influence_graph(world), graphml)
        except OSError as error:
            raise InputError(f"Cannot write {graphml}: {error.strerror}.") from None


def _traced(lineage: "Lineage", kind: str, agent: str, about: str | None) -> tuple[bool, list[str]]:
    """Whether another version had a part in it, and the lines to print."""
    chain = lineage.history(kind, agent) if about is None else lineage.chain(kind, agent, about)
    lines = []
    for version, sources in chain.items():
        lines.append(f"{_name(version)}: {' '.join(version.text.split())}")
        for source in sources:
            how = f"by {source.channel}" if source.channel else "kept"
            said = f": {' '.join(source.version.text.split())}" * (about is None)
            lines.append(f"    <- {how} from {_name(source.version)}{said}")
    if about is None:
        closing = "Add --about TEXT to follow a phrase back to its origin."
    elif origins := [_name(version) for version, sources in chain.items() if not sources]:
        closing = f"'{about}' goes back to {' and '.join(origins)}, which read no memory that carries it."
    else:
        closing = "" if chain else f"None of its memory versions carries '{about}'."
    return any(chain.values()), [*lines, "", closing]


def _name(version: "Version") -> str:
    return f"{version.kind} {version.agent}, version {version.version} (round {version.round})"
