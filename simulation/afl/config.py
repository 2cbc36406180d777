"""The `protocol` block of the feedback loop, and the split of the data that it implies."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from ...agents.minds import EmbeddingConfig
from ...environments.arrays import Bools, Ints, rank_in_group
from ...environments.data.afl import CASES
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.errors import InputError
from ...environments.plugins import checked_name, resolve
from ...environments.ranking import RANKERS
from ..protocols import ProtocolConfig
from ..settings import Settings

SHORTEST_HISTORY = 3
HELD_OUT, TEST_ITEMS = 10, 20
"""For a simulated user: the true items that are held out, and the items in a test at any ratio."""


@dataclass(frozen=True)
class Split:
    known: Dataset
    """All that any mind or model may see."""
    targets: dict[int, int]
    """The next item of each user who is a recommendation case."""
    warm_ups: dict[int, int]
    """The next item of each simulated user, which their warm-up loop looks for."""
    held_out: dict[int, Ints]
    """What each simulated user really went on to choose after that, oldest first."""


class FeedbackLoopConfig(ProtocolConfig):
    kind: str = "afl"
    iterations: int = Field(4, ge=1, le=20, description="Offers at most in a loop; 1 is the agent alone.")
    base: str | None = Field("sequential", description="The ranking model that advises the recommender, or null.")
    reward: str | None = Field("als", description="The ranking model that advises the user agent, or null.")
    candidates: int = Field(20, ge=2, le=200, description="Items in a case: the true next one, and random others.")
    placement: Literal["random", "first", "last"] = Field("random", description="The true item's slot in a case.")
    cases: int = Field(200, ge=1, description="Recommendation cases at most, one for each user.")
    split: Literal["test", "valid"] = Field("test", description="`valid` keeps the test cases unseen, for tuning.")
    simulated: int = Field(60, ge=0, description="Users at most whose last 10 items are held out for simulation.")
    ratios: list[Annotated[int, Field(ge=1, le=TEST_ITEMS - 1)]] = Field(
        [1, 3, 9], description="Random items for each true one in a user simulation; [] skips it."
    )

    @field_validator("base", "reward")
    @classmethod
    def _known(cls, name: str | None, info: ValidationInfo) -> str | None:
        return None if name is None else checked_name(name, RANKERS, info)

    @field_validator("ratios")
    @classmethod
    def _whole_tests(cls, ratios: list[int]) -> list[int]:
        if any(TEST_ITEMS % (1 + ratio) for ratio in ratios):
            raise ValueError(f"a test has {TEST_ITEMS} items, so a ratio is 1, 3, 4, 9 or 19")
        return sorted(set(ratios))

    def steps(self, dataset: Dataset) -> int:
        return self.iterations

    def check(self, settings: Settings, dataset: Dataset) -> None:
        if not dataset.timed:
            raise InputError("The afl protocol predicts each user's next item, so it needs data with timestamps.")
        if settings.data.arrivals:
            raise InputError("The afl protocol has a fixed catalogue: remove data.arrivals.")
        for name in filter(None, (self.base, self.reward)):
            resolve(name, RANKERS)
        if isinstance(settings.mind, EmbeddingConfig):
            settings.mind.slot_curve(self.candidates)
        self._chosen(dataset, Draws(0))

    def divide(self, dataset: Dataset, draws: Draws) -> Split:
        """Hide each case's target, and each simulated user's items from the warm-up's on. For one who is both, the
        target is the warm-up's."""
        lengths, cases, simulated = self._chosen(dataset, draws)
        published = self._published(dataset)
        hidden = np.zeros_like(lengths)
        hidden[cases] = not published
        hidden[simulated] = 1 + HELD_OUT
        ends = lengths - hidden
        users = dataset.history["user"].to_numpy()
        known = dataset.public.with_history(dataset.history.loc[rank_in_group(users) < ends[users]])

        def following(user: int) -> Ints:
            return dataset.history_of(user)["item"].to_numpy()[ends[user] : lengths[user]]

        targets = {user: published[user] if published else int(following(user)[0]) for user in cases.tolist()}
        warm_ups = {user: int(following(user)[0]) for user in simulated.tolist()}
        return Split(known, targets, warm_ups, {user: following(user)[1:] for user in warm_ups})

    def _chosen(self, dataset: Dataset, draws: Draws) -> tuple[Ints, Ints, Ints]:
        """How much of each history this split may use, and its cases and simulated users."""
        lengths = np.diff(dataset.consumed.indptr)
        if self.split == "valid":
            # Anyone's last item may be a test case, unless the data brings its own.
            for_test = np.full(len(lengths), int(CASES not in dataset.extras))
            for_test[self._simulated(dataset, lengths, draws)] = 1 + HELD_OUT
            lengths = np.maximum(0, lengths - for_test)
        cases, simulated = self._cases(dataset, lengths, draws), self._simulated(dataset, lengths, draws)
        beside = " beside the test's" * (self.split == "valid")
        if not len(cases):
            raise InputError(
                f"No user is a case for the afl protocol: that takes {SHORTEST_HISTORY} items of history and a next "
                f"one{beside}, with {self.candidates - 1} more that they never had. Use more data, or fewer candidates."
            )
        if self.simulated and self.ratios and not len(simulated):
            raise InputError(
                f"No user can be simulated: that takes {SHORTEST_HISTORY + 1 + HELD_OUT} items of history{beside}, "
                f"with {self.candidates + TEST_ITEMS - 1} more that they never had. Set protocol.simulated to 0."
            )
        return lengths, cases, simulated

    def _published(self, dataset: Dataset) -> dict[int, int]:
        """The paper's own cases, if they came with the data."""
        if (cases := dataset.extras.get(CASES)) is None:
            return {}
        return dict(cases.loc[cases["split"] == self.split, ["user", "item"]].to_numpy().tolist())

    def _cases(self, dataset: Dataset, lengths: Ints, draws: Draws) -> Ints:
        if CASES in dataset.extras:
            users = _users_with(dataset, lengths >= SHORTEST_HISTORY, self.candidates)
            users = np.intersect1d(users, np.array(list(self._published(dataset)), int))
        else:
            users = _users_with(dataset, lengths > SHORTEST_HISTORY, self.candidates - 1)
        return users[draws.sample(self.cases, len(users), "afl cases")]

    def _simulated(self, dataset: Dataset, lengths: Ints, draws: Draws) -> Ints:
        users = _users_with(dataset, lengths > SHORTEST_HISTORY + HELD_OUT, self.candidates + TEST_ITEMS - 1)
        users = np.setdiff1d(users, dataset.extras[CASES]["user"]) if CASES in dataset.extras else users
        return users[draws.sample(self.simulated, len(users), "afl simulated")]


def _users_with(dataset: Dataset, history: Bools, unseen: int) -> Ints:
    """Those with enough history who never had so many items."""
    return np.flatnonzero(history & (len(dataset.items) - np.diff(dataset.consumed.indptr) >= unseen))
