"""Where a memory came from. It needs only the tables `memories` and `influences`, so it serves every protocol."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import pandas as pd

from ...environments.config import nearest
from ...environments.errors import InputError
from ..run import Run, WorldTables

KINDS = ("user", "item", "recommender")
SEPARATE_NOTES = ("agentverse",)
"""Protocols in which a version does not build on the agent's last: all its sources are edges."""
VERSION = ["kind", "agent", "version"]
SOURCE, TARGET = ([f"{end}_kind", end, f"{end}_version"] for end in ("source", "target"))


@dataclass(frozen=True)
class Version:
    kind: str
    agent: str
    version: int
    round: int
    text: str


@dataclass(frozen=True)
class Link:
    """A memory version, and the channel by which it was read; none for an agent's own earlier version."""

    version: Version
    channel: str | None = None


Chain = dict[Version, list[Link]]
"""Versions, oldest first, each with its sources."""


class Lineage:
    """The memory versions of one world."""

    def __init__(self, world: WorldTables) -> None:
        self.world = world
        self._memories: Any = world.table("memories", [*VERSION, "round", "text"]).astype({"text": "str"})

    @cached_property
    def _sources(self) -> Any:
        """Each influence, beside its source version."""
        edges: Any = self.world.table("influences", [*SOURCE, *TARGET, "channel"])
        edges = edges.rename(columns=dict(zip(SOURCE, VERSION, strict=True)))
        return edges.astype(self._memories[VERSION].dtypes).merge(self._memories, on=VERSION)

    @cached_property
    def _planted(self) -> dict[tuple[str, str], int]:
        """By kind and agent, the version that was planted."""
        if not self.world.settings.get("propagation", {}).get("plant"):
            return {}
        tests: Any = self.world.table("tastes", [*VERSION, "step"])
        return {(row.kind, row.agent): row.version for row in tests.loc[tests["step"] < 0].itertuples()}

    def kinds_of(self, agent: str) -> list[str]:
        found = set(self._memories.loc[self._memories["agent"] == agent, "kind"])
        return [kind for kind in KINDS if kind in found]

    def history(self, kind: str, agent: str) -> Chain:
        """Each of an agent's versions, with the versions that were in view when it was written."""
        sources = self._into(kind, agent)
        return {
            version: _links(sources.loc[sources["target_version"] == version.version])
            for version in _versions(self._own(kind, agent))
        }

    def chain(self, kind: str, agent: str, about: str) -> Chain:
        """The versions whose text carries a phrase, in any letter case: from its origin to this agent's first."""
        chain: Chain = {}
        waiting = _versions(_carrying(self._own(kind, agent), about))[:1]
        for version in waiting:
            if version not in chain:
                chain[version] = self._carriers(version, about)
                waiting += [link.version for link in chain[version]]
        sources = nx.DiGraph({version: [link.version for link in links] for version, links in chain.items()})
        return {version: chain[version] for version in nx.dfs_postorder_nodes(sources)}

    def _carriers(self, version: Version, about: str) -> list[Link]:
        """Where a version has the phrase from: the agent's own first version with it or, if this is that one,
        the source with it that was read last; of several read together, the oldest.

        A planted version that brought the phrase in is its origin from then on, whatever came before.
        """
        sources = _carrying(self._into(version.kind, version.agent), about)
        if self.world.settings["protocol"]["kind"] in SEPARATE_NOTES:
            return _links(sources.loc[sources["target_version"] == version.version])
        own = {each.version: each for each in _versions(_carrying(self._own(version.kind, version.agent), about))}
        planted = self._planted.get((version.kind, version.agent), -1)
        if planted in own and planted - 1 not in own and planted <= version.version:
            return [] if planted == version.version else [Link(own[planted])]
        if (first := own[min(own)]) != version:
            return [Link(first)]
        sources = sources.loc[sources["target_version"] <= version.version]
        return _links(sources.sort_values(["target_version", "round"], ascending=[False, True], kind="stable"))[:1]

    def _own(self, kind: str, agent: str) -> Any:
        rows = self._memories
        return rows.loc[(rows["kind"] == kind) & (rows["agent"] == agent)].sort_values("version")

    def _into(self, kind: str, agent: str) -> Any:
        return self._sources.loc[(self._sources["target_kind"] == kind) & (self._sources["target"] == agent)]


def lineages(run: Run, arm: str | None = None, seed: int | None = None) -> Iterator[Lineage]:
    """The worlds of this arm and seed, or of any; unplanted twins come last."""
    if arm is not None and arm not in run.arms:
        raise InputError(f"The run has no arm '{arm}'; {nearest(arm, run.arms)}")
    if seed is not None and seed not in run.manifest.seeds:
        raise InputError(f"The run has no seed {seed}; use one of: {', '.join(map(str, run.manifest.seeds))}")
    if "memories" not in run.table_names:
        raise InputError(f"{run.path} has no memories to trace.")
    worlds = [world for world in run.worlds if arm in (None, world.arm) and seed in (None, world.seed)]
    return map(Lineage, sorted(worlds, key=is_twin))


def is_twin(world: WorldTables) -> bool:
    return (world.settings["propagation"].get("plant") or {}).get("twin", False)


def _carrying(rows: pd.DataFrame, phrase: str) -> Any:
    return rows.loc[rows["text"].str.contains(phrase, case=False, regex=False, na=False)]


def _versions(rows: Any) -> list[Version]:
    return [Version(*row) for row in rows[[*VERSION, "round", "text"]].itertuples(index=False, name=None)]


def _links(rows: Any) -> list[Link]:
    return list(dict.fromkeys(map(Link, _versions(rows), rows["channel"])))
