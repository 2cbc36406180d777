"""What produced a run's numbers, in words."""

from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from pathlib import PurePath
from typing import Any

import pandas as pd

from ..agents.recommender import CURATORS
from ..simulation.overrides import with_changes
from .run import Run
from .wording import counted, listed


class Provenance:
    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def minds(self) -> str:
        return _distinct(_minds(world.settings, world.rounds) for world in self._run.worlds)

    @property
    def data(self) -> str:
        firsts = {world.arm: world for world in reversed(self._run.worlds)}.values()
        shapes = [(PurePath(world.settings["data"]["source"]).name, world.dataset.shape) for world in firsts]
        return _distinct(f"{name} ({counted(n, 'user')}, {counted(m, 'item')})" for name, (n, m) in shapes[::-1])

    @property
    def decisions(self) -> tuple[int, int]:
        """How many there were, and how many failed."""
        tables = [world.health for world in self._run.worlds]
        return sum(int(t["decided"].sum()) for t in tables), sum(int(t["failed"].sum()) for t in tables)

    @property
    def failures(self) -> str:
        """With the worst kind of decision in any arm, since those that cannot fail thin the rate."""
        decided, failed = self.decisions
        total = f"{failed:,} of {counted(decided, 'decision')} failed"
        if not failed:
            return total
        tables = [w.table("health", ["purpose", "decided", "failed"]).assign(arm=w.arm) for w in self._run.worlds]
        kinds: Any = pd.concat(tables).groupby(["arm", "purpose"], as_index=False).sum()
        worst = kinds.loc[(kinds["failed"] / kinds["decided"]).idxmax()]
        part = f"; at worst {worst.failed:,} of {worst.decided:,} for {worst.purpose} in '{worst.arm}'"
        return f"{total} ({failed / decided:.1%}{part * (len(kinds) > 1)})"

    @cached_property
    def line(self) -> str:
        seeds = len({world.seed for world in self._run.worlds})
        unfinished = "" if self._run.manifest.status == "done" else " The run is unfinished."
        return f"Mind: {self.minds}. Data: {self.data}. {counted(seeds, 'seed')}. {self.failures}.{unfinished}"

    @property
    def usage(self) -> str:
        used = self._run.manifest.usage
        if not used.get("calls"):
            return ""
        cost = f", ${used['cost_usd']:,.4f} at list prices" if used["cost_usd"] else ""
        lost = (
            f" (and up to ${used['unconfirmed_usd']:,.4f} for unanswered requests)" if used["unconfirmed_usd"] else ""
        )
        tokens = f"{used['prompt_tokens']:,.0f} prompt and {used['completion_tokens']:,.0f} completion tokens"
        return f"{counted(int(used['calls']), 'model call')}, {tokens}{cost}{lost}."


def _minds(settings: dict[str, Any], rounds: int) -> str:
    """Those that decided in these rounds."""
    steps = sorted((step for step in settings["interventions"] if step["round"] <= rounds), key=itemgetter("round"))
    phases = list(accumulate((step["set"] for step in steps), with_changes, initial=settings))
    phases = phases[sum(step["round"] == 1 for step in steps) :]
    curators = [phase["recommender"] for phase in phases if phase["recommender"]["kind"] in CURATORS]
    users, own = [phase["mind"] for phase in phases], [curator["mind"] for curator in curators if curator.get("mind")]
    return _in_turn(users) + f"; recommender {_in_turn(own)}" * bool(own)


def _in_turn(minds: list[dict[str, Any]]) -> str:
    return ", later ".join(dict.fromkeys(map(_mind, minds)))


def _mind(mind: dict[str, Any]) -> str:
    if mind.get("kind") == "llm":
        models = {role: own.get("model", mind["model"]) for role, own in mind.get("roles", {}).items()}
        roles = [f"{role}: {model}" for role, model in models.items() if model != mind["model"]]
        return f"llm ({'; '.join([mind['model'], *roles])})"
    if mind.get("calibrated_to"):
        return f"embedding, calibrated to {mind['calibrated_to']} (a stand-in, not that LLM)"
    kind = mind.get("kind", "embedding")
    return "embedding (no LLM)" if kind == "embedding" else PurePath(kind).name


def _distinct(texts: Iterable[str]) -> str:
    return listed(list(dict.fromkeys(texts)))
