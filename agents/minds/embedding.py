"""A mind without a language model: a logit choice whose every term is stated."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from pydantic import Field, JsonValue
from scipy.special import ndtr

from ...environments.arrays import Bools, Floats, Ints, blocks, dots
from ...environments.config import Config
from ...environments.errors import InputError
from ..decisions import Interaction
from ..memory import AgentKind, Memory
from ..offers import DECLINED, Choices, Offer, Picks, picked_cells
from .base import BaseMindConfig, Decided, Mind
from .vector_decisions import answer
from .vector_memory import Landmarks, VectorMemories

T = TypeVar("T")
TRUST_RATE = 0.2
FITTED = {"taste", "private", "appeal", "position", "slots", "conformity", "relative_counts", "decline", "ratings"}
"""The settings that a calibration writes."""


class Ratings(Config):
    mean: float = Field(3, description="The rating of a pick of average likeness and appeal.")
    taste: float = Field(0, description="Stars per standard deviation of likeness.")
    appeal: float = Field(0, description="Stars per standard deviation of appeal.")
    noise: float = Field(0, ge=0, description="The standard deviation of a rating about that.")

    def expected(self, likeness: Floats, appeal: Floats) -> Floats:
        return self.mean + self.taste * likeness + self.appeal * appeal


class EmbeddingConfig(BaseMindConfig):
    kind: str = "embedding"
    taste: float = Field(0.8, description="Log-odds per standard deviation of likeness to one's taste.")
    private: float = Field(0.5, ge=0, description="Size of the part of taste no ranker can read, as a ratio.")
    appeal: float = Field(1.3, description="Log-odds per standard deviation of an item's appeal.")
    position: float = Field(0.5, description="Slot s has the log-odds -position x ln(s).")
    slots: list[float] | None = Field(None, min_length=1, description="Each slot's log-odds, in place of that.")
    trust: float = Field(0, ge=0, description="Log-odds that a slot gains, at most, by rewarding a user.")
    conformity: float = Field(0.3, description="Log-odds per unit of ln(1 + displayed count).")
    relative_counts: bool = Field(False, description="Take ln(1 + count) less its mean in the slate.")
    decline: float = Field(3.0, description="Log-odds of picking nothing.")
    user_rate: float = Field(0.05, ge=0, le=1, description="How far a pick rated 5 moves a user's taste.")
    friend_rate: float = Field(0.05, ge=0, le=1, description="How far a friend's word moves it.")
    item_rate: float = Field(0.02, ge=0, le=1, description="How far an adopter moves an item's memory.")
    ratings: Ratings | None = Field(None, description="Rate picks by this line, and not by their worth.")
    calibrated_to: str | None = Field(None, description="The model that `recdrift calibrate` fitted these to.")
    options: dict[str, JsonValue] = Field({}, description="Settings of a plug-in.")

    def slot_curve(self, slate: int) -> Floats:
        curve, given = -self.position * np.log(np.arange(1, slate + 1)), (self.slots or [])[:slate]
        if 0 < len(given) < slate and not self.calibrated_to:  # a calibration fits `position` for the rest
            raise InputError(f"mind.slots has {len(given)} values, but a slate has {slate} slots.")
        curve[: len(given)] = given
        return curve

    def pull_of(self, counts: Ints, shown: Bools) -> Floats:
        """The log-odds that displayed counts add, for slates along the last axis."""
        logs = np.log1p(counts)
        if self.relative_counts:
            logs -= logs.mean(axis=-1, keepdims=True, where=shown)
        return self.conformity * logs


class EmbeddingMind(Mind):
    config: EmbeddingConfig

    @cached_property
    def memories(self) -> dict[str, VectorMemories]:
        return {"user": VectorMemories(self.dataset.user_tastes), "item": VectorMemories(self.dataset.item_vectors)}

    @cached_property
    def spread(self) -> float:
        """The standard deviation of a user's likeness to a random item, which makes weights portable."""
        tastes, vectors = self.dataset.user_tastes[:2000], self.dataset.item_vectors
        covariance = np.atleast_2d(np.cov(vectors, rowvar=False, bias=True))
        return float(np.sqrt(dots(tastes @ covariance, tastes).mean())) or 1.0

    @cached_property
    def trusted(self) -> Floats:
        """Users by slots: a running mean of how well each slot has rewarded them, from -1 to 1."""
        return np.zeros((len(self.dataset.users), 0), np.float32)

    def utility(self, likeness: Floats, users: Ints | None, items: Ints) -> Floats:
        """An item's worth apart from its display, given the cosine between it and the user's taste."""
        taste = likeness / self.spread
        if users is not None and self.config.private:
            taste = taste + self.config.private * self.draws.normal("private taste", users, items)
        return self.config.taste * taste + self.config.appeal * self.dataset.appeal[items]

    def drive(self, interactions: Sequence[Interaction[T]], after: Sequence[Sequence[int]] = ()) -> list[T]:
        return [self._finish(interaction) for interaction in interactions]

    def _finish(self, interaction: Interaction[T]) -> T:
        outcome: Any = None
        while True:
            try:
                asked = interaction.send(outcome)
            except StopIteration as end:
                return end.value
            decisions = asked if isinstance(asked, list) else [asked]
            outcomes = [answer(self, decision) for decision in decisions]
            self.decided += map(Decided.of, decisions, outcomes)
            outcome = outcomes if isinstance(asked, list) else outcomes[0]

    def choose(self, offers: Sequence[Offer]) -> list[Choices]:
        return [self._choose(offer) for offer in offers]

    def _choose(self, offer: Offer) -> Choices:
        config, users, items = self.config, offer.users[:, None], offer.items
        tastes, vectors = self.memories["user"].current, self._read_vectors(offer.item_memory)
        likeness = np.empty(items.shape, np.float32)
        for block in blocks(len(items), 1024):
            likeness[block] = dots(tastes[users[block]], vectors[items[block]])
        utility = self.utility(likeness, users, items)
        worth = utility + config.slot_curve(items.shape[1])
        worth += self.draws.gumbel(offer.purpose, offer.round, users, items)
        if offer.counts is not None:
            worth += config.pull_of(offer.counts, offer.shown)
        if config.trust:
            worth += config.trust * self._trust(items.shape[1])[offer.users, : items.shape[1]]
        worth[~offer.shown] = -np.inf
        slots = worth.argmax(axis=1)
        if offer.may_decline:
            declining = config.decline + self.draws.gumbel(f"decline {offer.purpose}", offer.round, offer.users)
            slots[worth.max(axis=1) < declining] = DECLINED
        cells = picked_cells(slots)
        return Choices(slots, self._picks(offer, cells, likeness[cells], utility[cells]), utility)

    def _picks(self, offer: Offer, cells: tuple[Ints, Ints], likeness: Floats, utility: Floats) -> Picks:
        config, users, items, slots = self.config, offer.users[cells[0]], offer.items[cells], cells[1]
        # Satisfaction is judged by the starting taste, or a platform could please users by changing what they want.
        at_start = dots(self.dataset.user_tastes[users], self.dataset.item_vectors[items])
        if line := config.ratings:
            appeal, noise = self.dataset.appeal[items], self.draws.normal("rating", offer.round, users, items)
            stars = line.expected(likeness / self.spread, appeal) + line.noise * noise
            satisfaction = (np.clip(line.expected(at_start / self.spread, appeal), 1, 5) - 1) / 4
        else:
            spread = np.hypot(config.taste * np.hypot(1, config.private), config.appeal) or 1.0
            stars, satisfaction = 2.5 + 0.7 * utility / spread, ndtr(self.utility(at_start, users, items) / spread)
        ratings = np.clip(np.round(stars), 1, 5).astype(np.int8)
        return Picks(users, items, slots, ratings, satisfaction, self.memories["user"].current[users])

    def _read_vectors(self, item_memory: bool) -> Floats:
        return self.memories["item"].current if item_memory else self.dataset.item_vectors

    def _trust(self, slate: int) -> Floats:
        if slate > self.trusted.shape[1]:
            self.trusted = np.pad(self.trusted, ((0, 0), (0, slate - self.trusted.shape[1])))
        return self.trusted

    def remember(self, picks: Picks, item_memory: bool) -> None:
        reward = (picks.ratings.astype(np.float32) - 3) / 2
        notes = self._read_vectors(item_memory)[picks.items] * (self.config.user_rate * reward)[:, None]
        self.memories["user"].note(picks.users, notes)
        if self.config.trust and len(picks):
            trusted, cells = self._trust(int(picks.slots.max()) + 1), (picks.users, picks.slots)
            trusted[cells] += TRUST_RATE * (reward - trusted[cells])

    def absorb(self, picks: Picks) -> None:
        self.memories["item"].note(picks.items, self.config.item_rate * picks.notes)

    def hear(self, listeners: Ints, picks: Picks) -> None:
        word = (self.dataset.item_vectors[picks.items] + picks.notes) / 2  # the item, in the teller's terms
        self.memories["user"].note(listeners, self.config.friend_rate * word)

    def rewrite(self, users: Ints, items: Ints, round: int) -> tuple[Bools, Bools]:
        self.memories["user"].fold(users)
        self.memories["item"].fold(items)
        return np.ones(len(users), bool), np.ones(len(items), bool)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.dataset)

    def read(self, kind: AgentKind, agents: Ints) -> Any:
        return self.landmarks.describe(kind, self.memories[kind].current[agents])

    def recall(self, kind: AgentKind, agent: int) -> Memory:
        return Memory(self.read(kind, np.array([agent]))[0].as_py(), self.memories[kind].current[agent].copy())

    def implant(self, kind: AgentKind, agent: int, memory: Memory) -> None:
        assert memory.vector is not None
        self.memories[kind].replace(agent, memory.vector)

    @cached_property
    def _start(self) -> Floats:
        return self.dataset.user_tastes

    def rebase(self) -> None:
        self._start = self.memories["user"].current.copy()

    def drift(self, users: Ints) -> Floats:
        moved = self.memories["user"].current[users] - self._start[users]
        return dots(moved, moved) / 2  # 1 - cosine for unit vectors, and exactly 0 where nothing moved

    def state(self) -> dict[str, Any]:
        return {kind: memories.state() for kind, memories in self.memories.items()} | {"trusted": self.trusted}

    def restore(self, state: dict[str, Any]) -> None:
        self.trusted = state["trusted"]
        for kind, memories in self.memories.items():
            memories.restore(state[kind])
