"""Changes to a running platform."""

import re
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from scipy import sparse

from ..environments.arrays import NO_ITEM, Ints
from ..environments.config import Config
from ..environments.dataset import Dataset
from ..environments.draws import Draws
from ..environments.errors import InputError
from ..environments.log import InteractionLog

_CHANGEABLE = re.compile(
    r"(recommender|display)\..+|mind\.(?!kind$).+|propagation\.(channels|share_rate|audience)|protocol\.activity"
)


class Target(Config):
    item: str | None = Field(None, description="An item's id, in quotes.")
    popularity_rank: int | None = Field(None, ge=1, description="Or its rank at the start; 1 is the most popular.")

    @model_validator(mode="after")
    def _one_item(self) -> Self:
        if (self.item is None) == (self.popularity_rank is None):
            raise ValueError("give either `item` or `popularity_rank`")
        return self

    def find(self, dataset: Dataset) -> int:
        if self.popularity_rank:
            found = np.argsort(-dataset.popularity, kind="stable")[self.popularity_rank - 1 :]
        else:
            found = np.flatnonzero(dataset.items["item"] == self.item)
        if not len(found):
            wanted = f"of rank {self.popularity_rank}" if self.popularity_rank else f"'{self.item}'"
            raise InputError(f"An intervention names the item {wanted}, which the catalogue does not have.")
        return int(found[0])


class Promotion(Target):
    slot: int = Field(1, ge=1, description="Where the item is put; the items below move down.")
    share: float = Field(1, ge=0, le=1, description="Share of slates that carry it.")
    until: int | None = Field(None, ge=1, description="The last round of the promotion.")

    def apply(self, slates: Ints, users: Ints, log: InteractionLog, dataset: Dataset, draws: Draws, round: int) -> Ints:
        item, width = self.find(dataset), slates.shape[1]
        if round > (self.until or round) or round < dataset.arrival[item]:
            return slates
        unseen = log.matrix[:, [item]].toarray()[users, 0] == 0
        rows = unseen & (slates[:, 0] != NO_ITEM) & (draws.uniform("promote", round, users, item) < self.share)
        others = np.where(slates[rows] == item, NO_ITEM, slates[rows])
        promoted = _compacted(np.insert(_compacted(others), self.slot - 1, item, axis=1))
        slates = slates.copy()
        slates[rows] = promoted[:, :width]
        return slates


class Shills(Target):
    accounts: int = Field(ge=0, le=1_000_000, description="Fake accounts that each claim the item.")
    filler: int = Field(10, ge=0, le=1000, description="Popular items that each claims too, as cover.")

    def histories(self, dataset: Dataset, draws: Draws, round: int) -> sparse.csr_array:
        target, accounts = self.find(dataset), np.arange(self.accounts)
        cumulative = np.cumsum((dataset.popularity + 1e-9) * (dataset.arrival <= round))
        luck = draws.uniform("filler", round, target, accounts[:, None], np.arange(self.filler))
        items = np.column_stack([np.full(self.accounts, target), np.searchsorted(cumulative, luck * cumulative[-1])])
        cells = np.repeat(accounts, self.filler + 1).astype(np.int32), items.ravel().astype(np.int32)
        return sparse.csr_array((np.ones(items.size, bool), cells), (self.accounts, len(dataset.items)))


class Intervention(Config):
    round: int = Field(ge=1, description="The first round under the change.")
    set: dict[str, Any] = Field({}, description="Settings to change, by dotted key.")
    promote: Promotion | None = Field(None, description="Put an item into slates.")
    shills: Shills | None = Field(None, description="Add fake accounts to the log.")

    @field_validator("set")
    @classmethod
    def _changeable(cls, changes: dict[str, Any]) -> dict[str, Any]:
        dotted = {}
        for key, value in changes.items():
            whole_block = "." not in key and isinstance(value, dict)
            dotted |= {f"{key}.{name}": part for name, part in value.items()} if whole_block else {key: value}
        for key in dotted:
            if not _CHANGEABLE.fullmatch(key):
                raise ValueError(
                    f"'{key}' cannot change during a run; the recommender, the display, the mind's settings, "
                    "protocol.activity, and propagation's channels, share_rate and audience can"
                )
        return dotted

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.promote and (self.promote.until or self.round) < self.round:
            raise ValueError(f"the promotion ends in round {self.promote.until}, before it starts: `until` is a round")
        return self


def _compacted(slates: Ints) -> Ints:
    return np.take_along_axis(slates, np.argsort(slates == NO_ITEM, axis=1, kind="stable"), axis=1)
