"""Many small studies whose right answer is known, run in memory. The benchmark runs more of the same."""

import numpy as np
import pandas as pd
from recdrift.analysis import WorldTables
from recdrift.analysis.intervals import across_seeds, over_rounds, paired
from recdrift.analysis.measures import metrics_frame
from recdrift.analysis.platform.popularity import concentration
from recdrift.analysis.platform.position import position
from recdrift.environments.config import overridden
from recdrift.environments.data import DataSource
from recdrift.simulation import Settings, Simulation
from recdrift.simulation.folder.tables import concatenated

SEEDS = 3
QUIET = {"propagation": {"channels": [], "degree": 2, "rewiring": 0.0}, "record": {"users": 0}}
FALLING, U_SHAPED = [0, -0.35, -0.55, -0.7, -0.8], [0, -0.6, -0.9, -0.6, 0.2]
CURVES = {
    "falling": [(FALLING, 0.3)],
    "U-shaped": [(U_SHAPED, 0.3)],
    "changes mid-run": [(FALLING, 0.3), (U_SHAPED, 0.6)],
}
"""The slot curve and the conformity that are planted in each round."""


class InMemory(WorldTables):
    """A recorder's rows, read as a run folder's are."""

    dataset = ids = None

    def __init__(self, recorder, dataset, settings, seed=0):
        self.dataset, self.ids, self.settings, self.seed = dataset, recorder.ids, settings, seed
        self.rounds, self._tables = recorder.round, recorder.take()

    def arrow(self, name, columns=None):
        table = concatenated(self._tables[name])
        return table.select(columns or table.column_names)


def settings_of(changes):
    return Settings.model_validate(overridden(QUIET, changes))


def simulated(settings, seed, dataset=None):
    with Simulation(settings, seed, dataset) as world:
        while world.running:
            world.step()
    return InMemory(world.recorder, world.dataset, settings.dumped(), seed)


def coverage(planted, studies):
    """By round, metric and slot: the truth, the mean estimate, its error, and the share of intervals that cover."""
    minds = [{"mind.slots": slots, "mind.conformity": conformity} for slots, conformity in planted]
    settings = settings_of(
        minds[0]
        | {
            "protocol": {"rounds": len(planted), "slate": 5},
            "data": {"users": 300, "items": 60},
            "recommender.kind": "random",
            "mind.decline": 1.0,
            "display.counts": True,
            "interventions": [{"round": round, "set": mind} for round, mind in enumerate(minds[1:], 2)],
        }
    )
    dataset, pools = DataSource(settings.data).sample(0), [range(r, r + 1) for r in range(1, len(planted) + 1)]
    measured = [
        (seed // SEEDS, seed, values)
        for seed in range(studies * SEEDS)
        for values in position(simulated(settings, seed, dataset), pools)
        if values.metric == "conformity" or (values.metric == "slot_effect" and values.group != "1")
    ]
    table = across_seeds(metrics_frame(measured))
    table["truth"] = [
        planted[round - 1][1] if group == "all" else planted[round - 1][0][int(group) - 1]
        for round, group in zip(table["round"], table["group"], strict=True)
    ]
    table["covered"] = (table["low"] <= table["truth"]) & (table["truth"] <= table["high"])
    cells = table.groupby(["round", "metric", "group"])
    return cells[["truth", "mean", "covered"]].mean().assign(error=cells["mean"].sem())


def false_alarms(pairs):
    """The share of pairs of arms, alike but for their luck, whose late exposure Gini differs at 5%."""
    shared = {
        "protocol": {"rounds": 2, "slate": 5, "probe_share": 0.0},
        "data": {"users": 60, "items": 60},
        "recommender.kind": "content",
    }
    arms = {luck: settings_of(shared | {"luck": luck}) for luck in (0, 1)}
    measured = []
    for seed in range(pairs * SEEDS):
        dataset = DataSource(arms[0].data).sample(seed)
        measured += [(luck, seed, next(concentration(simulated(arm, seed, dataset)))) for luck, arm in arms.items()]
    metrics = metrics_frame(measured)
    late = over_rounds(metrics, metrics["round"], 2, 2).query("metric == 'exposure_gini_late'")
    effects = across_seeds(paired(late.assign(group=late["seed"] // SEEDS), 0))
    assert len(effects) == pairs
    return np.mean((effects["low"] > 0) | (effects["high"] < 0))


def unbiased_slots(users, seeds):
    """Slot shares with no planted bias, under a good ranker on fresh slates: slots by naive and probed."""
    settings = settings_of(
        {
            "protocol": {"rounds": 1, "slate": 5},
            "data": {"users": users, "items": 300},
            "mind.position": 0.0,
            "recommender.kind": "als",
        }
    )
    worlds = (simulated(settings, seed) for seed in range(seeds))
    metrics = metrics_frame(("", world.seed, values) for world in worlds for values in position(world, [range(1, 2)]))
    shares = across_seeds(metrics.loc[metrics["metric"].isin(["slot_share", "naive_slot_share"])])
    return pd.pivot(shares, index="group", columns="metric", values=["mean", "low", "high"]).swaplevel(axis=1)
