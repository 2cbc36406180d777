"""The agent recommender: it profiles users, retrieves agent items and ranks them."""

from collections.abc import Sequence
from typing import Any

import mesa
import numpy as np
from pydantic import Field

from ...environments.arrays import NO_ITEM, Floats, Ints
from ...environments.config import Config
from ...environments.dataset import Dataset
from ..decisions import Rank
from ..gateway import Gateway
from ..minds import Mind
from .experts import Expert
from .messages import RECOMMENDER
from .notebook import Notebook

RECENT_VISITS = 3


class RetrievalConfig(Config):
    candidates: int = Field(8, ge=2, le=100, description="Agents retrieved for the recommender to rank.")
    profile_weight: float = Field(0.25, ge=0, description="In retrieval: the profile's weight, the need's being 1.")
    popularity_weight: float = Field(0, description="In retrieval: added to a cosine for each unit of ln(1 + uses).")


class AgentRecommender(mesa.Agent):
    """A profile is a user's latest visits and, from stage 2, what the agent items have reported."""

    def __init__(
        self, model: mesa.Model, config: RetrievalConfig, dataset: Dataset, experts: Sequence[Expert], gateway: Gateway
    ) -> None:
        super().__init__(model)
        self.config, self._experts, self._embed, self._arrival = config, experts, gateway.embed, dataset.arrival
        self._vectors = self._embed(dataset.item_texts)
        self.notebook = Notebook(len(dataset.users))
        self.visits: list[list[str]] = [[] for _ in range(len(dataset.users))]
        self.uses = dataset.popularity.copy()

    def profile(self, user: int) -> list[str]:
        return [*(note.text for note in self.notebook.on(user)), *self.visits[user]]

    def recommend(self, mind: Mind, needs: dict[int, str], slate: int, round: int) -> Ints:
        """Users by `slate` items; all `NO_ITEM` where the ranking failed. A short ranking gives a short slate."""
        retrieved = [self._retrieve(user, need, round)[: self.config.candidates] for user, need in needs.items()]
        rankings = [
            Rank(
                purpose="recommend",
                template="agentverse_recommend",
                kind="recommender",
                agent=RECOMMENDER.id,
                round=round,
                step=user,
                options=[self._experts[item].listed(int(self.uses[item])) for item in candidates],
                context={"need": need, "profile": self.profile(user), "slate": slate},
            )
            for (user, need), candidates in zip(needs.items(), retrieved, strict=True)
        ]
        slates = np.full((len(needs), slate), NO_ITEM, np.int32)
        for row, (candidates, ranked) in enumerate(zip(retrieved, mind.decide(rankings), strict=True)):
            if ranked:
                items = candidates[ranked.value[:slate]]
                slates[row, : len(items)] = items
        return slates

    def peers(self, user: int, need: str, item: int, count: int, round: int) -> list[Expert]:
        """Whom an item should consult: first those with notes on the user, and among equals the nearest to the need."""
        others = [self._experts[other] for other in self._best(self._nearness(need), round) if other != item]
        return sorted(others, key=lambda peer: not peer.notebook.on(user))[:count]

    def learn(self, user: int, item: int, need: str, rating: int | None) -> None:
        self.uses[item] += 1
        visit = f"Wanted {need}; chose {self._experts[item].title}" + (f"; rated it {rating}/5" if rating else "")
        self.visits[user] = [*self.visits[user], visit][-RECENT_VISITS:]

    def state(self) -> dict[str, Any]:
        return {"notebook": self.notebook.state(), "visits": self.visits, "uses": self.uses}

    def restore(self, state: dict[str, Any]) -> None:
        self.notebook.restore(state["notebook"])
        self.visits, self.uses = state["visits"], state["uses"]

    def _retrieve(self, user: int, need: str, round: int) -> Ints:
        scores = self._nearness(need) + self.config.popularity_weight * np.log1p(self.uses)
        if self.config.profile_weight and (profile := self.profile(user)):
            scores += self.config.profile_weight * self._nearness(" ".join(profile))
        return self._best(scores, round)

    def _nearness(self, text: str) -> Floats:
        return self._vectors @ self._embed([text])[0]

    def _best(self, scores: Floats, round: int) -> Ints:
        order = np.argsort(-scores, kind="stable")
        return order[self._arrival[order] <= round]
