"""The `protocol` block of a platform of agents."""

from typing import ClassVar

from pydantic import Field

from ...agents.agentverse.people import MAX_PREFERENCES, Person, Preference, drawn_person, shipped_preferences
from ...agents.agentverse.recommender import RetrievalConfig
from ...agents.agentverse.service import ServiceConfig
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.errors import InputError
from ..platform.config import PlatformConfig
from ..settings import Settings


class AgentverseConfig(RetrievalConfig, ServiceConfig, PlatformConfig):
    kind: str = "agentverse"
    rounds: int = Field(6, ge=1, le=100_000, description="Rounds to run; a visiting user has one need in each.")
    slate: int = Field(3, ge=2, le=100, description="Agents shown to a user in a round.")
    may_decline: bool = Field(False, description="Whether a user may choose none of them.")
    people: list[Person] = Field([], description="The first users' needs and preferences; the others' are drawn.")
    preferences: list[Preference] = Field([], description="The pool to draw from; a shipped one by default.")
    public_preferences: int = Field(2, ge=0, le=MAX_PREFERENCES // 2, description="Drawn for each user, at most.")
    private_preferences: int = Field(1, ge=0, le=MAX_PREFERENCES // 2, description="Drawn for each user, at most.")
    retell: float = Field(0, ge=0, le=1, description="Chance that a user will tell another agent what one was told.")
    remembered_users: int = Field(200, ge=1, description="Users on whom an agent keeps notes: the latest served.")

    needs_language: ClassVar[bool] = True
    blocks: ClassVar[tuple[str, ...]] = ("display",)

    def check(self, settings: Settings, dataset: Dataset) -> None:
        super().check(settings, dataset)
        if self.slate > self.candidates:
            raise InputError(f"protocol.slate is {self.slate}, so protocol.candidates must be at least that.")
        if len(self.people) > len(dataset.users):
            raise InputError(f"protocol.people lists {len(self.people)} people: set data.users to at least that.")
        if not any(dataset.item_texts):
            raise InputError("The agentverse protocol needs agents with a title or a description, and these have none.")
        if settings.display.mask_titles:
            raise InputError("display.mask_titles does not apply to agentverse: an agent speaks under its title.")

    def person(self, user: int, draws: Draws) -> Person:
        if user < len(self.people):
            return self.people[user]
        pool = self.preferences or shipped_preferences()
        return drawn_person(user, pool, self.public_preferences, self.private_preferences, draws)
