"""`manifest.json`: what a run is, and whether another scenario may continue it."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import ceil
from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 1


class Arm(BaseModel):
    settings: dict[str, Any]
    identity: dict[str, Any]
    """By dotted key, the settings that may never change."""
    extent: dict[str, int]
    """By dotted key, the settings that may grow."""
    data: dict[int, str]
    """By seed, the hash of its data set."""
    rounds: dict[int, int]


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    question: str
    headline: list[str]
    metrics: list[str]
    seeds: list[int]
    arms: dict[str, Arm]
    """The first is the control."""
    versions: list[dict[str, str]]
    """Python and packages, for each environment that has worked on the run."""
    status: Literal["running", "stopped", "done"] = "running"
    stopped_by: str | None = None
    usage: dict[str, float] = {}

    def as_far_as(self, committed: Mapping[tuple[str, int], int]) -> "Manifest":
        """Only the arms, seeds and rounds that are on disk, given each world's committed rounds."""
        arms = {}
        for name, arm in self.arms.items():
            if done := max(Fraction(committed[name, seed], arm.rounds[seed]) for seed in self.seeds):
                arms[name] = arm.model_copy(
                    update={"extent": {key: ceil(size * done) for key, size in arm.extent.items()}}
                )
        seeds = [seed for seed in self.seeds if any(committed[name, seed] for name in self.arms)]
        return self.model_copy(update={"arms": arms, "seeds": seeds})

    def differences(self, new: "Manifest") -> Iterator[str]:
        """Why `new` is another study, and not this one or more of it."""
        if dropped := [seed for seed in self.seeds if seed not in new.seeds]:
            yield f"seeds: the run has {', '.join(map(str, dropped))} too"
        for name, was in self.arms.items():
            if not (now := new.arms.get(name)):
                yield f"arms: the run has '{name}' too"
                continue
            for key in was.identity | now.identity:
                if was.identity.get(key) != now.identity.get(key):
                    yield f"{key} was {was.identity.get(key)!r}, and is now {now.identity.get(key)!r}"
            for key, size in was.extent.items():
                if now.extent.get(key, size) < size:
                    yield f"{key} was {size}, and may grow but not shrink to {now.extent[key]}"
            if any(now.data.get(seed, digest) != digest for seed, digest in was.data.items()):
                sources = dict.fromkeys(arm.settings["data"]["source"] for arm in (was, now))
                yield f"the data has changed ({', now '.join(sources)})"
