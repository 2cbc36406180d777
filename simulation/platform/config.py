"""The `protocol` block of a platform."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from ...agents.minds import EmbeddingConfig, LLMConfig
from ...environments.arrays import Bools
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.errors import InputError
from ..agentcf.handover import agents_table
from ..protocols import ProtocolConfig
from ..settings import OPTIONAL_BLOCKS, Settings


class PlatformConfig(ProtocolConfig):
    kind: str = "platform"
    rounds: int = Field(20, ge=1, le=100_000, description="Rounds to run.")
    slate: int = Field(10, ge=1, le=500, description="Items shown to a user in a round.")
    probe_share: float | None = Field(None, ge=0, le=1, description="Visits that are probed: 1, or 0.1 with an LLM.")
    activity: Annotated[float, Field(ge=0, le=1)] | Literal["history"] = Field(
        1.0, description="Each user's chance to visit in a round, or `history`: by the length of theirs."
    )
    batch: int | None = Field(None, ge=1, description="Users come in turn, so many a round, and not all at once.")

    extendable: ClassVar[tuple[str, ...]] = ("rounds",)
    blocks: ClassVar[tuple[str, ...]] = OPTIONAL_BLOCKS

    def steps(self, dataset: Dataset) -> int:
        return self.rounds

    def check(self, settings: Settings, dataset: Dataset) -> None:
        if self.slate > len(dataset.items):
            raise InputError(f"protocol.slate is {self.slate}, but the catalogue has only {len(dataset.items)} items.")
        if settings.propagation.graph == "file" and not len(dataset.friendships):
            raise InputError("propagation.graph is 'file', but these users have no friendships: set data.friendships.")
        if settings.trained and settings.trained.run:
            agents_table(settings.trained.run, dataset, 0, isinstance(settings.mind, LLMConfig))
        if plant := settings.propagation.plant:
            plant.check(dataset, isinstance(settings.mind, LLMConfig))
            if plant.round > self.rounds:
                raise InputError(f"propagation.plant.round is {plant.round}, but there are {self.rounds} rounds.")
        for round in (0, *(step.round for step in settings.interventions)):
            if isinstance(mind := settings.at(round).mind, EmbeddingConfig):
                mind.slot_curve(self.slate)
        for step in settings.interventions:
            for target in filter(None, (step.promote, step.shills)):
                target.find(dataset)
            if step.promote and step.promote.slot > self.slate:
                raise InputError(f"A promotion asks for slot {step.promote.slot}, but a slate has {self.slate}.")

    def probed(self, settings: Settings) -> float:
        if self.probe_share is None:
            return 0.1 if isinstance(settings.mind, LLMConfig) else 1.0
        return self.probe_share

    def visiting(self, dataset: Dataset, draws: Draws, round: int) -> Bools:
        users = np.arange(len(dataset.users))
        if self.activity == "history":  # the most active tenth comes every round
            lengths = np.diff(dataset.consumed.indptr) + 1
            rates = lengths / np.quantile(lengths, 0.9)
        else:
            rates = self.activity * np.asarray(dataset.users.get("activity", 1))
        visiting = draws.uniform("visit", round, users) < rates
        if self.batch:
            turn = np.argsort(np.argsort(draws.bits("turn", users)))
            visiting &= (turn - (round - 1) * self.batch) % len(users) < self.batch
        return visiting
