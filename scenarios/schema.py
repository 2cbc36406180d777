"""What a scenario file holds."""

import json
from itertools import product
from math import prod
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from ..environments.plugins import checked_name, is_plugin
from ..simulation import Settings

MAX_ARMS = 1000
Changes = dict[str, Any]


class Scenario(Settings):
    """The settings that all arms start from, and how the arms differ. Get one from `load`."""

    name: str = Field("scenario", min_length=1, max_length=100, description="The file's name by default.")
    question: str = Field("", description="What the study asks; it opens the report.")
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field(
        [0], min_length=1, max_length=10_000, description="A count, or a list."
    )
    headline: list[str] = Field([], description="The metrics that verdicts rest on; the protocol's by default.")
    metrics: list[str] = Field([], description="Your own metrics, each as `module:Class`.")
    with_model: Changes = Field({}, description="Settings that --model applies too, to keep a first run cheap.")
    arms: dict[str, Changes] = Field({}, description="Each arm's changes, by dotted key. The first is the control.")
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        {}, description="Values to try, by dotted key; each combination is an arm."
    )

    _arm_settings: dict[str, Settings] = PrivateAttr()

    @property
    def arm_settings(self) -> dict[str, Settings]:
        return self._arm_settings

    @property
    def arm_changes(self) -> dict[str, Changes]:
        """The named arms, then the sweep's."""
        grid = [dict(zip(self.sweep, values, strict=True)) for values in product(*self.sweep.values())]
        return self.arms | {_sweep_name(point): point for point in grid if point} or {"base": {}}

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, given: Any) -> Any:
        if type(given) is int and not 1 <= given <= 10_000:
            raise ValueError("a count of seeds must be from 1 to 10,000")
        if isinstance(given, list) and len(set(map(repr, given))) < len(given):
            raise ValueError("a seed is listed twice, which would narrow every interval")
        return list(range(given)) if type(given) is int else given

    @field_validator("metrics")
    @classmethod
    def _plugins(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if not all(map(is_plugin, names)):
            raise ValueError("lists your own metrics as module:Class; the built-in ones are always measured")
        return [checked_name(name, {}, info) for name in dict.fromkeys(names)]

    @field_validator("arms", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        return (
            {str(name): {} if arm is None else arm for name, arm in given.items()} if isinstance(given, dict) else given
        )

    @model_validator(mode="after")
    def _few_enough(self) -> Self:
        if len(self.arms) + prod(map(len, self.sweep.values())) > MAX_ARMS:
            raise ValueError(f"a scenario may have at most {MAX_ARMS:,} arms")
        return self


def _sweep_name(point: Changes) -> str:
    short = [key.rpartition(".")[2] for key in point]
    names = short if len(set(short)) == len(short) else list(point)
    values = [value if isinstance(value, str) else json.dumps(value, default=str) for value in point.values()]
    return ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
