"""The `protocol` block of InteRecAgent's evaluations, and the cases that it implies."""

from math import ceil
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ...agents.interecagent.config import AssistantConfig
from ...agents.interecagent.demonstrations import read_pool
from ...agents.interecagent.seeker import Case, Topic
from ...environments.arrays import Ints
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.errors import InputError
from ...environments.plugins import resolve
from ...environments.ranking import RANKERS
from ..protocols import ProtocolConfig
from ..settings import Settings


class InteRecAgentConfig(ProtocolConfig):
    kind: str = "interecagent"
    evaluation: Literal["session", "long_chat", "long_context", "retrieval", "ranking"] = Field(
        "session", description="A dialogue with a simulated user, or one turn of retrieval or ranking."
    )
    system: Literal["interecagent", "llm", "chat_rec", "popularity", "random"] = Field(
        "interecagent", description="The assistant, or a baseline in its place."
    )
    assistant: AssistantConfig = Field(
        default_factory=AssistantConfig.model_construct, description="How the assistant plans and remembers."
    )
    cases: int = Field(100, ge=1, description="Users at most, each with their last item held out.")
    turns: int | None = Field(None, ge=1, le=200, description="Turns at most in a dialogue: 5, or 50 in a long chat.")
    shown: int = Field(5, ge=1, le=20, description="Items at most that a turn shows, except in `ranking`.")
    candidates: int = Field(20, ge=2, le=100, description="Items to order in `ranking`, the target among them.")
    history: int | None = Field(
        None, ge=1, le=600, description="Latest items that a user may speak of: 10, or 60 in the long evaluations."
    )
    batch: int = Field(200, ge=1, description="Cases that run side by side, as one round.")

    needs_language: ClassVar[bool] = True

    @property
    def most_turns(self) -> int:
        if self.evaluation in ("retrieval", "ranking"):
            return 1
        return self.turns or (50 if self.evaluation == "long_chat" else 5)

    def topic(self, turn: int) -> Topic:
        """What the simulated user speaks of in a turn, counted from 1."""
        cycles: dict[str, tuple[Topic, ...]] = {
            "session": ("wish_and_history",),
            "long_chat": ("history", "wish", "small_talk"),
            "long_context": ("wish",),
            "retrieval": ("everything",),
        }
        cycle = cycles[self.evaluation]
        return cycle[(turn - 1) % len(cycle)]

    def steps(self, dataset: Dataset) -> int:
        return ceil(min(self.cases, len(self._possible(dataset))) / self.batch)

    def check(self, settings: Settings, dataset: Dataset) -> None:
        if settings.data.arrivals:
            raise InputError("The interecagent protocol has a fixed catalogue: remove data.arrivals.")
        if not len(self._possible(dataset)):
            others = f", and {self.candidates - 1} that they never had" * (self.evaluation == "ranking")
            raise InputError(f"No user is a case for the interecagent protocol: that takes 2 items of history{others}.")
        if not dataset.items["title"].any():
            raise InputError("The interecagent protocol talks about items by title, and this data has no titles.")
        read_pool(self.assistant.pool)
        resolve(self.assistant.ranker.kind, RANKERS)

    def hold_out(self, dataset: Dataset, draws: Draws) -> tuple[list[Case], Dataset]:
        """The cases, and the data without their targets. Where the data has no times, any item may be the target."""
        users, cases, hidden = self._possible(dataset), [], []
        told = self.history or (60 if self.evaluation.startswith("long") else 10)
        for user in users[draws.sample(self.cases, len(users), "interecagent cases")].tolist():
            own = dataset.history_of(user)
            row = own.index[-1 if dataset.timed else int(draws.integers(len(own), "interecagent target", user))]
            rest = own.drop(row).tail(told)
            history = list(zip(rest["item"].tolist(), (~(rest["liking"] < 0.5)).tolist(), strict=True))
            cases.append(Case(user, int(own["item"].loc[row]), history))
            hidden.append(row)
        return cases, dataset.public.with_history(dataset.history.drop(hidden))

    def _possible(self, dataset: Dataset) -> Ints:
        lengths = np.diff(dataset.consumed.indptr)
        others = self.candidates - 1 if self.evaluation == "ranking" else 0
        return np.flatnonzero((lengths >= 2) & (len(dataset.items) - lengths >= others))
