"""The settings of the assistant, wherever it serves."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from ...environments.config import Config, PathText
from ...environments.plugins import checked_name
from ...environments.ranking import RANKERS, RankerConfig


class RankingTool(RankerConfig):
    kind: str = Field("sequential", description="The ranking model behind the rank tool, or `module:Class`.")

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str, info: ValidationInfo) -> str:
        return checked_name(kind, RANKERS, info)


class AssistantConfig(Config):
    planning: Literal["plan_first", "step_by_step"] = Field(
        "plan_first", description="All tools planned in one call, or a call before each tool."
    )
    replans: int = Field(3, ge=0, le=10, description="Further plans that the critic may ask for; 0 is no critic.")
    respond: bool = Field(True, description="Whether a call words the answer, or the items are shown alone.")
    demonstrations: int = Field(3, ge=0, le=20, description="Worked examples in the planner's prompt.")
    selection: Literal["similar", "first"] = Field("similar", description="Which demonstrations are shown.")
    pool: PathText | None = Field(None, description="A file of demonstrations in place of the shipped ones.")
    window: int = Field(6, ge=1, le=200, description="Exchanges that prompts and the short-term profile cover.")
    long_term: bool = Field(True, description="Whether exchanges that leave the window join a long-term profile.")
    similar_share: float = Field(0.05, gt=0, le=1, description="Share of the catalogue that the soft filter passes.")
    ranker: RankingTool = Field(default_factory=RankingTool.model_construct, description="The rank tool's model.")
