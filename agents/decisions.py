"""The typed questions that a mind answers, one agent at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_uppercase
from typing import Any, Generic, TypeVar

from .gateway.calls import NONE, Schema
from .gateway.replies import conform
from .memory import AgentKind, Memory, clipped

T = TypeVar("T")

Interaction = Generator[Any, Any, T]
"""Yields a decision, or a list to be answered together, and receives its `Outcome`: None if it failed."""


def text_field(words: int, required: bool = True) -> Schema:
    return {"type": "string", "minLength": int(required), "maxLength": 7 * words}


def object_field(properties: Mapping[str, Schema]) -> Schema:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": dict(properties), **closed}


def label(place: int) -> str:
    """A, B... Z, AA, AB..."""
    return (label(place // 26 - 1) if place >= 26 else "") + ascii_uppercase[place % 26]


@dataclass(frozen=True)
class Option:
    """An item as it is shown."""

    item: int
    title: str
    memory: Memory = field(default_factory=Memory)
    count: int | None = None
    advice: float = 0
    """For a mind that reads no prompt: the log-odds that the prompt's advice adds to this option."""


@dataclass(frozen=True)
class Outcome(Generic[T]):
    value: T
    said: Mapping[str, Any] = field(default_factory=dict)
    """The reply's further fields. Empty with a mind that has no words."""


@dataclass(frozen=True, kw_only=True)
class Decision(ABC, Generic[T]):
    """`purpose`, `round`, `agent` and `step` key the luck, so give no two decisions the same four."""

    purpose: str
    kind: AgentKind
    agent: str
    round: int
    step: int = 0
    template: str = ""
    """The prompt, if it is not named after the purpose. It sees `decision` and all of `context`."""
    context: Mapping[str, Any] = field(default_factory=dict)
    before: Mapping[str, Schema] = field(default_factory=dict)
    """Further fields of the reply, written before the answer, such as a reason."""
    after: Mapping[str, Schema] = field(default_factory=dict)

    @property
    @abstractmethod
    def fields(self) -> Mapping[str, Schema]:
        """The fields of the reply that hold the answer."""

    @abstractmethod
    def value(self, reply: dict[str, Any]) -> T: ...

    @cached_property
    def schema(self) -> Schema:
        return object_field({**self.before, **self.fields, **self.after})

    @property
    def titles(self) -> dict[str, str]:
        return {}

    def read(self, reply: dict[str, Any]) -> Outcome[T]:
        reply = conform(reply, self.schema)
        return Outcome(self.value(reply), {name: reply[name] for name in (*self.before, *self.after)})


@dataclass(frozen=True, kw_only=True)
class AmongOptions(Decision[T]):
    options: Sequence[Option]
    taste: Memory = field(default_factory=Memory)
    user: int | None = None
    """The user who decides, if their private taste should count."""

    @cached_property
    def labelled(self) -> dict[str, Option]:
        return {label(place): option for place, option in enumerate(self.options)}

    @property
    def titles(self) -> dict[str, str]:
        return {name: option.title for name, option in self.labelled.items()}


@dataclass(frozen=True, kw_only=True)
class Choose(AmongOptions[int | None]):
    """The place of the chosen option; None for a decline."""

    may_decline: bool = False

    @property
    def fields(self) -> Mapping[str, Schema]:
        return {"choice": {"type": "string", "enum": [*self.labelled, *[NONE] * self.may_decline]}}

    def value(self, reply: dict[str, Any]) -> int | None:
        return None if reply["choice"] == NONE else list(self.labelled).index(reply["choice"])

    def read(self, reply: dict[str, Any]) -> Outcome[int | None]:
        if conform(reply.get("choice"), self.fields["choice"], '"choice"') == NONE:
            # There is nothing to rate, so models leave the fields after a decline empty.
            return Outcome(None, conform(reply, object_field(self.before)))
        return super().read(reply)


@dataclass(frozen=True, kw_only=True)
class Rank(AmongOptions[list[int]]):
    """Places of options, best first. A repeat keeps its first rank; options left out tie for last."""

    @property
    def fields(self) -> Mapping[str, Schema]:
        entry = {"type": "string", "enum": list(self.labelled)}
        return {"ranking": {"type": "array", "items": entry, "minItems": 1, "maxItems": len(self.options)}}

    def value(self, reply: dict[str, Any]) -> list[int]:
        return [list(self.labelled).index(name) for name in dict.fromkeys(reply["ranking"])]


@dataclass(frozen=True, kw_only=True)
class Judge(AmongOptions[bool]):
    """Yes or no on the first option; any others are what it is compared with."""

    options: Sequence[Option] = ()

    @property
    def fields(self) -> Mapping[str, Schema]:
        return {"verdict": {"type": "string", "enum": ["yes", "no"]}}

    def value(self, reply: dict[str, Any]) -> bool:
        return reply["verdict"] == "yes"


@dataclass(frozen=True)
class Rewrite:
    """A memory to rewrite in so many words. A vector moves by each weight times each memory in `towards`."""

    old: Memory
    words: int
    towards: Sequence[tuple[Memory, float]] = ()


@dataclass(frozen=True, kw_only=True)
class Reflect(Decision[dict[str, Memory]]):
    """New memories, each under the name of its field in the reply."""

    rewrites: Mapping[str, Rewrite]

    @property
    def fields(self) -> Mapping[str, Schema]:
        return {name: text_field(rewrite.words) for name, rewrite in self.rewrites.items()}

    def value(self, reply: dict[str, Any]) -> dict[str, Memory]:
        return {name: Memory(clipped(reply[name], rewrite.words)) for name, rewrite in self.rewrites.items()}


@dataclass(frozen=True, kw_only=True)
class Speak(Decision[str]):
    words: int

    @property
    def fields(self) -> Mapping[str, Schema]:
        return {"message": text_field(self.words)}

    def value(self, reply: dict[str, Any]) -> str:
        return clipped(reply["message"], self.words)


@dataclass(frozen=True, kw_only=True)
class Plan(Decision[Any]):
    """Any structured answer. `check` may convert it, or raise `InvalidReply` to have it asked again."""

    shape: Mapping[str, Schema]
    check: Callable[[dict[str, Any]], Any] = dict

    @property
    def fields(self) -> Mapping[str, Schema]:
        return self.shape

    def value(self, reply: dict[str, Any]) -> Any:
        return self.check({name: reply[name] for name in self.shape})


def ask(decision: Decision[T]) -> Interaction[Outcome[T] | None]:
    """`outcome = yield from ask(decision)` keeps the outcome's type."""
    return (yield decision)
