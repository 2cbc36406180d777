"""The six tools, over the candidate bus. No language model is called here, and no id leaves for a prompt."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from ...environments.arrays import Floats, Ints
from ...environments.draws import Draws
from ...environments.plugins import resolve
from ...environments.ranking import RANKERS, Ranker
from ...environments.sql import QueryError, Rows
from .catalogue import Catalogue
from .config import AssistantConfig
from .plans import Step

LOOK_UP_ROWS, LOOK_UP_CHARACTERS = 20, 2000
MODES = ("preference", "similarity", "popularity")
_ORDERED = re.compile(r"\border\s+by\b", re.IGNORECASE)


class ToolError(Exception):
    """A step could not be carried out. The plan ends there."""


@dataclass(frozen=True)
class Shelf:
    """What one user may be offered."""

    catalogue: Catalogue
    items: Ints
    """The bus as each attempt finds it."""
    preference: Callable[[Sequence[int]], Floats | None] = lambda liked: None
    """Scores for the whole catalogue, given the items that the user likes; None if those are too few."""
    usual: int = 5
    most: int = 20
    """Items that a turn shows when the plan does not say, and at most."""
    similar_share: float = 0.05

    @classmethod
    def whole(cls, catalogue: Catalogue, config: AssistantConfig, draws: Draws) -> "Shelf":
        """Everything, with the ranking tool fitted to the catalogue's own data."""
        dataset = catalogue.dataset
        ranker: Ranker = resolve(config.ranker.kind, RANKERS)(config.ranker, dataset, draws)
        if dataset.consumed.nnz:
            ranker.fit(dataset.consumed, 0)

        def preference(liked: Sequence[int]) -> Floats | None:
            return catalogue.preference(ranker, liked) if liked else None

        return cls(catalogue, catalogue.items, preference, similar_share=config.similar_share)


@dataclass(frozen=True)
class Tracked:
    step: Step
    outcome: str
    ok: bool = True


