"""What a planted taste did: a world against its unplanted twin."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ...environments.arrays import Floats, Ints
from ..measures import ALL, Meaning, Values, ratio
from ..run import Run, WorldTables
from .cascades import SHAPES, adopters_only, shapes
from .graph import node
from .trace import SOURCE, TARGET, VERSION, is_twin

HOPS = ("hop 1", "hop 2", "hop 3+")
CARRIES = 0.05
"""A version carries the taste if its level is this far above that of the agent's twin at the time."""
MEANINGS = {
    "adoption": Meaning("adoption", "Share of the unplanted users who hold the taste while their twins do not."),
    "reverse_adoption": Meaning("reverse adoption", "Share who lack the taste while their twins hold it: the noise."),
    "holding": Meaning("holding", "Share of the unplanted users who hold the taste, for whatever reason."),
    **SHAPES,
}


def twins(run: Run) -> dict[WorldTables, WorldTables]:
    """For each world that tests for a taste, its twin, if that has begun. A twin is its own."""

    def key(world: WorldTables) -> tuple[int, str, str]:
        arm = run.manifest.arms[world.arm]
        settings = arm.identity | arm.extent | {"propagation.plant.twin": True}
        return world.seed, world.folder.data.name, json.dumps(settings, sort_keys=True)

    keys = {world: key(world) for world in run.worlds if world.settings["propagation"].get("plant")}
    unplanted = {keys[world]: world for world in filter(is_twin, keys)}
    return {world: unplanted[key] for world, key in keys.items() if key in unplanted}


