"""The settings of a mind that is a language model."""

from functools import cached_property
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer

from ...environments.config import PathText
from ..gateway import ModelConfig
from ..memory import AgentKind
from ..prompts import check_override
from .base import BaseMindConfig

Role = Literal["users", "items", "recommender"]
_ROLES: dict[AgentKind, Role] = {"user": "users", "item": "items", "recommender": "recommender"}


class RoleConfig(ModelConfig):
    """It keeps only the settings that it states, so that later changes to the mind still reach it."""

    model: str = Field("", min_length=1)

    @model_serializer(mode="wrap")
    def _stated(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name in self.model_fields_set}

    def within(self, mind: ModelConfig) -> ModelConfig:
        inherited = set(ModelConfig.model_fields) - set(not_inherited(mind.model, self.model or mind.model))
        return ModelConfig.model_validate(mind.model_dump(include=inherited) | self.model_dump())


class LLMConfig(BaseMindConfig, ModelConfig):
    kind: str = "llm"
    budget_usd: float | None = Field(None, ge=0, description="A hard cap for the whole run; 5 by default.")
    max_failure_rate: float = Field(0.2, ge=0, le=1, description="Share of failed decisions that stops a run.")
    roles: dict[Role, RoleConfig] = Field({}, description="Another model, or other settings, for some agents.")
    prompts: dict[str, PathText] = Field({}, description="Template files to use in place of shipped ones.")

    @field_validator("prompts")
    @classmethod
    def _templates(cls, prompts: dict[str, str]) -> dict[str, str]:
        for name, path in prompts.items():
            check_override(name, path)
        return prompts

    @cached_property
    def models(self) -> dict[AgentKind, ModelConfig]:
        return {kind: self.roles[role].within(self) if role in self.roles else self for kind, role in _ROLES.items()}


def not_inherited(old_model: Any, new_model: Any) -> list[str]:
    """Another model has another price; and a key must never go to another provider's server."""
    if not (isinstance(old_model, str) and isinstance(new_model, str)) or old_model == new_model:
        return []
    return ["price"] if _provider(old_model) == _provider(new_model) else ["price", "api_base"]


def _provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else model.partition("-")[0]
