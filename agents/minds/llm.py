"""A mind that is a language model: prompts over text memories."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...environments.arrays import NO_ITEM, Bools, Floats, Ints, dots
from ..decisions import Choose, Decision, Interaction, Option, Outcome, Reflect, Rewrite, text_field
from ..gateway import Gateway, Request
from ..memory import AgentKind, Memory, clipped
from ..offers import DECLINED, FAILED, Choices, Offer, Picks, picked_cells
from ..prompts import Prompts, quote
from .base import Mind
from .driver import Batch
from .llm_config import LLMConfig
from .text_memory import NOTE_WORDS, ItemMemories, TextMemories, UserMemories

T = TypeVar("T")
REVIEW = {"rating": {"type": "integer", "minimum": 1, "maximum": 5}, "note": text_field(NOTE_WORDS, False)}


class LLMMind(Mind):
    config: LLMConfig
    gateway: Gateway
    _barren = True
    """No decision of the last batch was answered."""

    def configure(self, config: Any, masked: bool) -> None:
        super().configure(config, masked)
        vars(self).pop("prompts", None)

    @cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.config.prompts, self.dataset.noun)

    @cached_property
    def memories(self) -> dict[str, TextMemories]:
        return {"user": UserMemories(self.dataset, self.title), "item": ItemMemories(self.dataset)}

    @cached_property
    def _ids(self) -> dict[str, list[str]]:
        return {"user": self.dataset.users["user"].tolist(), "item": self.dataset.items["item"].tolist()}

    def drive(self, interactions: Sequence[Interaction[T]], after: Sequence[Sequence[int]] = ()) -> list[T]:
        if not interactions:
            return []
        batch = Batch(self.gateway, self.request, self.config.max_failure_rate)
        results = self.gateway.run(batch.run(interactions, after))
        if batch.failures:
            if self._barren and not batch.answered:
                batch.trip()
            self.gateway.keep(batch.failures)
        if batch.failures or batch.answered:
            self._barren = not batch.answered
        self.decided += batch.decided
        return results

    def request(self, decision: Decision[Any]) -> Request:
        return Request(
            model=self.config.models[decision.kind],
            prompt=self.prompts.render(decision.template or decision.purpose, decision=decision, **decision.context),
            schema=decision.schema,
            read=decision.read,
            purpose=decision.purpose,
            seed=self.draws.seed,
            luck=self.draws.luck,
            round=decision.round,
            agent=decision.agent,
            step=decision.step,
            titles={label: quote(title) for label, title in decision.titles.items()},
        )

    def choose(self, offers: Sequence[Offer]) -> list[Choices]:
        outcomes = iter(self.decide([decision for offer in offers for decision in self.visits(offer)]))
        return [self._choices(offer, [next(outcomes) for _ in offer.users]) for offer in offers]

    def visits(self, offer: Offer) -> list[Choose]:
        """The offer as one decision for each user."""
        users, items = self.memories["user"], self.memories["item"]
        assert isinstance(items, ItemMemories)
        shown = {
            item: (self.title(item), Memory(items.shown(item, offer.item_memory)))
            for item in np.unique(offer.items[offer.shown]).tolist()
        }
        counts = np.full(offer.items.shape, None) if offer.counts is None else offer.counts
        return [
            Choose(
                purpose=offer.purpose,
                template="choose",
                kind="user",
                agent=self._ids["user"][user],
                round=offer.round,
                options=[Option(i, *shown[i], n) for i, n in zip(slate, row, strict=True) if i != NO_ITEM],
                may_decline=offer.may_decline,
                taste=Memory(users.long_term[user]),
                context={"notes": users.recent(user), "words": NOTE_WORDS},
                after=REVIEW,
            )
            for user, slate, row in zip(offer.users.tolist(), offer.items.tolist(), counts.tolist(), strict=True)
        ]

    def _choices(self, offer: Offer, outcomes: list[Outcome[int | None] | None]) -> Choices:
        slots = np.array([FAILED if o is None else DECLINED if o.value is None else o.value for o in outcomes], int)
        cells = picked_cells(slots)
        said = [outcome.said for outcome in outcomes if outcome and outcome.value is not None]
        ratings = np.array([review["rating"] for review in said], np.int8)
        notes = np.array([clipped(review["note"], NOTE_WORDS) for review in said], object)
        return Choices(
            slots, Picks(offer.users[cells[0]], offer.items[cells], cells[1], ratings, (ratings - 1) / 4, notes)
        )

    def remember(self, picks: Picks, item_memory: bool) -> None:
        self._note("user", picks.users, picks, "I rated {title} {rating}/5. {note}")

    def absorb(self, picks: Picks) -> None:
        self._note("item", picks.items, picks, "{rating}/5: {note}")

    def hear(self, listeners: Ints, picks: Picks) -> None:
        self._note("user", listeners, picks, "A friend recommends {title}: {note}")

    def _note(self, kind: AgentKind, agents: Ints, picks: Picks, form: str) -> None:
        for agent, item, rating, note in zip(agents, picks.items, picks.ratings, picks.notes, strict=True):
            title = self.title(item)
            self.memories[kind].note(agent, form.format(title=title, rating=rating, note=note).strip())

    def rewrite(self, users: Ints, items: Ints, round: int) -> tuple[Bools, Bools]:
        agents: list[tuple[AgentKind, int]] = [("user", user) for user in users.tolist()]
        agents.extend(("item", item) for item in items.tolist())
        outcomes = self.decide([self._reflection(kind, agent, round) for kind, agent in agents])
        for (kind, agent), outcome in zip(agents, outcomes, strict=True):
            if outcome:
                self.memories[kind].fold(agent, outcome.value["memory"].text)
        done = np.array([outcome is not None for outcome in outcomes], bool)
        return done[: len(users)], done[len(users) :]

    def _reflection(self, kind: AgentKind, agent: int, round: int) -> Reflect:
        memories = self.memories[kind]
        title = self.title(agent) if kind == "item" else ""
        return Reflect(
            purpose=f"reflect_{kind}",
            kind=kind,
            agent=self._ids[kind][agent],
            round=round,
            rewrites={"memory": Rewrite(Memory(memories.long_term[agent]), memories.words)},
            context={"notes": memories.unfolded(agent), "title": title},
        )

    def read(self, kind: AgentKind, agents: Ints) -> list[str]:
        return [self.memories[kind].text(agent) for agent in agents.tolist()]

    def recall(self, kind: AgentKind, agent: int) -> Memory:
        return Memory(self.memories[kind].long_term[agent])

    def implant(self, kind: AgentKind, agent: int, memory: Memory) -> None:
        self.memories[kind].long_term[agent] = memory.text

    def rebase(self) -> None:
        self.memories["user"].start = list(self.memories["user"].long_term)

    def drift(self, users: Ints) -> Floats:
        memories = self.memories["user"]
        for user in users.tolist():
            now, start = memories.long_term[user], memories.start[user]
            if now == start:
                self._drifts.pop(user, None)
            elif self._drifts.get(user, ("",))[0] != now:
                self._drifts[user] = now, max(0, 1 - float(dots(*self.gateway.embed([now, start]))))
        return np.array([self._drifts.get(user, ("", 0))[1] for user in users.tolist()], np.float32)

    @cached_property
    def _drifts(self) -> dict[int, tuple[str, float]]:
        """For each user, the long-term memory that was last measured, and its drift."""
        return {}

    def state(self) -> dict[str, Any]:
        return {kind: memories.state() for kind, memories in self.memories.items()} | {"barren": self._barren}

    def restore(self, state: dict[str, Any]) -> None:
        self._barren = state["barren"]
        for kind, memories in self.memories.items():
            memories.restore(state[kind])