class Spread:
    """Arrays are rounds (from 1) by users. A user whose test failed, in either world, is left out of that round."""

    def __init__(self, world: WorldTables, twin: WorldTables) -> None:
        self.world, self._twin, self.rounds = world, twin, min(world.rounds, twin.rounds)
        planted = world.table("planted")
        self.taste: str = planted["taste"].iloc[0]
        self.threshold: float = planted["threshold"].iloc[0]
        self.planted = list(map(node, planted["kind"], planted["agent"]))
        self.users = [node("user", user) for user in world.dataset.users["user"].tolist()]
        self._unplanted = ~np.isin(self.users, self.planted)
        self._tests = {each: self._tested(each) for each in {world, twin}}
        self._holds, self._twin_holds = self._holding(world), self._holding(twin)
        self._gain = np.where(self._unplanted, self._holds - self._twin_holds, np.nan)

    def _tested(self, world: WorldTables) -> Any:
        """In order of time. Where a test failed, the level is the agent's last known one."""
        tests: Any = world.table("tastes", [*VERSION, "round", "step", "level", "holds"])
        tests = tests.loc[tests["round"] <= self.rounds]
        moment = tests["round"].astype(np.int64) * (len(self.users) + 1) + tests["step"]
        tests = tests.assign(node=tests["kind"] + ":" + tests["agent"], moment=moment)
        tests = tests.sort_values("moment", kind="stable")
        return tests.assign(level=tests.groupby("node")["level"].ffill())

    def _holding(self, world: WorldTables) -> Floats:
        """Each user's last test so far: 1, 0, or NaN if it failed."""
        tests = self._tests[world]
        tests = tests.loc[tests["kind"] == "user"].drop_duplicates(["round", "node"], keep="last")
        holds = np.full((self.rounds + 1, len(self.users)), np.nan)
        cells = tests["round"].to_numpy(), pd.Index(self.users).get_indexer(tests["node"])
        holds[cells] = np.nan_to_num(tests["holds"].to_numpy(float, na_value=np.nan), nan=-1)
        holds = pd.DataFrame(holds).ffill().to_numpy()[1:]
        return np.where(holds < 0, np.nan, holds)

    @cached_property
    def adopted(self) -> dict[str, int]:
        """Everyone who was ever an adopter, and the round in which they first were."""
        adopting = self._gain == 1
        return {self.users[user]: int(adopting[:, user].argmax()) + 1 for user in np.flatnonzero(adopting.any(axis=0))}

    @cached_property
    def channels(self) -> list[str]:
        """The open ones. The last takes the adopters whom no carrier reached: with no other channel open, they
        were moved by retraining or displayed counts."""
        settings = self.world.settings
        later = [step["set"].get("propagation.channels", []) for step in settings["interventions"]]
        opened = list(dict.fromkeys(chain(settings["propagation"]["channels"], *later)))
        opened = opened if self._on_platform else [name for name in opened if name == "item_memory"]
        return [*opened, "untraced" if opened else "recommender"]

    @property
    def _on_platform(self) -> bool:
        return self.world.settings["protocol"]["kind"] == "platform"

    @property
    def by_friendship(self) -> bool:
        by_item = self.channels[:-1] == ["item_memory"] or self.planted[0].startswith("item:")
        return self._on_platform and not by_item

    @cached_property
    def hops(self) -> Floats:
        """Each user's distance from the planted, in friendships or in items picked in common during the run.
        Those who picked a planted item are at 1."""
        users, items = self.world.dataset.shape
        if self.by_friendship:
            one, other = self.world.table("friendships", ["user", "friend"]).to_numpy().T
        else:
            one, item = self.world.table("picks" if self._on_platform else "training", ["user", "item"]).to_numpy().T
            other = users + item
        links = sparse.csr_array(
            (np.ones(len(one)), (one.astype(np.int32), other.astype(np.int32))), [users + items] * 2
        )
        names = pd.Index([*self.users, *(node("item", item) for item in self.world.dataset.items["item"].tolist())])
        distances = dijkstra(links, False, names.get_indexer(self.planted), unweighted=True, min_only=True)[:users]
        return distances if self.by_friendship else np.ceil(distances / 2)

    @cached_property
    def tree(self) -> nx.DiGraph:
        """The influences by which the taste went from the planted agents to the adopters, through whatever items
        and users carried it. An agent's parent is its earliest source that carried the taste."""
        tree = nx.DiGraph()
        tree.add_nodes_from(self.planted, moment=-np.inf, round=self.world.settings["propagation"]["plant"]["round"])
        edges = self._carrying().itertuples(index=False, name=None) if self.adopted else ()
        for source, target, channel, said, moment, round in edges:
            in_time = round <= self.adopted.get(target, round)
            if target not in tree and source in tree and tree.nodes[source]["moment"] <= said and in_time:
                tree.add_node(target, moment=moment, round=round)
                tree.add_edge(source, target, channel=channel, round=round)
        for name in reversed(list(tree)):
            if not (name in self.adopted or tree.out_degree(name) or not tree.in_degree(name)):
                tree.remove_node(name)
        return tree

    def _carrying(self) -> Any:
        """The influences whose source version carries the taste, in the order in which they took effect."""
        own, twin = self._tests[self.world], self._tests[self._twin][["node", "moment", "level"]]
        own = pd.merge_asof(own, twin, on="moment", by="node", suffixes=("", "_twin"))
        is_planted = own["node"].isin(self.planted) & (own["step"] < 0)
        carriers = own.loc[(own["level"] - own["level_twin"] >= CARRIES) | is_planted, [*VERSION, "node", "moment"]]
        edges: Any = self.world.table("influences", [*SOURCE, *TARGET, "channel"])
        edges = edges.astype(dict(zip([*SOURCE, *TARGET], [*own[VERSION].dtypes] * 2, strict=True)))
        edges = edges.merge(carriers, left_on=SOURCE, right_on=VERSION)
        edges = edges.merge(own, left_on=TARGET, right_on=VERSION, suffixes=("_from", ""))
        edges = edges.sort_values(["moment", "moment_from"], kind="stable")
        return edges[["node_from", "node", "channel", "moment_from", "moment", "round"]]

    @cached_property
    def cascades(self) -> nx.DiGraph:
        """The tree with only the planted agents, as roots, and the adopters."""
        return adopters_only(self.tree, self.adopted)

    def values(self) -> Iterator[Values]:
        """`adoption` by hop is a share of that hop's users; by channel it is of all, and adds up to the whole."""
        rounds, counted, adopting = np.arange(1, self.rounds + 1), ~np.isnan(self._gain), self._gain == 1

        def share(cells: Any, among: Any = True) -> Floats:
            return ratio((cells & among).sum(axis=1), (counted & among).sum(axis=1))

        yield Values("adoption", rounds, share(adopting), ALL)
        hop: Ints = np.minimum(self.hops, len(HOPS))
        for place, name in enumerate(HOPS):
            yield Values("adoption", rounds, share(adopting, hop == place + 1), name)
        into = {target: channel for _, target, channel in self.tree.edges(data="channel")}
        reached_by = np.array([into.get(user, self.channels[-1]) for user in self.users])
        for channel in self.channels:
            yield Values("adoption", rounds, share(adopting & (reached_by == channel)), channel)
        yield Values("reverse_adoption", rounds, share(self._gain == -1))
        yield Values("holding", rounds, share(counted & (self._holds == 1)))
        for metric, mean in shapes(self.cascades).drop(columns="root").mean().items():
            yield Values(str(metric), self.rounds, mean)
