"""What produced a run's numbers, in words."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import PurePath
from typing import Any

from ..simulation.identity import flattened
from .run import Run
from .wording import counted, listed


class Provenance:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._arms = [arm.settings for arm in run.manifest.arms.values()]

    @property
    def minds(self) -> str:
        return _distinct(map(_minds, self._arms))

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
        decided, failed = self.decisions
        return f"{failed:,} of {counted(decided, 'decision')} failed" + (f" ({failed / decided:.1%})" if failed else "")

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


def _minds(settings: dict[str, Any]) -> str:
    own = settings["recommender"].get("mind")
    changes = (change for step in settings["interventions"] for change in flattened(step["set"]))
    later = [model for key, model in changes if key.endswith(".model") and ".options." not in key]
    return (
        _mind(settings["mind"])
        + "".join(f", later {model}" for model in later)
        + (f", recommender {_mind(own)}" if own else "")
    )


def _mind(mind: dict[str, Any]) -> str:
    if mind["kind"] == "llm":
        models = {role: own.get("model", mind["model"]) for role, own in mind["roles"].items()}
        roles = [f"{role}: {model}" for role, model in models.items() if model != mind["model"]]
        return f"llm ({'; '.join([mind['model'], *roles])})"
    if mind.get("calibrated_to"):
        return f"embedding, calibrated to {mind['calibrated_to']} (a stand-in, not that LLM)"
    return "embedding (no LLM)" if mind["kind"] == "embedding" else PurePath(mind["kind"]).name


def _distinct(texts: Iterable[str]) -> str:
    return listed(list(dict.fromkeys(texts)))
