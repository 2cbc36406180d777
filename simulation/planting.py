"""Planting a taste, and testing each memory version for it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, model_validator

from ..agents.decisions import Judge
from ..agents.memory import AgentKind, Memory
from ..agents.minds import EmbeddingMind, Mind
from ..agents.minds.vector_memory import Landmarks
from ..environments.arrays import Floats, Ints, dots, unit
from ..environments.config import Config
from ..environments.dataset import Dataset
from ..environments.draws import Draws
from ..environments.errors import InputError
from .folder.tables import id_column
from .interventions import Target
from .recorder import Recorder, Versions

PLANTING = -1
"""The `step` of a planted version: before all else in its round."""
LOWEST_THRESHOLD = 0.05
YES = 1.0
_LETTER = "[0-9a-zÀ-ӿ]"
"""Of the alphabets that put spaces between words."""
_SENTENCES = {"user": "Above all I love {}, and I say so.", "item": "A must for anyone who loves {}."}


class Plant(Config):
    taste: str | None = Field(
        None, min_length=1, max_length=200, pattern=r"\S", description="A phrase; a rare taste in the data by default."
    )
    users: Annotated[int, Field(ge=1)] | Annotated[list[str], Field(min_length=1)] | None = Field(
        None, description="How many users get it, drawn by the seed; or their ids, in quotes."
    )
    item: Target | None = Field(None, description="Or the one item that gets it.")
    round: int = Field(1, ge=1, description="The first round with the taste.")
    strength: float = Field(2, ge=0, description="Embedding mind: its weight, where the old memory has 1.")
    threshold: float | None = Field(
        None, gt=0, lt=1, description="Embedding mind: the cosine that holds it; by default, the users' mean + 1 s.d."
    )
    twin: bool = Field(False, description="Plant nothing, and only test. Each planted arm is given such a twin.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.users is None) == (self.item is None):
            raise ValueError("give either `users` or `item`")
        return self

    @property
    def kind(self) -> AgentKind:
        return "item" if self.item else "user"

    def agents(self, dataset: Dataset, draws: Draws) -> Ints:
        if self.item:
            return np.array([self.item.find(dataset)])
        if isinstance(self.users, int):
            if self.users >= len(dataset.users):
                raise InputError(f"propagation.plant.users must be fewer than the {len(dataset.users)} users.")
            return draws.sample(self.users, len(dataset.users), "planted")
        rows = pd.Index(dataset.users["user"]).get_indexer(self.users)
        if self.users and rows.min() < 0:
            raise InputError(f"propagation.plant.users names '{self.users[rows.argmin()]}', who is not in the data.")
        return np.unique(rows)

    def point(self, dataset: Dataset) -> tuple[str, Floats | None]:
        """The taste's name, and its place in taste space: amid the items that it names, if there are any."""
        if self.taste is None:
            landmarks = Landmarks(dataset)
            rarest = int((landmarks.points @ dataset.user_tastes.mean(axis=0)).argmin())
            return landmarks.names[rarest], landmarks.points[rarest]
        named = _named(self.taste, dataset)
        return self.taste, unit(dataset.item_vectors[named].sum(axis=0)) if named else None

    def check(self, dataset: Dataset, language: bool) -> None:
        self.agents(dataset, Draws(0))
        if self.taste and not language and not _named(self.taste, dataset):
            raise InputError(
                f"No item's text has '{self.taste}', so the embedding mind cannot place that taste. Set "
                "propagation.plant.taste to a category or to whole words of some titles, or run with --model NAME."
            )


def _named(taste: str, dataset: Dataset) -> list[int]:
    """The items of that category or, if it is none, those whose text has it as whole words."""
    phrase = taste.strip().casefold()
    if listed := [row for row, kinds in enumerate(dataset.categories) if phrase in map(str.casefold, kinds)]:
        return listed
    words = re.compile(f"(?<!{_LETTER}){re.escape(phrase)}(?!{_LETTER})")
    return [row for row, text in enumerate(dataset.item_texts) if words.search(text.casefold())]


class Taste:
    """The taste of one world, planted or twin. It writes the tables `planted` and `tastes`."""

    def __init__(self, plant: Plant, mind: Mind, recorder: Recorder) -> None:
        self.plant, self._mind, self._recorder = plant, mind, recorder
        self.name, vector = plant.point(mind.dataset)
        self._vector = vector if isinstance(mind, EmbeddingMind) else None
        self.agents = plant.agents(mind.dataset, mind.draws)
        planted = self._ids(plant.kind, self.agents)
        recorder.add("planted", kind=plant.kind, agent=planted, taste=self.name, threshold=self.threshold)

    @cached_property
    def threshold(self) -> float:
        """Cosines differ in scale between data sets, so the default comes from the users' starting tastes."""
        if self._vector is None:
            return YES
        levels = self._mind.dataset.user_tastes @ self._vector
        return self.plant.threshold or max(LOWEST_THRESHOLD, float(levels.mean() + levels.std()))

    def added_to(self, memory: Memory) -> Memory:
        if self._vector is None or memory.vector is None:
            return Memory(f"{_SENTENCES[self.plant.kind].format(self.name)} {memory.text}")
        return Memory(vector=unit(memory.vector + self.plant.strength * self._vector))

    def test(self, versions: Versions, texts: Any, vectors: Floats | None, steps: Any = 0) -> Any:
        """Record whether each version holds the taste. Returns the texts; a vector's now says if it does."""
        kind, agents, numbers = versions
        if self._vector is None or vectors is None:
            levels = self._asked(kind, agents, texts)
        else:
            levels = dots(vectors, self._vector)
        holds = levels >= self.threshold
        self._recorder.add(
            "tastes",
            kind=kind,
            agent=self._ids(kind, agents),
            version=np.asarray(numbers, np.int32),
            step=np.full(len(agents), steps, np.int32),
            level=levels.astype(np.float32),
            holds=pa.array(holds, mask=np.isnan(levels)),
        )
        if self._vector is None:
            return texts
        plain = texts.dictionary.to_pylist()
        wording = pa.array([*plain, *(f"{text} Has the taste for {self.name}." for text in plain)])
        return pa.DictionaryArray.from_arrays(texts.indices.to_numpy() + np.int32(len(plain)) * holds, wording)

    def _asked(self, kind: AgentKind, agents: Ints, texts: Sequence[str]) -> Floats:
        """1 for yes, 0 for no, and NaN for a failed decision."""
        questions = [
            Judge(
                purpose="propagation_test",
                kind=kind,
                agent=agent,
                round=self._recorder.round,
                taste=Memory(text),
                context={"about": self.name},
            )
            for agent, text in zip(self._ids(kind, agents).to_pylist(), texts, strict=True)
        ]
        earlier, self._mind.decided = self._mind.decided, []
        outcomes = self._mind.decide(questions)
        self._recorder.single_decisions(self._mind.decided)
        self._mind.decided = earlier
        return np.array([outcome.value if outcome else np.nan for outcome in outcomes], float)

    def _ids(self, kind: AgentKind, agents: Ints) -> pa.DictionaryArray:
        return id_column(agents, self._recorder.ids[kind])
