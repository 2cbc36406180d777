"""A plan: the tools to run, in order, and what the planner has learnt about the user."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..decisions import object_field, text_field
from ..gateway import InvalidReply
from ..gateway.calls import Schema
from .profiles import Profile

TOOLS = ("store", "look_up", "hard_filter", "soft_filter", "rank", "map")
MAX_STEPS = 8
MAX_TITLES = 20
REPLY_WORDS = 80
SHOWN = "$shown"


def texts_field(most: int, words: int = 14) -> Schema:
    return {"type": "array", "items": text_field(words, False), "maxItems": most}


def profile_fields(most: int) -> dict[str, Schema]:
    return {"like": texts_field(most), "dislike": texts_field(most), "expect": text_field(20, False)}


_STEP = {
    "tool": {"type": "string", "enum": list(TOOLS)},
    "input": text_field(45, False),
    "titles": texts_field(MAX_TITLES),
}


def plan_fields(steps: int = MAX_STEPS) -> dict[str, Schema]:
    return {
        "steps": {"type": "array", "items": object_field(_STEP), "maxItems": steps},
        "unwanted": texts_field(10),
        **profile_fields(10),
        "reply": text_field(REPLY_WORDS, False),
    }


@dataclass(frozen=True)
class Step:
    tool: str
    input: str = ""
    titles: tuple[str, ...] = ()


@dataclass(frozen=True)
class ToolPlan:
    """With no steps, `reply` is the whole answer."""

    steps: tuple[Step, ...] = ()
    unwanted: tuple[str, ...] = ()
    profile: Profile = field(default_factory=Profile)
    reply: str = ""

    @classmethod
    def read(cls, fields: Mapping[str, Any], most: int = MAX_STEPS) -> "ToolPlan":
        """From a reply that follows `plan_fields`."""
        steps = tuple(Step(s["tool"], s["input"], tuple(filter(None, s["titles"]))) for s in fields["steps"])
        if len(steps) > most:
            raise InvalidReply(f'"steps" may hold at most {most}')
        if any(len(step.titles) > 10 * MAX_TITLES for step in steps):
            raise InvalidReply(f'"titles" may hold at most {MAX_TITLES}')
        return cls(steps, tuple(filter(None, fields["unwanted"])), Profile.read(fields), fields["reply"])

    @property
    def fields(self) -> dict[str, Any]:
        """The inverse of `read`."""
        steps = [{"tool": step.tool, "input": step.input, "titles": list(step.titles)} for step in self.steps]
        facets = {"like": list(self.profile.like), "dislike": list(self.profile.dislike), "expect": self.profile.expect}
        return {"steps": steps, "unwanted": list(self.unwanted), **facets, "reply": self.reply}

    @property
    def tools(self) -> tuple[str, ...]:
        return tuple(step.tool for step in self.steps)
