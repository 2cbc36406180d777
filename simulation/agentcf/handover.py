"""Starting a platform with agents that AgentCF has trained."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...agents.agentcf import Learning
from ...agents.memory import AgentKind, Memory
from ...agents.minds import LLMMind, Mind
from ...environments.dataset import Dataset
from ...environments.errors import InputError
from ..folder import RunFolder
from ..recorder import Recorder
from ..settings import Trained
from .split import Split
from .training import Training

Memories = Iterator[tuple[AgentKind, int, Memory]]
"""Only the agents that training changed: the others keep the platform's own start."""


def hand_over(config: Trained, mind: Mind, recorder: Recorder) -> None:
    for kind, agent, memory in list(_stored(config.run, mind) if config.run else _trained(config, mind, recorder)):
        mind.implant(kind, agent, memory)
    mind.rebase()


def _trained(config: Learning, mind: Mind, recorder: Recorder) -> Memories:
    """Train here, on the whole starting history."""
    training = Training(config, Split(mind.dataset, mind.draws, held_out=None), mind)
    population = training.after(config.sweeps)
    recorder.single_decisions([row for rows in training.decided.values() for row in rows])
    for kind, versions in population.items():
        for agent, version in enumerate(versions):
            if version.number:
                yield kind, agent, version.memory


def _stored(folder: str, mind: Mind) -> Memories:
    """From a finished run."""
    table = agents_table(folder, mind.dataset, mind.draws.seed, isinstance(mind, LLMMind))
    users = len(mind.dataset.users)
    for place, row in enumerate(table.to_pylist()):
        if row["version"]:
            memory = Memory(row["text"], row["vector"] and np.array(row["vector"], np.float32))
            yield row["kind"], place - users * (row["kind"] == "item"), memory


def agents_table(folder: str, dataset: Dataset, seed: int, language: bool) -> pa.Table:
    """From the first arm that trained on this data: under this seed if there is one, or else under its first."""
    if not (language or dataset.has_texts):
        raise InputError(
            "trained.run: these items have no texts, so the embedding mind's vectors come from the log, and those of "
            "a run that held items out do not fit this one. Remove trained.run to train here."
        )
    run = RunFolder(Path(folder))
    worlds = [world for world in run.worlds(run.read_manifest()) if "agents" in world.table_names]
    if not worlds:
        raise InputError(f"trained.run: {folder} holds no finished agentcf world.")
    worlds = [world for world in worlds if world.data.name == dataset.digest]
    if not worlds:
        raise InputError(f"trained.run: {folder} was trained on other data. Use its `data` block and seeds.")
    world = min(worlds, key=lambda world: (world.arm != worlds[0].arm, world.seed != seed))
    table = next(world.pieces("agents"))
    if (table["vector"].null_count > 0) != language:
        raise InputError(f"trained.run: {folder} was trained with another kind of mind.")
    return table
