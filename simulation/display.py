"""How a slate is put before a user."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..environments.arrays import NO_ITEM, Ints
from ..environments.config import Config
from ..environments.draws import Draws


class Display(Config):
    order: Literal["ranked", "shuffled", "by_count"] = Field("ranked", description="The order of a slate.")
    counts: bool = Field(False, description="Show beside each item how many people chose it.")
    mask_titles: bool = Field(False, description="Hide titles from LLM agents, who may have memorised the data.")

    def arrange(self, slates: Ints, users: Ints, counts: Ints, draws: Draws, round: int) -> Ints:
        if self.order == "shuffled":
            return np.take_along_axis(slates, shuffle(slates, users, draws, "display", round), axis=1)
        if self.order == "by_count":
            places = np.argsort(np.where(slates == NO_ITEM, 1, -counts[slates]), axis=1, kind="stable")
            return np.take_along_axis(slates, places, axis=1)
        return slates


def shuffle(slates: Ints, users: Ints, draws: Draws, purpose: str, round: int) -> Ints:
    """For each slate, its slots in a uniformly random order, with the empty ones last."""
    return np.argsort(draws.uniform(purpose, round, users[:, None], slates) + (slates == NO_ITEM), axis=1)
