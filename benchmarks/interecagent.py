"""What a turn of the tool-using assistant costs, how its tools scale, and how well its rank tool ranks.

    python benchmarks/interecagent.py [path/to/ml-100k]

A mock plans the turns. Its answers say nothing of any model's quality; the rank tool's figures use no model.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from recdrift.agents.interecagent.catalogue import Catalogue
from recdrift.agents.interecagent.config import AssistantConfig
from recdrift.agents.interecagent.plans import Step
from recdrift.agents.interecagent.tools import Bus, Shelf
from recdrift.environments.data import DataConfig, DataSource
from recdrift.environments.draws import Draws
from recdrift.scenarios import load
from recdrift.scenarios.chat import open_chat
from recdrift.simulation.interecagent.config import InteRecAgentConfig

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def turn_costs():
    from loopback import Loopback
    from test_interecagent import planner

    costs = {}
    for planning, replans in (("plan_first", 0), ("plan_first", 3), ("step_by_step", 0), ("step_by_step", 3)):
        with Loopback(planner) as server, tempfile.TemporaryDirectory() as folder:
            changes = {"mind": server.mind(), "protocol.assistant": {"planning": planning, "replans": replans}}
            with open_chat(load("interecagent", changes), folder) as chat:
                chat.ask("I want <Comedy>.")
        calls, tokens = costs[planning, replans] = chat.usage.calls, chat.usage.prompt_tokens
        first = costs["plan_first", replans]
        print(
            f"A turn of 3 tools, {planning}, {'with' if replans else 'no'} critic: {calls} calls "
            f"({calls / first[0]:.1f}x), {tokens:,} prompt tokens ({tokens / first[1]:.1f}x)"
        )


def shelf_of(dataset, ranker):
    config = AssistantConfig.model_validate({"ranker": {"kind": ranker}})
    return Shelf.whole(Catalogue(dataset, dataset.consumed), config, Draws(0))


def tool_times():
    for size in (1000, 100_000):
        dataset = DataSource(DataConfig(users=5000, items=size)).sample(0)
        start = time.thread_time()
        shelf = shelf_of(dataset, "sequential")
        ready, seeds = time.thread_time(), tuple(dataset.titles[item] for item in shelf.items[:3])
        for _ in range(10):
            comedies = Step("hard_filter", "SELECT id FROM items WHERE categories LIKE '%Comedy%'")
            Bus(shelf).run([comedies, Step("soft_filter", titles=seeds), Step("rank", titles=seeds), Step("map")])
        seconds = (time.thread_time() - ready) / 10
        print(
            f"{size:,} items: set-up {ready - start:.2f} CPU-s; a plan of 4 tools {1000 * seconds:.1f} CPU-ms, "
            f"{seconds / 0.2:.2f}x a 0.2 s call"
        )


def rank_quality(source):
    dataset = DataSource(DataConfig(source=source)).sample(0)
    cases, known = InteRecAgentConfig(cases=len(dataset.users)).hold_out(dataset, Draws(0))
    recalls = {}
    for ranker in ("popularity", "sequential", "item_knn", "als"):
        shelf, hits = shelf_of(known, ranker), []
        for case in cases:
            bus = Bus(shelf)
            bus.liked = [item for item, _ in case.history]
            bus.run([Step("rank"), Step("map")])
            hits.append(case.target in bus.shown)
        recall = recalls[ranker] = np.mean(hits)
        print(
            f"Recall@5 of {len(cases)} from 10 titles, {ranker}: {recall:.3f} ({recall / recalls['popularity']:.1f}x)"
        )


if __name__ == "__main__":
    turn_costs()
    tool_times()
    if sys.argv[1:]:
        rank_quality(sys.argv[1])
