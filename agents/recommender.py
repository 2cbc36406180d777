"""The recommender agent: it builds slates, and learns from the public log alone."""

from abc import ABC, abstractmethod
from typing import Any, Literal, Self

import mesa
import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator
from scipy import sparse

from ..environments.arrays import NO_ITEM, Floats, Ints, blocks
from ..environments.dataset import Dataset
from ..environments.draws import Draws
from ..environments.errors import InputError
from ..environments.log import InteractionLog
from ..environments.machine import side_by_side
from ..environments.plugins import checked_name, is_plugin, resolve
from ..environments.ranking import RANKERS, Ranker, RankerConfig
from ..environments.ranking.rerankers import RERANKERS, Candidates, Reranker
from .gateway.config import Endpoint
from .minds import Mind, MindConfig
from .offers import Picks

CURATORS = {
    "afl": "agents.afl.curator:FeedbackLoopCurator",
    "interecagent": "agents.interecagent.curator:AssistantCurator",
}
BLACK_BOX = {"http": "agents.black_box:BlackBox"}
_READS = {"als": ("factors",), "bpr": ("factors",), "item_knn": ("neighbours",), "http": ("url", "train_url")}


class RecommenderConfig(RankerConfig):
    kind: str = Field("als", description="A ranking model, an LLM agent, `http`, or `module:Class`.")
    retrain_every: int = Field(1, ge=0, description="Rounds between retrainings; 0 is never.")
    cooldown: int = Field(0, ge=0, le=100, description="Rounds before an item is shown to a user again.")
    weighting: Literal["none", "inverse_propensity"] = Field("none", description="How picks count in training.")
    propensity_decay: float = Field(0.5, ge=0, le=5, description="Slot s is assumed seen in s^-decay of cases.")
    rerank: str | None = Field(None, description="A re-ranker, or `module:Class`.")
    strength: float = Field(0.5, ge=0, le=1, description="Weight of the re-ranker's aim against relevance.")
    candidates: int | None = Field(None, ge=1, description="Items for a re-ranker (100) or an LLM agent (20).")
    base: str = Field("als", description="The ranking model that gives an LLM agent its candidates.")
    attempts: int = Field(2, ge=1, le=10, description="Slates that an LLM agent may put to its own judge.")
    mind: MindConfig | None = Field(None, description="An LLM agent's own mind; the scenario's by default.")
    url: Endpoint | None = Field(None, description="Where the `http` ranker is asked for slates.")
    train_url: Endpoint | None = Field(None, description="Where it is sent the log, if it learns.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind in BLACK_BOX and not self.url:
            raise ValueError("the http ranker needs `url`")
        if self.kind in CURATORS and self.rerank:
            raise ValueError(f"the {self.kind} recommender orders its own slates, and takes no `rerank`")
        return self

    @field_validator("kind", "base", "rerank")
    @classmethod
    def _known(cls, name: str | None, info: ValidationInfo) -> str | None:
        table = {"kind": RANKERS | CURATORS | BLACK_BOX, "base": RANKERS, "rerank": RERANKERS}[info.field_name or ""]
        return name and checked_name(name, table, info)

    @property
    def ranker(self) -> str:
        return self.base if self.kind in CURATORS else self.kind

    @property
    def model_settings(self) -> tuple[Any, ...]:
        """The ranking model, and the settings that it reads."""
        names = RankerConfig.model_fields if is_plugin(self.ranker) else _READS.get(self.ranker, ())
        return self.ranker, *(getattr(self, name) for name in names)


class Curator(ABC):
    """An agent that builds slates from a ranking model's candidates, with a mind of its own."""

    needs_language = False

    def __init__(self, config: RecommenderConfig, dataset: Dataset, mind: Mind) -> None:
        self.config, self.dataset, self.mind = config, dataset, mind

    @abstractmethod
    def curate(self, candidates: Candidates, histories: list[Ints], slate: int) -> Ints:
        """Users by `slate` items; all `NO_ITEM` for a user whose decision failed. Histories are oldest first."""


class RecommenderAgent(mesa.Agent):
    model: Any

    def __init__(
        self, model: mesa.Model, config: RecommenderConfig, dataset: Dataset, draws: Draws, longest_cooldown: int
    ) -> None:
        super().__init__(model)
        self.config, self.dataset, self.draws, self._longest_cooldown = config, dataset, draws, longest_cooldown
        self.log = InteractionLog(dataset.consumed)
        self.ranker: Ranker | None = None
        self._learnt = self.log.matrix
        """The log at the last fit. An agent's tools read no later one, so that a frozen arm has no feedback."""
        self._last_shown: list[sparse.csr_array] = []

    def configure(self, config: RecommenderConfig) -> None:
        """Take new settings. A new model is fitted to the log as it now stands."""
        if config.model_settings != self.config.model_settings:
            self.ranker = None
        self.config = config

    def recommend(self, users: Ints, slate: int, round: int) -> Ints:
        """Users by `slate` items that they have not consumed, ending in `NO_ITEM` where those run out."""
        ranker = self._fitted(round)
        excluded = sum(self._last_shown[: self.config.cooldown], self.log.matrix[: len(self.dataset.users)])
        slates = np.full((len(users), slate), NO_ITEM, np.int32)

        def fill(block: slice) -> None:
            slates[block] = self._slates(ranker, users[block], slate, round, excluded)

        if self.config.kind in RANKERS and self.config.rerank in (None, *RERANKERS):
            side_by_side(fill, blocks(len(users), 2500))
        else:  # an agent asks for many users at once, and others' code may not be safe in threads
            for block in blocks(len(users), 1 << 14):
                fill(block)
        return slates

    def add_accounts(self, histories: sparse.csr_array, round: int) -> None:
        """They reach the model at its next retraining, in round 1 as in any other."""
        self._fitted(round)
        self.log.add_accounts(histories)

    def learn(self, users: Ints, slates: Ints, picks: Picks, round: int) -> None:
        """Take in the slates that users answered, and their picks; retrain if it is time."""
        self.log.add(picks.users, picks.items, self._weights(picks.slots))
        if self._longest_cooldown:
            rows, slots = np.nonzero(slates != NO_ITEM)
            shown = (np.ones(len(rows), np.float32), (users[rows], slates[rows, slots]))
            self._last_shown.insert(0, sparse.csr_array(shown, self.dataset.shape))
        del self._last_shown[self._longest_cooldown :]
        if self.ranker and self.config.retrain_every and round % self.config.retrain_every == 0:
            self._fit(self.ranker, round)

    def state(self) -> dict[str, Any]:
        own = {"shown": self._last_shown, "learnt": None if self._learnt is self.log.matrix else self._learnt}
        return {"log": self.log.state(), "ranker": self.ranker and self.ranker.state()} | own

    def restore(self, state: dict[str, Any]) -> None:
        self.log.restore(state["log"])
        self._last_shown, self.ranker = state["shown"], None
        self._learnt = self.log.matrix if state["learnt"] is None else state["learnt"]
        if state["ranker"] is not None:
            self.ranker = self._new_ranker()
            self.ranker.restore(state["ranker"])

    def _fitted(self, round: int) -> Ranker:
        if self.ranker is None:
            self.ranker = self._new_ranker()
            self._fit(self.ranker, round - 1)
        return self.ranker

    def _fit(self, ranker: Ranker, round: int) -> None:
        self._learnt = self.log.matrix
        ranker.fit(self._learnt, round)

    def _new_ranker(self) -> Ranker:
        ranker: Ranker = resolve(self.config.ranker, RANKERS | BLACK_BOX)(self.config, self.dataset.public, self.draws)
        vars(ranker).update(history_of=self.model.history_of, gateway=self.model.gateway)
        return ranker

    def _slates(self, ranker: Ranker, users: Ints, slate: int, round: int, excluded: sparse.csr_array) -> Ints:
        config, curated = self.config, self.config.kind in CURATORS
        pool = max(slate, config.candidates or (20 if curated else 100))
        reranked = config.rerank and config.strength
        items, scores = ranker.top(users, round, excluded, pool if reranked or curated else slate)
        candidates = Candidates(round, users, items, scores, self._learnt if curated else self.log.matrix, excluded)
        if curated:
            curator: Curator = resolve(config.kind, CURATORS)(config, self.dataset.public, self.model.recommender_mind)
            return curator.curate(candidates, [self.model.history_of(user) for user in users], slate)
        if config.rerank and reranked:
            reranker: Reranker = resolve(config.rerank, RERANKERS)(config, self.dataset.public, self.draws)
            slates = reranker.rerank(candidates, slate, config.strength)
            return _checked(config.rerank, slates, candidates, slate) if is_plugin(config.rerank) else slates
        return items

    def _weights(self, slots: Ints) -> Floats:
        if self.config.weighting == "none" or not len(slots):
            return np.ones(len(slots))
        inverse = (slots + 1.0) ** self.config.propensity_decay
        return inverse / inverse.mean()  # the same total as unweighted, so that only the balance differs


def _checked(name: str, given: Any, candidates: Candidates, slate: int) -> Ints:
    slates, shape = np.asarray(given), (len(candidates.users), slate)
    if slates.shape != shape or slates.dtype.kind not in "iu":
        raise InputError(f"The re-ranker {name} must return integers of shape {shape}, not {slates.shape}.")
    shown, ordered = slates != NO_ITEM, np.sort(slates, axis=1)
    problems = {
        "an item that is not among the user's candidates": ~(slates[:, :, None] == candidates.items[:, None]).any(2)
        & shown,
        "an item twice": (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ITEM),
        "an empty slot while candidates were left": shown != (candidates.items[:, :slate] != NO_ITEM),
    }
    for problem, cells in problems.items():
        if cells.any():
            raise InputError(f"The re-ranker {name} gave a slate with {problem}.")
    return slates
