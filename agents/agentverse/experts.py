"""The agent items."""

from dataclasses import dataclass

from ...environments.dataset import Dataset
from ..decisions import Option
from ..memory import Memory, clipped
from ..minds.text_memory import TITLE_WORDS
from .messages import Party
from .notebook import Notebook

PERSONA_WORDS = 120
LISTING_WORDS = 25
SKILL_WORDS = 20


@dataclass(frozen=True)
class Expert:
    item: int
    party: Party
    title: str
    persona: str
    skills: str
    notebook: Notebook

    def listed(self, count: int | None) -> Option:
        """As users and the recommender see it: never with its notes."""
        return Option(self.item, self.title, Memory(clipped(self.persona or self.skills, LISTING_WORDS)), count)


def experts(dataset: Dataset, remembered: int) -> list[Expert]:
    rows = zip(dataset.items["item"], dataset.titles, dataset.items["description"], dataset.categories, strict=True)
    return [
        Expert(
            item,
            Party("item", id),
            clipped(title, TITLE_WORDS),
            clipped(persona, PERSONA_WORDS),
            clipped(", ".join(skills), SKILL_WORDS),
            Notebook(remembered),
        )
        for item, (id, title, persona, skills) in enumerate(rows)
    ]
