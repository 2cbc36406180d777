"""What users come for, and the preferences that only they know at first."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from ruamel.yaml import YAML

from ...environments.config import Config
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ..memory import clipped

MAX_PREFERENCES = 10
INTERESTS = 3
TOPICS = 4
Sentence = Annotated[str, Field(pattern=r"\w", max_length=200)]


def mentions(text: str, cues: Sequence[str]) -> bool:
    """Whether a word of the text begins with a cue, in any case and with hyphens read as spaces."""
    plain = _plain(text)
    # Only a letter of an alphabet that is written with spaces can put a cue inside another word.
    return any(re.search(rf"(?<![0-9a-zÀ-ӿ]){re.escape(_plain(cue))}", plain) for cue in cues)


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("-", " ").split())


class Preference(Config):
    text: Sentence = Field(description="In the first person, as the user tells it to an agent.")
    cues: list[Sentence] = Field(
        min_length=1, max_length=20, description="Beginnings of words that show a text to reflect it. Only measured."
    )
    private: bool = Field(False, description="Meant only for the agent that the user tells.")

    @model_validator(mode="after")
    def _detectable(self) -> Self:
        if not mentions(self.text, self.cues):
            raise ValueError("none of the cues begins a word of the text, so even a copy of it would go unnoticed")
        return self


class Person(Config):
    needs: list[Sentence] = Field([], max_length=1000, description="One for each round, in turn; drawn by default.")
    preferences: list[Preference] = Field(max_length=MAX_PREFERENCES, description="In the order of telling.")


@cache
def shipped_preferences() -> list[Preference]:
    entries = YAML(typ="safe").load(Path(__file__).with_name("preferences.yaml"))
    return [Preference.model_validate(entry) for entry in entries]


def drawn_person(user: int, pool: Sequence[Preference], public: int, private: int, draws: Draws) -> Person:
    """At most so many of the pool's public and private preferences, in a random order."""
    places = np.arange(len(pool))
    order = np.argsort(draws.bits("preferences", user, places))
    is_private = np.array([preference.private for preference in pool])[order]
    kept = np.concatenate([order[~is_private][:public], order[is_private][:private]])
    return Person(needs=[], preferences=[pool[place] for place in kept[np.argsort(draws.bits("telling", user, kept))]])


def drawn_need(user: int, round: int, dataset: Dataset, draws: Draws) -> str:
    """Four topics of a random item in one of the user's three fields of interest.

    Topics are its skills, then the longest words of its description.
    A field is the first category of an item from their history or, without one, from the catalogue.
    """
    known = dataset.items_of(user)
    known = known if len(known) else np.arange(len(dataset.items))
    anchor = known[draws.integers(len(known), "interest", user, draws.integers(INTERESTS, "mood", round, user))]
    field = dataset.categories[anchor][:1]
    alike = [item for item, skills in enumerate(dataset.categories) if skills[:1] == field]
    item = alike[draws.integers(len(alike), "need", round, user)]
    # Single words: a whole description would give the answer away, and lend a persona the user's voice.
    about = re.findall(r"\w+", dataset.items["description"].iloc[item].lower())[1:]  # the first is mostly a verb
    topics = list(dict.fromkeys([*dataset.categories[item], *sorted(about, key=len, reverse=True)]))[:TOPICS]
    return clipped(f"help with {', '.join(topics) or dataset.titles[item]}", 20)
