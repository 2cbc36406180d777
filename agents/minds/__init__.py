"""What agents decide with."""

from typing import Annotated

from pydantic import SerializeAsAny

from ...environments.config import by_kind, nearest
from ...environments.plugins import is_plugin
from .base import BaseMindConfig, Mind
from .embedding import EmbeddingConfig, EmbeddingMind
from .llm import LLMMind
from .llm_config import LLMConfig

MINDS = {"embedding": "agents.minds:EmbeddingMind", "llm": "agents.minds:LLMMind"}


def _config_of(kind: str) -> type[BaseMindConfig]:
    if kind not in MINDS and not is_plugin(kind):
        raise ValueError(f"the kind '{kind}' is unknown; {nearest(kind, list(MINDS))}")
    return LLMConfig if kind == "llm" else EmbeddingConfig


MindConfig = Annotated[SerializeAsAny[BaseMindConfig], by_kind(_config_of, "embedding")]

__all__ = ["MINDS", "EmbeddingConfig", "EmbeddingMind", "LLMConfig", "LLMMind", "Mind", "MindConfig"]
