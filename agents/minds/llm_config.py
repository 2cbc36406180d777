"""The settings of a mind that is a language model."""

from functools import cached_property
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from ...environments.config import PathText
from ..gateway import ModelConfig
from ..memory import AgentKind
from ..prompts import check_override
from .base import BaseMindConfig

Role = Literal["users", "items", "recommender"]
_ROLES: dict[AgentKind, Role] = {"user": "users", "item": "items", "recommender": "recommender"}


class LLMConfig(BaseMindConfig, ModelConfig):
    kind: str = "llm"
    budget_usd: float | None = Field(None, ge=0, description="A hard cap for the whole run; 5 by default.")
    max_failure_rate: float = Field(0.2, ge=0, le=1, description="Share of failed decisions that stops a run.")
    roles: dict[Role, ModelConfig] = Field({}, description="Another model, or other settings, for some agents.")
    prompts: dict[str, PathText] = Field({}, description="Template files to use in place of shipped ones.")

    @model_validator(mode="before")
    @classmethod
    def _complete_roles(cls, given: Any) -> Any:
        """A role takes the settings that it does not give: but no price or server of another model's."""
        if not (isinstance(given, dict) and isinstance(given.get("roles"), dict)):
            return given
        roles = {}
        for role, own in given["roles"].items():
            own = {"model": own} if isinstance(own, str) else own
            if isinstance(own, dict):
                shared = {name: value for name, value in given.items() if name in ModelConfig.model_fields}
                for name in not_inherited(shared.get("model"), own.get("model")):
                    shared.pop(name, None)
                own = shared | own
            roles[role] = own
        return given | {"roles": roles}

    @field_validator("prompts")
    @classmethod
    def _templates(cls, prompts: dict[str, str]) -> dict[str, str]:
        for name, path in prompts.items():
            check_override(name, path)
        return prompts

    @cached_property
    def models(self) -> dict[AgentKind, ModelConfig]:
        return {kind: self.roles.get(role, self) for kind, role in _ROLES.items()}


def not_inherited(old_model: Any, new_model: Any) -> list[str]:
    """Another model has another price; and a key must never go to another provider's server."""
    if not (isinstance(old_model, str) and isinstance(new_model, str)) or old_model == new_model:
        return []
    return ["price"] if _provider(old_model) == _provider(new_model) else ["price", "api_base"]


def _provider(model: str) -> str:
    return model.partition("/")[0] if "/" in model else model.partition("-")[0]
