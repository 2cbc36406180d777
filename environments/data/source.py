"""The `data` block of a scenario: read once, then sampled for each seed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator

from ..config import locate
from ..dataset import Dataset
from ..draws import Draws
from ..errors import InputError
from .afl import is_afl, read_afl
from .agentcf import is_agentcf, read_agentcf
from .demo import demo_world
from .downloads import DOWNLOADS, download
from .reading import Reading, read_files, with_friendships
from .sampling import Sampling, core, sampled, starting_state

DEMO = "demo"
SHIPPED = {"demo-agents": Path(__file__).with_name("agents.jsonl")}
NAMES = (DEMO, *SHIPPED, *DOWNLOADS)


class DataConfig(Reading, Sampling):
    source: str = Field(DEMO, min_length=1, description=f"A folder, a file, or one of: {', '.join(NAMES)}.")
    noun: str | None = Field(None, description="What prompts call an item, such as `film`.")

    @field_validator("source")
    @classmethod
    def _name_or_path(cls, source: str, info: ValidationInfo) -> str:
        return source if source in NAMES else locate(source, info)


class DataSource:
    def __init__(self, config: DataConfig) -> None:
        self.config = config

    @cached_property
    def whole(self) -> Dataset:
        """Everything in the source, before filters and sampling."""
        source = self.config.source
        if source == DEMO:
            return self._demo(Draws(self.config.seed or 0))
        path = download(source) if source in DOWNLOADS else SHIPPED.get(source, Path(source))
        if not path.exists():
            raise InputError(
                f"The data source {path} does not exist. Give a folder, a file or one of: {', '.join(NAMES)}."
            )
        if path.is_dir() and is_agentcf(path):
            return self._completed(read_agentcf(path, self.config))
        if path.is_dir() and is_afl(path):
            return self._completed(read_afl(path))
        return read_files(path, self.config, self.config.users)

    def sample(self, seed: int) -> Dataset:
        config = self.config
        draws = Draws(seed if config.seed is None else config.seed)
        dataset = self._core(self._demo(draws)) if config.source == DEMO else sampled(self._filtered, config, draws)
        dataset = starting_state(dataset, config, draws)
        return replace(dataset, noun=config.noun) if config.noun else dataset

    @cached_property
    def _filtered(self) -> Dataset:
        return self._core(self.whole)

    def _core(self, dataset: Dataset) -> Dataset:
        return core(dataset, self.config.min_per_user, self.config.min_per_item)

    def _demo(self, draws: Draws) -> Dataset:
        return self._completed(demo_world(self.config.users or 500, self.config.items or 1000, draws))

    def _completed(self, dataset: Dataset) -> Dataset:
        """A source with a fixed set of files takes friendships from outside, and nothing else."""
        for key in ("item_file", "user_file", "header", "rating_scale"):
            if getattr(self.config, key):
                raise InputError(f"data.{key} does not apply to {self.config.source}. Remove it, or set data.source.")
        return with_friendships(dataset, self.config)
