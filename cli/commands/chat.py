import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...environments.errors import InputError
from ..options import Data, Model, Overrides, ScenarioName
from ..terminal import say, short

if TYPE_CHECKING:
    from ...agents.interecagent.assistant import Turn
    from ...scenarios.chat import Chat

HELP = "/plan shows the last plan, /profile what it knows of you, and /quit ends the chat."


def command(
    scenario: ScenarioName,
    data: Data = None,
    model: Model = None,
    overrides: Overrides = None,
    plan: Annotated[bool, typer.Option("--plan", help="Show the plan with every answer.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For replies; runs/NAME-HASH-chat by default.")
    ] = None,
) -> None:
    """Talk to the tool-using recommender about a scenario's catalogue."""
    from ...scenarios import load
    from ...scenarios.chat import open_chat

    with open_chat(load(scenario, overrides or [], data=data, model=model), out) as chat:
        say(f"{len(chat.catalogue.items):,} titles, with {chat.mind.config.models['recommender'].model}. {HELP}")
        with suppress(KeyboardInterrupt):
            _converse(chat, plan)
    used = chat.usage  # read once the gateway has stored what was in flight
    say(f"{short(chat.folder)} holds {used.calls:,} replies, which cost ${used.cost_usd:,.4f}.")


def _converse(chat: "Chat", show_plans: bool) -> None:
    last = None
    for line in _lines():
        if line in ("/quit", "/exit"):
            return
        if line == "/plan":
            say("\n".join(_plan(last)) if last else "There is no plan yet.")
        elif line == "/profile":
            say("\n".join(_profiles(chat)))
        elif line.startswith("/"):
            say(HELP)
        elif line:
            try:
                last = chat.ask(line)
            except InputError as error:
                if chat.mind.gateway.stopped:
                    raise
                say(str(error))
                continue
            if last is None:
                say("The model's reply was invalid twice, so there is no answer. Try again.")
            else:
                say("\n".join([*(_plan(last) if show_plans else ()), *_answer(chat, last)]))


def _lines() -> Iterator[str]:
    with suppress(EOFError):
        while True:
            yield input("you> " if sys.stdin.isatty() else "").strip()


def _answer(chat: "Chat", turn: "Turn") -> Iterator[str]:
    """The list, and what went wrong, come from the tools: the model's own words might leave them out."""
    answer = turn.answer
    if answer.reply:
        yield answer.reply
    for slot, item in enumerate(answer.items, 1):
        yield f"  {slot}. {chat.catalogue.entry(item)}"
    if unknown := dict.fromkeys(title for attempt in turn.attempts for title in attempt.unknown):
        yield f"Not in the catalogue: {'; '.join(unknown)}"
    if answer.error:
        yield f"The plan could not be carried out: {answer.error}"
    elif not (answer.reply or answer.items):
        yield "\n".join(row.outcome for row in answer.tracker) or "The model had nothing to say."


def _plan(turn: "Turn") -> Iterator[str]:
    for number, attempt in enumerate(turn.attempts, 1):
        yield f"Plan {number}:{'' if attempt.tracker else ' no tools'}"
        for row in attempt.tracker:
            inputs = "; ".join(filter(None, [row.step.input, *row.step.titles]))
            yield f"  {row.step.tool}({inputs}) -> {'' if row.ok else 'failed: '}{row.outcome}"
        if attempt.advice:
            yield f"  Rejected: {attempt.advice}"


def _profiles(chat: "Chat") -> Iterator[str]:
    dialogue = chat.assistant.dialogue
    for name, profile in (("Short term", dialogue.short_term), ("Long term", dialogue.long_term)):
        facets = {"likes": "; ".join(profile.like), "dislikes": "; ".join(profile.dislike), "expects": profile.expect}
        yield f"{name}: {'. '.join(f'{facet} {text}' for facet, text in facets.items() if text) or 'nothing yet'}"
