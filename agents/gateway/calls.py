"""What passes between the gateway's layers."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from .config import ModelConfig, Price

Schema = dict[str, Any]
NONE = "none"
"""The label of declining."""


@dataclass(frozen=True, kw_only=True)
class Request:
    model: ModelConfig
    prompt: str
    schema: Schema
    read: Callable[[dict[str, Any]], Any]
    """Turns the reply's JSON object into the answer, or raises `InvalidReply`."""
    purpose: str
    seed: int
    luck: int = 0
    round: int
    agent: str
    step: int = 0
    reask: int = 0
    salt: int = 0
    """Changes the seed but not the key, or a seeded server would repeat a reply that was set aside."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The title behind each label in the prompt, for a model that chooses by likelihood."""

    @cached_property
    def key(self) -> str:
        """Names one sample: two requests share a reply only if they agree in all of this."""
        asked = (self.model.model, self.model.sampling, self.model.schema_in, self.prompt, self.schema)
        by = (self.purpose, self.seed, self.luck, self.round, self.agent, self.step, self.reask)
        return hashlib.sha256(json.dumps([asked, by]).encode()).hexdigest()

    @property
    def sample_seed(self) -> int:
        return int(self.key[:7], 16) + self.salt

    def again(self, problem: str) -> "Request":
        prompt = f"{self.prompt}\n\nYour last reply was invalid: {problem}. Reply with the JSON object only."
        return replace(self, prompt=prompt, reask=self.reask + 1)


@dataclass(frozen=True)
class Reply:
    text: str
    truncated: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float | None = None
    sent: Mapping[str, Any] = field(default_factory=dict)
    """The sampling settings that really went out."""


@dataclass
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost_usd: float = 0.0
    unconfirmed_usd: float = 0.0
    """The worst case of requests that were sent and never answered, which a provider may have billed."""

    def add(self, reply: Reply) -> None:
        self.calls += 1
        self.prompt_tokens += reply.prompt_tokens
        self.completion_tokens += reply.completion_tokens
        self.cost_usd += reply.cost_usd or 0


class NoReply(Exception):
    """A request failed. The message is free of keys."""

    def __init__(
        self, cause: str, *, retry: bool, billable: bool, throttled: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(cause)
        self.retry, self.billable, self.throttled, self.wait = retry, billable, throttled, wait


class Sender(Protocol):
    price: Price | None
    max_tokens: int
    paced: bool
    """Whether rate limits and time limits apply."""

    async def send(self, request: Request, endpoint: str | None) -> Reply: ...
