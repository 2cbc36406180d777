"""The report's explorer: some agents' memories, slates, picks and influences, round by round."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...simulation.folder.tables import as_text, concatenated
from ..run import Run, WorldTables
from ..wording import counted
from .page import render
from .section import Section

MAX_BYTES = 3_000_000
MAX_ARMS, MAX_USERS, MAX_ITEMS, MAX_ROUNDS, MAX_TEXT = 8, 50, 150, 100, 1500
Agents = dict[str, dict[int, dict[str, Any]]]
"""By `kind:id` and round: any of `memory`, `shown`, `picked`, `failed`, `review` and `from`."""


def explorer(run: Run) -> Iterator[Section]:
    """The first seed of the first arms, and as many agents as fit."""
    firsts = {world.arm: world for world in reversed(run.worlds) if "memories" in world.folder.table_names}
    worlds = list(firsts.values())[::-1][:MAX_ARMS]
    if worlds:
        content = [_fitting(world, MAX_BYTES // len(worlds)) for world in worlds]
        rounds = f", in the first {MAX_ROUNDS} rounds" if worlds[0].rounds > MAX_ROUNDS else ""
        about = (
            f"Up to {counted(MAX_USERS, 'user')} of each arm under seed {worlds[0].seed}, and the items that they "
            f"dealt with most{rounds}. The run's tables hold the rest."
        )
        yield Section("Agents", [about], html=render("explorer.jinja", worlds=content))


def _fitting(world: WorldTables, room: int) -> dict[str, Any]:
    agents, titles = _agents(world), dict(zip(world.dataset.items["item"], world.dataset.titles, strict=True))
    kept: dict[str, Any] = {"arm": world.arm, "agents": {}, "titles": {}}
    # Users and items in turn, so that both are there when room runs out.
    places = {
        key: place
        for kind in ("user:", "item:", "recommender:")
        for place, key in enumerate(k for k in agents if k.startswith(kind))
    }
    for key in sorted(agents, key=lambda key: places[key] / (3 if key.startswith("item:") else 1)):
        named = [key, *(source for step in agents[key].values() for source, *_ in step.get("from", ()))]
        items = [name.removeprefix("item:") for name in named if name.startswith("item:")]
        items += [item for step in agents[key].values() for item in step.get("shown", ())]
        new = {item: str(titles.get(item, item))[:200] for item in items if item not in kept["titles"]}
        text = json.dumps([key, key, agents[key], new])
        size = len(text) + 5 * sum(map(text.count, "<>&'"))  # those are escaped in the page
        if size <= room:
            room -= size
            kept["agents"][key] = agents[key]
            kept["titles"] |= new
    return kept | {"order": list(kept["agents"])}


def _agents(world: WorldTables) -> Agents:
    starting = _rows(world, "memories", "kind", ["user"], last=0)
    users = list(dict.fromkeys(row["agent"] for row in starting[:MAX_USERS].to_pylist()))
    picks = _rows(world, "picks", "user", users).to_pylist()
    dealt = [row["item"] for row in picks] or [
        row["source"] for row in _rows(world, "influences", "target", users).to_pylist() if row["source_kind"] == "item"
    ]
    items = [item for item, _ in Counter(dealt).most_common(MAX_ITEMS)]
    keys = [*(f"user:{user}" for user in users), *(f"item:{item}" for item in items), "recommender:recommender"]
    agents: Agents = {key: defaultdict(dict) for key in keys}
    ids = [key.partition(":")[2] for key in keys]

    def step(kind: str, agent: str, round: int) -> dict[str, Any]:
        return agents[key][round] if (key := f"{kind}:{agent}") in agents else {}

    memories = _rows(world, "memories", "agent", ids)
    for kind, agent, round, version, text in _cells(memories, "kind agent round version text"):
        step(kind, agent, round).setdefault("memory", []).append([version, str(text)[:MAX_TEXT]])
    edges, ends = _rows(world, "influences", "target", ids), "source_kind source source_version target_kind target"
    for by, source, version, kind, target, round, channel in _cells(edges, f"{ends} round channel"):
        step(kind, target, round).setdefault("from", []).append([f"{by}:{source}", version, channel])
    shown = _rows(world, "impressions", "user", users)
    for user, round, item, picked, probe in _cells(shown, "user round item picked probe"):
        if not probe:
            visit = step("user", user, round)
            visit.setdefault("shown", []).append(item)
            visit |= {"failed": True} if picked is None else {"picked": item} if picked else {}
    for row in picks:
        step("user", row["user"], row["round"])["review"] = [row["rating"], (row["note"] or "")[:MAX_TEXT]]
    return {key: steps for key, steps in agents.items() if steps}


def _rows(world: WorldTables, table: str, column: str, among: list[str], last: int = MAX_ROUNDS) -> pa.Table:
    wanted = pc.field(column).isin(pa.array(among, pa.string())) & (pc.field("round") <= last)
    pieces = [piece.filter(wanted) for piece in world.folder.pieces(table, last=last) if column in piece.column_names]
    return as_text(concatenated(pieces)) if pieces else pa.table({})


def _cells(table: pa.Table, columns: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in columns.split() if len(table)), strict=True)
