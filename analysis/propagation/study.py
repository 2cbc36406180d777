"""A run's planted arms: their metrics, findings and part of the report, for any protocol."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd

from ...simulation.folder.run import file_name
from ..measures import ALL, Values
from ..report.section import Section
from ..run import Run, WorldTables
from ..wording import counted, listed, number, with_interval
from .cascades import SHAPES, shapes, spreaders
from .graph import influence_graph, write_graphml
from .spread import HOPS, MEANINGS, Spread, twins
from .trace import is_twin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOP_SPREADERS = 5
MAX_EXPORTED = 500_000
"""Influences in a graph that the report writes unasked."""


class PropagationStudy:
    def __init__(self, run: Run) -> None:
        self.run, self._twins = run, twins(run)
        self._spreads: dict[WorldTables, Spread] = {}
        self.arms = list(
            dict.fromkeys(world.arm for world in run.worlds if world in self._twins and not is_twin(world))
        )
        """Those with a planted taste."""

    def spread(self, arm: str, seed: int | None = None) -> Spread:
        """Of this seed, or the arm's first."""
        world = next(w for w in self.run.worlds if w in self._twins and w.arm == arm and seed in (None, w.seed))
        if world not in self._spreads:
            self._spreads[world] = Spread(world, self._twins[world])
        return self._spreads[world]

    def measure(self, world: WorldTables) -> Iterator[Values]:
        if world in self._twins:
            yield from Spread(world, self._twins[world]).values()

    def cascades(self, arm: str, seed: int | None = None) -> pd.DataFrame:
        return shapes(self.spread(arm, seed).cascades)

    def spreaders(self, arm: str, seed: int | None = None) -> pd.DataFrame:
        spread = self.spread(arm, seed)
        return spreaders(spread.cascades, spread.tree)

    def graph(self, arm: str, seed: int | None = None) -> nx.MultiDiGraph:
        """The influence graph. Nodes also say whether they were `planted`, and in which round they `adopted`
        (0 for never); edges, whether they are `in_cascade`."""
        spread = self.spread(arm, seed)
        graph, planted = influence_graph(spread.world), set(spread.planted)
        for name, attributes in graph.nodes(data=True):
            attributes.update(planted=name in planted, adopted=spread.adopted.get(name, 0))
        carried = set(spread.tree.edges(data="channel"))
        nx.set_edge_attributes(graph, {edge: edge in carried for edge in graph.edges}, "in_cascade")
        return graph

    @cached_property
    def _last(self) -> dict[tuple[str, str, str], Any]:
        """Rows of `summary` in the last round, by arm, metric and group."""
        summary = self.run.summary
        rows = summary.loc[summary["metric"].isin(list(MEANINGS)) & (summary["round"] == self.run.analysis.last_round)]
        return {(row["arm"], row["metric"], row["group"]): row for row in rows.to_dict("records")}

    def _stated(self, arm: str, metric: str, group: str = ALL) -> str:
        return with_interval(self._last[arm, metric, group]) if (arm, metric, group) in self._last else ""

    def findings(self) -> list[str]:
        if not self.arms:
            return []
        last = self.run.analysis.last_round
        lines = [
            f"Adoption in round {last} (the share of unplanted users who hold the taste while their twins do not):"
        ]
        for arm in self.arms:
            if (arm, "adoption", ALL) not in self._last:
                lines.append(f"{arm}: not measured.")
                continue
            found = [(hop, self._last.get((arm, "adoption", hop))) for hop in HOPS]
            by_hop = ", ".join(f"{number(row['mean'])} at {hop}" for hop, row in found if row)
            noise = number(self._last[arm, "reverse_adoption", ALL]["mean"])
            lines.append(f"{arm}: {self._stated(arm, 'adoption')}; {by_hop}. Reverse adoption: {noise}.")
        return lines

    def sections(self) -> Iterator[Section]:
        if not self.arms:
            return
        from . import figures  # Matplotlib is loaded only for a report

        yield Section("Propagation", self._method(), {"adoption": figures.adoption(self)}, [self._by_arm()])
        drawn = [arm for arm in self.arms if self.spread(arm).tree.number_of_edges()]
        drawings: dict[str, Figure] = {"spread": figures.cascades(self, drawn)} if drawn else {}
        small = [arm for arm in self.arms if len(self.spread(arm).world.arrow("influences", ["round"])) <= MAX_EXPORTED]
        files = [self._exported(arm) for arm in small]
        notes = [
            "An adopter's parent is its earliest source that carried the taste. "
            + " ".join(
                f"{meaning.label.capitalize()}: {meaning.text[0].lower()}{meaning.text[1:]}"
                for meaning in SHAPES.values()
            ),
            f"The drawing and the top spreaders are those of seed {self.spread(self.arms[0]).world.seed}"
            + (f", and so are the influence graphs in {listed(files)}." if files else "."),
        ]
        yield Section("Cascades", notes, drawings, [self._shapes(), *[self._spreaders(drawn)] * bool(drawn)])

    def _exported(self, arm: str) -> str:
        name = f"influence-{file_name(arm)}.graphml"
        write_graphml(self.graph(arm), self.run.path / name)
        return name

    def _method(self) -> list[str]:
        plantings = [f"In {arms}, {planting}." for planting, arms in self._alike(self._planting).items()]
        hops = self._alike(lambda arm: "a friendship" if self.spread(arm).by_friendship else "an item picked in common")
        by_construction = any(self.spread(arm).world.settings["mind"]["kind"] != "llm" for arm in self.arms)
        caveat = (
            " With the embedding mind, how far a friend or an item moves a taste is an input: the study shows what "
            "the network makes of that."
        )
        return [
            f"{' '.join(plantings)} Each planted arm has a twin with the same people and luck, and nothing planted."
            + caveat * by_construction,
            " ".join(f"{m.label.capitalize()}: {m.text[0].lower()}{m.text[1:]}" for m in list(MEANINGS.values())[:2])
            + " Hops are steps from the planted agents: a step is "
            + ", and ".join(f"{hop} in {arms}" for hop, arms in hops.items())
            + ". An adopter whom no carrier reached counts as untraced or, with no other channel open, for the "
            "recommender.",
        ]

    def _alike(self, describe: Callable[[str], str]) -> dict[str, str]:
        """Each description, with the arms that it fits in words."""
        arms: dict[str, list[str]] = {}
        for arm in self.arms:
            arms.setdefault(describe(arm), []).append(f"'{arm}'")
        return {description: listed(names) for description, names in arms.items()}

    def _planting(self, arm: str) -> str:
        """The default taste and threshold come from the users, so they may differ from seed to seed."""
        worlds = [world for world in self.run.worlds if world.arm == arm and world in self._twins]
        planted: Any = pd.concat(world.table("planted").head(1).assign(seed=world.seed) for world in worlds)
        seeds = planted.groupby("taste", sort=False)["seed"].agg(lambda own: list(map(str, own)))
        tastes = [
            f"'{taste}'" + f" (seed{'s' * (len(own) > 1)} {listed(own)})" * (len(seeds) > 1)
            for taste, own in seeds.items()
        ]
        bounds = dict.fromkeys(f"{bound:.2f}" for bound in planted["threshold"].agg(["min", "max"]))
        cosine = f"has a cosine with it of at least {' to '.join(bounds)}" + ", by seed" * (len(bounds) > 1)
        first = self.spread(arm)
        who = counted(len(first.planted), "item" if first.world.settings["propagation"]["plant"]["item"] else "user")
        test = "says so when asked" if first.world.settings["mind"]["kind"] == "llm" else cosine
        return f"the taste for {listed(tastes, 'or')} is planted in {who}, and an agent holds it if it {test}"

    def _by_arm(self) -> pd.DataFrame:
        channels = dict.fromkeys(channel for arm in self.arms for channel in self.spread(arm).channels)
        rows = {group: ("adoption", group) for group in (*HOPS, *channels)}
        rows = {"Adoption": ("adoption", ALL)} | rows | {"Reverse adoption": ("reverse_adoption", ALL)}
        columns = {arm: [self._stated(arm, *key) for key in rows.values()] for arm in self.arms}
        return pd.DataFrame({f"In round {self.run.analysis.last_round}": list(rows)} | columns)

    def _shapes(self) -> pd.DataFrame:
        """A cascade is measured once, at the end of its own arm."""
        summary, rows = self.run.summary, []
        for arm in self.arms:
            own: Any = summary.loc[(summary["arm"] == arm) & summary["metric"].isin(list(SHAPES))]
            end = own["round"].max()
            cells = {row["metric"]: with_interval(row) for row in own.loc[own["round"] == end].to_dict("records")}
            rows.append((arm, end, *(cells.get(name, "") for name in SHAPES)))
        labels = [meaning.label.capitalize() for meaning in SHAPES.values()]
        return pd.DataFrame(rows, columns=["The mean cascade in", "Up to round", *labels])

    def _spreaders(self, arms: list[str]) -> pd.DataFrame:
        rows = [
            (arm, agent.replace(":", " ", 1) + " (planted)" * planted, reached, adopters)
            for arm in arms
            for agent, planted, reached, adopters in self.spreaders(arm).head(TOP_SPREADERS).itertuples(index=False)
        ]
        return pd.DataFrame(rows, columns=["Arm", "Top spreader", "Agents reached directly", "Adopters downstream"])
