"""Sending a request through LiteLLM."""

import json
import logging
import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from ...environments.errors import InputError
from .calls import NoReply, Reply, Request
from .config import ModelConfig, Price

_QUOTA = re.compile(r"insufficient.quota|exceeded your current quota|credit balance", re.IGNORECASE)
_SECRET_NAME = re.compile(r"(KEY|KEY_ID|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)


@cache
def litellm() -> Any:
    """Imported on first use, and kept from the network and from `.env` files."""
    for name in ("LOCAL_MODEL_COST_MAP", "LOCAL_ANTHROPIC_BETA_HEADERS", "OFFLINE_MODE"):
        os.environ.setdefault(f"LITELLM_{name}", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True  # its messages may quote a key that a server echoed
    return litellm


@cache
def _price_list() -> dict[str, Any]:
    """LiteLLM's own, before `introduce` adds to it."""
    return dict(litellm().model_cost)


@cache
def introduce(model: str) -> None:
    """For an unlisted model, LiteLLM spends much of each call in searching for a price. This one is never used."""
    _price_list()
    rates = {"input_cost_per_token": 1e-12, "output_cost_per_token": 1e-12}
    litellm().register_model({model: {"litellm_provider": "openai", "mode": "chat", **rates}})


class HostedModel:
    """What LiteLLM knows of a model. Needs no key."""

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        try:
            self.name, self.provider, *_ = litellm().get_llm_provider(config.model)
        except Exception:
            raise InputError(
                f"LiteLLM knows no provider for the model '{config.model}'. Check the spelling, or name the "
                "provider: openai/NAME (with mind.api_base for your own server), ollama_chat/NAME, local/HUB_ID."
            ) from None
        listed = _price_list()
        self.facts: dict[str, Any] = listed.get(f"{self.provider}/{self.name}") or listed.get(self.name) or {}
        self.max_tokens = config.max_tokens or (4096 if self.facts.get("supports_reasoning") else 1024)
        self.price = config.price
        rates = [self.facts.get(f"{side}_cost_per_token") for side in ("input", "output")]
        if not self.price and rates[0] is not None and rates[1] is not None:
            self.price = Price(input=1e6 * rates[0], output=1e6 * rates[1])
        supported = litellm().get_supported_openai_params(self.name, self.provider) or []
        self._seeded = "seed" in supported
        takes_schema = "response_format" in supported and self.facts.get(
            "supports_response_schema", not self.facts or config.on_this_machine
        )
        self._schema_in_request = takes_schema if config.schema_in == "auto" else config.schema_in == "request"

    def prompt(self, request: Request) -> str:
        if self._schema_in_request:
            return request.prompt
        return f"{request.prompt}\n\nThe reply must follow this JSON schema: {json.dumps(request.schema)}"


class HostedSender(HostedModel):
    paced = True

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._secrets = sorted(
            {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}, key=len
        )[::-1]
        self._own_server = bool(config.servers) and not self.facts and self.provider != "azure"
        self._sampling = config.sampling | {"max_tokens": self.max_tokens}
        if self._own_server and self.provider == "openai":
            introduce(f"openai/{self.name}")
        self._access = self._credentials()
        try:
            litellm().get_optional_params(self.name, custom_llm_provider=self.provider, **self._sampling)
        except litellm().UnsupportedParamsError as error:
            cause = str(error).removeprefix("litellm.UnsupportedParamsError: ").partition(" To drop")[0]
            raise InputError(f"Remove a setting that {config.model} does not take: {cause}") from None

    def _credentials(self) -> dict[str, str]:
        missing = litellm().validate_environment(self.config.model)["missing_keys"]
        keys = [name for name in missing if name.endswith("_API_KEY")]
        keys += [name for name in [f"{self.provider.upper()}_API_KEY"] if os.environ.get(name) == ""]
        if keys and not (self.config.api_base or self._own_server):
            raise InputError(f"{self.config.model} needs a key: set the environment variable {keys[0]}.")
        return {"api_key": "none"} if keys else {}  # your own server may need none, but its client does

    async def send(self, request: Request, endpoint: str | None) -> Reply:
        sent = self._sampling | ({"seed": request.sample_seed} if self._seeded else {})
        schema = {}
        if self._schema_in_request:
            # Own servers enforce lengths; some providers refuse a schema that states them.
            shape = request.schema if self._own_server else _without_lengths(request.schema)
            form = {"name": request.purpose, "schema": shape, "strict": True}
            schema = {"response_format": {"type": "json_schema", "json_schema": form}}
        try:
            response = await litellm().acompletion(
                self.config.model,
                [{"role": "user", "content": self.prompt(request)}],
                api_base=endpoint,
                timeout=self.config.timeout + 1,
                max_retries=0,
                num_retries=0,
                **sent | schema | self._access,
            )
        except Exception as error:
            raise self._failure(error) from None
        choice = response.choices[0] if response.choices else None
        usage = getattr(response, "usage", None)
        return Reply(
            self._scrubbed((choice and choice.message.content) or "", shortest=8),
            bool(choice and choice.finish_reason == "length"),
            getattr(usage, "prompt_tokens", 0) or 0,
            getattr(usage, "completion_tokens", 0) or 0,
            sent=sent | {"schema_in": "request" if self._schema_in_request else "prompt"},
        )

    def _failure(self, error: Exception) -> NoReply:
        text = self._scrubbed(" ".join(str(error).split()), shortest=4)[:400]
        status = getattr(error, "status_code", 500)
        headers = getattr(error, "litellm_response_headers", None) or {}
        if status in (401, 403):
            return NoReply(f"the key was refused. {text}", retry=False, billable=False)
        passing = headers.get("retry-after") or "RESOURCE_EXHAUSTED" in str(error)  # Google's limits by the minute
        if status == 402 or (status < 500 and _QUOTA.search(text) and not passing):
            return NoReply(f"the account's quota is exhausted. {text}", retry=False, billable=False)
        # An error status, or a connection that never opened, is not billed. A dropped one may be.
        billable = status in (408, 504) or (status >= 500 and not headers and not _never_connected(error))
        retry = status in (408, 409, 429) or status >= 500
        return NoReply(text, retry=retry, billable=billable, throttled=status == 429, wait=_retry_after(headers))

    def _scrubbed(self, text: str, shortest: int) -> str:
        """A placeholder key such as `none` is also a word in replies, hence `shortest`."""
        for secret in self._secrets:
            if len(secret) >= shortest:
                text = text.replace(secret, "[key]")
        return text.encode(errors="replace").decode()


def _without_lengths(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_lengths(part) for key, part in schema.items() if key not in ("minLength", "maxLength")}


def _never_connected(error: BaseException | None) -> bool:
    if error is None:
        return False
    return type(error).__name__ == "ConnectError" or _never_connected(error.__cause__ or error.__context__)


def _retry_after(headers: Any) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return None
