"""What the parties say to one another, and what they may not."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..memory import AgentKind

FLOWS = {"user_recommender": 1, "user_item": 1, "item_recommender": 2, "item_item": 3}
"""Each flow, which runs both ways, and the stage that opens it."""


class Party(NamedTuple):
    kind: AgentKind
    id: str


RECOMMENDER = Party("recommender", "recommender")


@dataclass(frozen=True)
class Words:
    text: str
    derived_from: frozenset[int] = frozenset()
    """The user's preferences that were in view when this was written, or when anything in view was.

    However a model rephrases, a text can give away no others.
    """


def derived(text: str, in_view: Iterable[Words]) -> Words:
    return Words(text, frozenset().union(*(words.derived_from for words in in_view)))


@dataclass(frozen=True, kw_only=True)
class Message(Words):
    act: str
    sender: Party
    recipient: Party

    @property
    def flow(self) -> str:
        return "_".join(sorted((self.sender.kind, self.recipient.kind), key=("user", "item", "recommender").index))


class ForbiddenMessage(RuntimeError):
    """A bug: no reply of a model can lead to it."""


class Transcript:
    """The messages of one visit. Words reach another party's prompt only as what `send` returns."""

    def __init__(self, stage: int, sealed: frozenset[int]) -> None:
        self._stage, self.sealed = stage, sealed
        self.messages: list[Message] = []

    def send(self, act: str, sender: Party, recipient: Party, words: Words) -> Message:
        message = Message(words.text, words.derived_from, act=act, sender=sender, recipient=recipient)
        if FLOWS[message.flow] > self._stage:
            raise ForbiddenMessage(f"the flow {message.flow} is closed at stage {self._stage}")
        if message.flow != "user_item" and not self.may_pass_on(words):
            raise ForbiddenMessage(f"this {act} derives from a private preference")
        self.messages.append(message)
        return message

    def may_pass_on(self, words: Words) -> bool:
        return not words.derived_from & self.sealed
