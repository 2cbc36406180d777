"""A scenario made concrete: each world's data set, and the manifest that describes them all."""

import hashlib
import json
import os
import platform
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ..environments.data import DataSource
from ..environments.data.demo import MEAN_HISTORY
from ..environments.dataset import Dataset
from ..simulation.executors import LLM_WORLDS_AT_ONCE
from ..simulation.folder.manifest import Arm, Manifest
from ..simulation.folder.run import file_name
from ..simulation.identity import extent, identity
from ..simulation.preflight import check_memory, check_plugins
from .schema import Scenario

PACKAGES = (
    "recdrift",
    "mesa",
    "numpy",
    "scipy",
    "networkx",
    "implicit",
    "litellm",
    "onnxruntime",
    "torch",
    "transformers",
)


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    datasets: dict[str, Dataset]
    """By hash."""


def plan(scenario: Scenario, jobs: int) -> Plan:
    """Read the data, and check every arm against it."""
    samples: dict[str, dict[int, Dataset]] = {}
    datasets: dict[str, Dataset] = {}
    arms = {}
    for name, settings in scenario.arm_settings.items():
        check_plugins(settings)
        worlds = len(scenario.arm_settings) * len(scenario.seeds)
        at_once = min(worlds, LLM_WORLDS_AT_ONCE if settings.language_minds else jobs)
        if settings.data.source == "demo":  # before it is generated
            users = settings.data.users or 0
            check_memory(settings, users, settings.data.items or 0, users * MEAN_HISTORY, at_once)
        if (config := settings.data.model_dump_json()) not in samples:
            source = DataSource(settings.data)
            drawn = {seed: source.sample(seed) for seed in scenario.seeds}
            samples[config] = {seed: datasets.setdefault(each.digest, each) for seed, each in drawn.items()}
        for dataset in samples[config].values():
            check_memory(settings, *dataset.shape, len(dataset.history), at_once)
            settings.protocol.check(settings, dataset)
        arms[name] = Arm(
            settings=settings.dumped(),
            identity=identity(settings),
            extent=extent(settings),
            data={seed: dataset.digest for seed, dataset in samples[config].items()},
            rounds={seed: settings.protocol.steps(dataset) for seed, dataset in samples[config].items()},
        )
    about = scenario.model_dump(include={"name", "question", "headline", "metrics", "seeds"})
    return Plan(Manifest(**about, arms=arms, versions=[versions()]), datasets)


def default_folder(scenario: Scenario) -> Path:
    """Named by the settings that cannot be extended, so another data set or model starts a new run."""
    here = f"{Path.cwd()}{os.sep}"  # so that a project's folder may be moved, with its runs and data
    data = scenario.data.model_dump(mode="json")
    data = {key: value.removeprefix(here) if isinstance(value, str) else value for key, value in data.items()}
    fixed = json.dumps([identity(scenario), data], sort_keys=True)
    name = file_name(scenario.name).partition(".")[0]
    return Path("runs") / f"{name}-{hashlib.sha256(fixed.encode()).hexdigest()[:8]}"


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "machine": f"{platform.system()} {platform.machine()}"}
    for package in PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
