"""The `data` block of a scenario: read once, then sampled for each seed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from ..config import Config, PathText, locate
from ..dataset import Dataset
from ..draws import Draws
from ..errors import InputError
from .demo import demo_world
from .downloads import DOWNLOADS, download
from .movielens import read_folder

DEMO = "demo"


class Arrivals(Config):
    total: int = Field(ge=1, description="Items held back from the starting catalogue and histories.")
    per_round: int = Field(ge=1, description="How many of them arrive each round.")


class DataConfig(Config):
    source: str = Field(DEMO, description="`demo`, a known name, a folder or a file.")
    users: int | None = Field(None, ge=1, description="Users to sample; all by default, 500 for the demo.")
    items: int | None = Field(None, ge=1, description="Items to sample; all by default, 1,000 for the demo.")
    history: int | None = Field(None, ge=0, description="Keep only each user's latest so many interactions.")
    friendships: PathText | None = Field(None, description="A file with two columns of user ids.")
    arrivals: Arrivals | None = Field(None, description="New items that arrive during the run.")
    noun: str | None = Field(None, description="What prompts call an item, such as `film`.")
    seed: int | None = Field(None, ge=0, description="Draw the same sample or demo world for every seed.")

    @field_validator("source")
    @classmethod
    def _name_or_path(cls, source: str, info: ValidationInfo) -> str:
        return source if source in (DEMO, "demo-agents") or source in DOWNLOADS else locate(source, info)


class DataSource:
    def __init__(self, config: DataConfig) -> None:
        self.config = config

    @cached_property
    def whole(self) -> Dataset:
        """Everything in the source, before sampling."""
        source = self.config.source
        if source == DEMO:
            return self._demo(Draws(self.config.seed or 0))
        path = download(source) if source in DOWNLOADS else Path(source)
        path = Path(__file__).with_name("agents.jsonl") if source == "demo-agents" else path
        if not path.exists():
            names = ", ".join([DEMO, *DOWNLOADS])
            raise InputError(f"The data source {path} does not exist. Give a folder, a file or one of: {names}.")
        return read_folder(path, self.config.users)

    def sample(self, seed: int) -> Dataset:
        config = self.config
        draws = Draws(seed if config.seed is None else config.seed)
        dataset = self._demo(draws) if config.source == DEMO else self._subset(draws)
        if config.history is not None:
            latest = dataset.history.groupby("user").tail(config.history)
            dataset = replace(dataset, history=latest.reset_index(drop=True))
        if config.arrivals:
            dataset = _hold_back(dataset, config.arrivals, draws)
        return replace(dataset, noun=config.noun) if config.noun else dataset

    def _demo(self, draws: Draws) -> Dataset:
        return demo_world(self.config.users or 500, self.config.items or 1000, draws)

    def _subset(self, draws: Draws) -> Dataset:
        if self.config.users is None and self.config.items is None:
            return self.whole
        users, items = self.whole.shape
        return self.whole.subset(
            draws.sample(self.config.users or users, users, "sample users"),
            draws.sample(self.config.items or items, items, "sample items"),
        )


def _hold_back(dataset: Dataset, arrivals: Arrivals, draws: Draws) -> Dataset:
    size = len(dataset.items)
    if arrivals.total >= size:
        raise InputError(f"data.arrivals.total is {arrivals.total}, but there are only {size} items.")
    arrival = np.zeros(size, np.int32)
    late = draws.generator("arrivals").permutation(size)[: arrivals.total]
    arrival[late] = 1 + np.arange(arrivals.total) // arrivals.per_round
    history = dataset.history.loc[arrival[dataset.history["item"].to_numpy()] == 0].reset_index(drop=True)
    # Appeal and vectors are settled first: a new item lacks a record, not qualities.
    items = dataset.items.assign(arrival=arrival, appeal=dataset.appeal)
    return replace(dataset, items=items, history=history, vectors=dataset.item_vectors)
