"""What all conversations over one catalogue tell the planner: the tools, the table and worked examples."""

import json
from dataclasses import replace
from typing import Any

from ..minds import LLMMind
from .config import AssistantConfig
from .demonstrations import Demonstration, Nearest, read_pool
from .profiles import Profile
from .tools import Shelf

LISTED_CATEGORIES, COMMON_CATEGORIES, RELATED_CATEGORIES, SEARCHED_CATEGORIES = 30, 4, 6, 2000


class Briefing:
    def __init__(self, config: AssistantConfig, shelf: Shelf, mind: LLMMind) -> None:
        catalogue, embed = shelf.catalogue, mind.gateway.embed
        self.config, self.shelf, self._categories = config, shelf, catalogue.categories[:SEARCHED_CATEGORIES]
        self.pool = [example for example in read_pool(config.pool) if example.fits(catalogue)]
        few = len(self._categories) <= LISTED_CATEGORIES
        self.tools = mind.prompts.render(
            "interec_tools",
            size=len(catalogue.items),
            columns=list(catalogue.frame),
            ranges=catalogue.ranges,
            categories=self._categories if few else self._categories[:COMMON_CATEGORIES],
        )
        searched = config.demonstrations and config.selection == "similar"
        self._examples = Nearest([example.request for example in self.pool], embed) if searched else None
        self._related = None if few else Nearest(self._categories, embed)

    def examples(self, message: str) -> list[Demonstration]:
        count = self.config.demonstrations
        return [self.pool[place] for place in self._examples(message, count)] if self._examples else self.pool[:count]

    def planning(self, message: str, stepwise: bool = False) -> dict[str, Any]:
        """What the planner's prompt is given for a first try at an opening message."""
        related = self._related(message, RELATED_CATEGORIES) if self._related else []
        return {
            "tools": self.tools,
            "shelf": self.shelf,
            "examples": [(example.request, _replies(example, stepwise)) for example in self.examples(message)],
            "categories": [self._categories[place] for place in related],
            "message": message,
            "stepwise": stepwise,
            "placeholders": False,
            "profile": Profile(),
        } | dict.fromkeys(("dialogue", "rejected", "done", "shown"), ())


def _replies(example: Demonstration, stepwise: bool) -> list[str]:
    plan = example.plan
    replies = [replace(plan, steps=(step,)) for step in plan.steps] if stepwise and plan.steps else [plan]
    return [json.dumps(reply.fields).replace("<|", "< |") for reply in replies]