class Bus:
    """One attempt's candidates, in order, with the tracker of what each tool did to them."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self._catalogue = shelf, shelf.catalogue
        self.items = shelf.items
        self.tracker: list[Tracked] = []
        self.shown: list[int] = []
        self.unknown: list[str] = []
        """Titles that are not in the catalogue."""
        self.liked: list[int] = []
        self._similarity: Floats | None = None  # by item, so that no filter can misalign it
        self._looked_up: dict[str, Rows] = {}
        self._notes: list[str] = []
        self._offered = np.zeros(len(self._catalogue.titles), bool)
        self._offered[shelf.items] = True
        self._allowed = self._offered.copy()
        self._unmapped = False

    @property
    def error(self) -> str:
        last = self.tracker[-1] if self.tracker else None
        return f"step {len(self.tracker)} ({last.step.tool}) failed: {last.outcome}" if last and not last.ok else ""

    def remove(self, items: Sequence[int]) -> None:
        """For the rest of the attempt, whatever a later step stores."""
        self._allowed[list(items)] = False
        self.items = self.items[self._allowed[self.items]]

    def known(self, titles: Iterable[str]) -> list[int]:
        """Every item with one of these titles. For a profile, whose other entries are traits."""
        return [item for title in titles for item in self._catalogue.find(title)]

    def run(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self._notes = []
            try:
                outcome, ok = getattr(self, f"_{step.tool}")(step), True
            except (ToolError, QueryError) as error:
                outcome, ok = str(error), False
            self.tracker.append(Tracked(step, "; ".join([outcome, *self._notes]), ok))
            if not ok:
                return
            if step.tool != "look_up":
                self._unmapped = step.tool != "map"

    def finish(self) -> None:
        """A recommending plan that lacks its Map gets one."""
        if self._unmapped and not self.error:
            self.run([Step("map")])

    def _store(self, step: Step) -> str:
        items = np.array(self._named(step, required=True))
        self.items = items[self._allowed[items]]
        return f"{len(self.items)} candidates stored"

    def _look_up(self, step: Step) -> str:
        found = self._looked_up[f"step{len(self.tracker) + 1}"] = self._select(step.input, LOOK_UP_ROWS)
        kept = [place for place, name in enumerate(found.columns) if name.lower() != "id"]
        if not kept:
            raise ToolError("select columns other than id")
        lines = [", ".join(f"{found.columns[place]}: {row[place]}" for place in kept) for row in found.rows]
        text = " / ".join(lines) or "no row matches"
        return text[:LOOK_UP_CHARACTERS] + " (cut short)" * (found.more or len(text) > LOOK_UP_CHARACTERS)

    def _hard_filter(self, step: Step) -> str:
        found = self._select(step.input, len(self._allowed))
        ids = _column(found, "id")
        if found.more or ids is None or not all(type(id) is int and 0 <= id < len(self._allowed) for id in ids):
            raise ToolError("the query must select the id of each matching item, once")
        matches = np.array(list(dict.fromkeys(ids)), np.int64)
        ordered, others = (matches, self.items) if _ORDERED.search(step.input) else (self.items, matches)
        self.items = ordered[np.isin(ordered, others)]
        return f"{len(self.items)} candidates left"

    def _soft_filter(self, step: Step) -> str:
        seeds, shelf = self._named(step, required=True), self.shelf
        scores = self._similarity = self._catalogue.similarity(seeds)
        others = shelf.items[~np.isin(shelf.items, seeds) & (scores[shelf.items] > 0)]
        count = max(shelf.most, ceil(shelf.similar_share * len(shelf.items)))
        similar = others[np.argsort(-scores[others], kind="stable")[:count]]
        self.items = similar[np.isin(similar, self.items)]
        return f"{len(self.items)} similar candidates left"

    def _rank(self, step: Step) -> str:
        mode = step.input.strip().lower() or MODES[0]
        if mode not in MODES:
            raise ToolError(f"the input must be one of {', '.join(MODES)}")
        preferred = self._named(step)
        liked = [*(item for item in dict.fromkeys(self.liked) if item not in preferred), *preferred]
        if (preferred or mode == "preference") and (scores := self.shelf.preference(liked)) is not None:
            mode, scores = "preference", np.where(np.isin(np.arange(len(scores)), liked), -np.inf, scores)
        elif mode != "popularity" and (scores := self._similarity) is not None:
            mode = "similarity"
        else:
            mode, scores = "popularity", self._catalogue.popularity
        self.items = self.items[np.lexsort((self.items, -scores[self.items]))]
        return f"{len(self.items)} candidates ranked by {mode}"

    def _map(self, step: Step) -> str:
        asked = step.input.strip() or str(self.shelf.usual)
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", asked):
            raise ToolError("the input must be a count, or empty")
        count = min(int(asked), self.shelf.most - len(self.shown))
        items = self.items[~np.isin(self.items, self.shown)][:count].tolist()
        self.shown += items
        self.items, self._similarity = self.shelf.items[self._allowed[self.shelf.items]], None
        return f"{len(items)} shown"

    def _select(self, query: str, limit: int) -> Rows:
        values = {name: found.rows[0][0] for name, found in self._looked_up.items() if found.rows}
        for name in re.findall(r"\$(step\d+)", query):
            if name not in values:
                raise ToolError(f"${name} is not an earlier look_up that found something")
        return self._catalogue.table.select(query, limit, values)

    def _named(self, step: Step, required: bool = False) -> list[int]:
        """Of several items with one title: the most popular on offer, and the tracker says which."""
        items = []
        for title in (title for given in step.titles for title in self._expanded(given)):
            found = sorted(self._catalogue.find(title), key=lambda item: not self._offered[item])
            items += found[:1]
            if not found:
                self.unknown.append(title)
                self._notes.append(f"not in the catalogue: {title}")
            elif len({self._catalogue.titles[item] for item in found}) > 1:
                self._notes.append(f"several have the title {title}: took {self._catalogue.titles[found[0]]}")
        if required and not items:
            raise ToolError('it needs a title from the catalogue in "titles"')
        return list(dict.fromkeys(items))

    def _expanded(self, title: str) -> list[str]:
        if not re.fullmatch(r"\$step\d+", title):
            return [title]
        found = self._looked_up.get(title[1:])
        if found is None or (titles := _column(found, "title")) is None:
            raise ToolError(f"{title} is not an earlier look_up that selects title")
        return list(map(str, titles))


def _column(found: Rows, name: str) -> list[Any] | None:
    names = [column.lower() for column in found.columns]
    place = names.index(name) if name in names else None
    return None if place is None else [row[place] for row in found.rows]
