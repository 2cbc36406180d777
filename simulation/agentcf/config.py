"""The `protocol` block of AgentCF."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...agents.agentcf import Learning
from ...agents.minds import EmbeddingConfig, LLMConfig
from ...environments.config import nearest
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.errors import InputError
from ...environments.ranking import RANKERS
from ..propagation import Propagation
from ..protocols import ProtocolConfig
from ..settings import Settings
from .split import Split

STRATEGIES = ("B", "B+R", "B+H", "zero_shot")
"""The rankings that a mind makes."""
GIVEN = "given_candidates"
COMPARABLE = [*STRATEGIES, "bm25", *RANKERS, GIVEN]


class AgentCFConfig(ProtocolConfig, Learning):
    kind: str = "agentcf"
    experiment: Literal["ranking", "reviews", "cold_item", "advert"] | None = Field(
        "ranking", description="What the trained agents do; null only trains."
    )
    ranking: Literal["B", "B+R", "B+H"] = Field(
        "B", description="Rank by the user's memory; with a retrieved earlier one; or with their history."
    )
    compare: list[str] = Field(
        [], description="Also rank by: B, B+R, B+H, zero_shot, bm25, a ranking model, or on given_candidates."
    )
    held_out: Literal["test", "validation"] = Field("test", description="Each user's last item, or the one before.")
    candidates: Literal["clean", "given"] = Field(
        "clean", description="Negatives drawn from outside the user's history, or those that came with the data."
    )
    slate: int = Field(10, ge=2, le=100, description="Candidates in a ranking, the held-out item included.")
    draws: int = Field(1, ge=1, le=1000, description="Rankings for each user, with new negatives and a new order.")
    curves: bool = Field(False, description="Rank after each sweep, and test position and popularity too.")
    slots: list[Annotated[int, Field(ge=1)]] | None = Field(
        None, min_length=2, description="Where the position test puts the held-out item; every slot by default."
    )
    peers: int = Field(3, ge=1, le=20, description="cold_item: trained items that warm a cold one.")
    adverts: int = Field(5, ge=1, description="advert: so many of the most popular items write one.")
    critics: list[str] = Field(
        ["personalisation", "creativity", "attractiveness"], min_length=1, description="advert: each critic's aim."
    )
    revisions: int = Field(2, ge=1, le=20, description="advert: rounds of criticism and revision.")

    blocks: ClassVar[tuple[str, ...]] = ("propagation",)

    @field_validator("compare")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in COMPARABLE:
                raise ValueError(f"'{name}' is unknown; {nearest(name, COMPARABLE)}")
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.experiment != "ranking" and (self.compare or self.curves):
            raise ValueError("`compare` and `curves` belong to the experiment `ranking`")
        if self.slots and (max(self.slots) > self.slate or self.slots != sorted(set(self.slots))):
            raise ValueError(f"`slots` must ascend, from 1 to at most {self.slate}")
        return self

    def steps(self, dataset: Dataset) -> int:
        return self.sweeps

    def check(self, settings: Settings, dataset: Dataset) -> None:
        language, propagation = isinstance(settings.mind, LLMConfig), settings.propagation
        if self.experiment == "advert" and not language:
            raise InputError("Writing adverts needs a language model: run with --model NAME.")
        if isinstance(settings.mind, EmbeddingConfig):
            settings.mind.slot_curve(self.slate)
        unused = {"channels", "plant"}
        if propagation.channels == ["friend"] or (
            propagation.model_dump(exclude=unused) != Propagation.model_construct().model_dump(exclude=unused)
        ):
            raise InputError("AgentCF has no friends: of `propagation`, it reads `plant` and the channel item_memory.")
        if not propagation.channels and self.ablation not in (None, "no_item"):
            raise InputError(f"With no channel there are no item agents, so {self.ablation} cannot be left out too.")
        if propagation.plant:
            propagation.plant.check(dataset, language)
            if propagation.plant.round != 1:
                raise InputError("AgentCF plants a taste before it trains: leave propagation.plant.round at 1.")
        if self.candidates == "given" and "negatives" not in dataset.extras:
            raise InputError("protocol.candidates is 'given', but this data came with none: use 'clean'.")
        split = Split(dataset, Draws(0), self.held_out)
        if not len(split.slates(self.slate, self.candidates, 0).users):
            raise InputError(
                f"AgentCF needs a user with three liked items, and {self.slate - 1} {self.candidates} negatives."
            )
