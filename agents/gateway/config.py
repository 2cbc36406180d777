"""Which model to call, and within what limits."""

import os
from functools import cached_property
from ipaddress import ip_address
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from ...environments.config import Config, locate

LOCAL = "local/"
DEFAULT_BUDGET_USD = 5.0
SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
DELIVERY = (
    *("api_base", "concurrency", "requests_per_minute", "tokens_per_minute", "price", "budget_usd"),
    *("timeout", "deadline", "retries", "backoff", "max_failure_rate"),
)
"""Settings that change how replies arrive, and never what they say. They may change on resuming."""


def _plain_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise ValueError("must not hold credentials or a query; keys come from the environment")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL such as http://127.0.0.1:8080/v1")
    return url


Endpoint = Annotated[str, AfterValidator(_plain_url)]


class Price(Config):
    input: float = Field(ge=0, description="US dollars per million prompt tokens.")
    output: float = Field(ge=0, description="US dollars per million completion tokens.")

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.input + completion_tokens * self.output) / 1e6


class ModelConfig(Config):
    model: str = Field(min_length=1, description="A LiteLLM model name, or `local/` and a hub id or folder.")
    api_base: list[Endpoint] = Field([], description="The server's URL, or several that serve this model.")
    temperature: float | None = Field(None, ge=0, le=2, description="The provider's own by default.")
    top_p: float | None = Field(None, gt=0, le=1, description="The provider's own by default.")
    max_tokens: int | None = Field(None, ge=1, description="Per reply: 1,024, or 4,096 for reasoning models.")
    reasoning_effort: str | None = Field(None, description="For models that reason, such as `low`.")
    schema_in: Literal["auto", "request", "prompt"] = Field("auto", description="Where the JSON schema goes.")
    concurrency: int = Field(16, ge=1, le=500, description="Requests in flight at once.")
    requests_per_minute: float | None = Field(None, gt=0, description="A limit on requests, retries included.")
    tokens_per_minute: float | None = Field(None, gt=0, description="A limit on prompt plus `max_tokens`.")
    timeout: float = Field(120, gt=0, description="Seconds for one request.")
    deadline: float = Field(600, gt=0, description="Seconds for one call, with all its retries.")
    retries: int = Field(5, ge=0, le=50, description="Further tries of a request that got no reply.")
    backoff: float = Field(0.5, ge=0, description="Seconds before the first retry; it doubles each time.")
    price: Price | None = Field(None, description="For a model whose price LiteLLM does not know.")

    @field_validator("api_base", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else [] if given is None else given

    @field_validator("model")
    @classmethod
    def _local_folder(cls, model: str, info: ValidationInfo) -> str:
        path = model.removeprefix(LOCAL)
        return LOCAL + locate(path, info) if model.startswith(LOCAL) and path.startswith((".", "~")) else model

    @cached_property
    def sampling(self) -> dict[str, Any]:
        return {name: value for name in SAMPLING if (value := getattr(self, name)) is not None}

    @cached_property
    def identity(self) -> str:
        return self.model_dump_json(include=set(ModelConfig.model_fields))

    @property
    def is_local(self) -> bool:
        return self.model.startswith(LOCAL)

    @property
    def servers(self) -> list[str]:
        """`api_base`, or else what LiteLLM will take from the environment."""
        provider = self.model.partition("/")[0].upper() if "/" in self.model else "OPENAI"
        return self.api_base or [url for end in ("BASE_URL", "API_BASE") if (url := os.getenv(f"{provider}_{end}"))][:1]

    @property
    def on_this_machine(self) -> bool:
        if not self.servers:
            return self.is_local or self.model.startswith(("ollama/", "ollama_chat/"))
        return all(_is_loopback(urlsplit(url).hostname or "") for url in self.servers)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
