"""Placeholder replies of a typical length, from which `estimate` learns how long later prompts will be.

They are never stored, and nothing but their size is reported.
"""

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...environments.arrays import Floats, unit
from ...environments.embeddings import WIDTH
from .calls import Reply, Request, Schema
from .config import ModelConfig, Price
from .hosted import HostedModel, litellm

FILL = 0.7
"""The share of a word limit that a reply is taken to use."""
CHAT_TOKENS = 10
LIST_ENTRIES = 2
_WORDS = [
    "the",
    "story",
    "kept",
    "me",
    "interested",
    "and",
    "I",
    "enjoyed",
    "its",
    "mood,",
    "though",
    "some",
    "parts",
    "were",
    "rather",
    "slow",
]


class Rehearsal:
    def __init__(self) -> None:
        self.cost_usd: float | None = 0.0

    def sender(self, config: ModelConfig) -> "_Understudy":
        return _Understudy(self, config)

    def embed(self, texts: Sequence[str]) -> Floats:
        return unit(np.ones((len(texts), WIDTH), np.float32))


class _Understudy:
    price: Price | None = Price(input=0, output=0)  # so that no budget ends the rehearsal
    max_tokens = 0
    paced = False

    def __init__(self, rehearsal: Rehearsal, config: ModelConfig) -> None:
        self._rehearsal = rehearsal
        self._model = None if config.is_local else HostedModel(config)

    async def send(self, request: Request, endpoint: str | None) -> Reply:
        text = json.dumps(_placeholder(request.schema, random.Random(request.sample_seed)))
        prompt = self._model.prompt(request) if self._model else request.prompt
        tokens = (len(litellm().encoding.encode_ordinary(prompt)) + CHAT_TOKENS, len(litellm().encoding.encode(text)))
        price, spent = self._model.price if self._model else self.price, self._rehearsal.cost_usd
        self._rehearsal.cost_usd = None if price is None or spent is None else spent + price.of(*tokens)
        return Reply(text, False, *tokens)


def _placeholder(schema: Schema, luck: random.Random) -> Any:
    if "enum" in schema:
        return luck.choice(schema["enum"])
    match schema["type"]:
        case "object":
            return {name: _placeholder(part, luck) for name, part in schema["properties"].items()}
        case "array":
            # A ranking lists all its labels; an open list, such as a plan, is short.
            length = max(schema.get("minItems", 0), len(schema["items"].get("enum", ())) or LIST_ENTRIES)
            length = min(length, schema.get("maxItems", length))
            return [_placeholder(schema["items"], luck) for _ in range(length)]
        case "boolean":
            return luck.random() < 0.5
        case "integer":
            low = schema.get("minimum", 0)
            return round(luck.triangular(low, schema.get("maximum", low + 10), schema.get("maximum")))
        case _:
            return " ".join(luck.choices(_WORDS, k=max(1, round(FILL * schema.get("maxLength", 210) / 7))))
