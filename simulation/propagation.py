"""The channels along which tastes travel."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from ..agents.offers import Picks
from ..environments.arrays import Ints, first_of_each
from ..environments.config import Config
from ..environments.draws import Draws
from ..environments.graph import GraphKind
from .planting import Plant

LIKED = 4


class Propagation(Config):
    channels: list[Literal["item_memory", "friend"]] = Field(["item_memory", "friend"], description="[] for none.")
    graph: GraphKind = Field("auto", description="`auto` is the data's friendships, or else a small world.")
    degree: int = Field(6, ge=2, multiple_of=2, description="Mean number of friends in a generated graph.")
    rewiring: float = Field(0.1, ge=0, le=1, description="Share of far links in a small world.")
    share_rate: float = Field(0.2, ge=0, le=1, description="Chance that a liked pick is passed on.")
    audience: Literal["one", "all"] = Field("one", description="How many of the teller's friends hear of it.")
    plant: Plant | None = Field(None, description="Plant a taste, and measure its spread against a twin.")

    def word_of_mouth(self, picks: Picks, friends: sparse.csr_array, draws: Draws, round: int) -> tuple[Ints, Picks]:
        """Listeners, and the pick that each hears of. A user heeds one friend a round, which bounds memory."""
        telling = (picks.ratings >= LIKED) & (draws.uniform("tell", round, picks.users) < self.share_rate)
        told = picks[telling]
        rows, listeners = friends[told.users].nonzero()
        if self.audience == "one":
            chosen = first_of_each(rows, draws.bits("whom", round, told.users[rows], listeners), 1)
            rows, listeners = rows[chosen], listeners[chosen]
        heeded = first_of_each(listeners, draws.bits("heed", round, listeners, told.users[rows]), 1)
        return listeners[heeded].astype(np.int64), told[rows[heeded]]
