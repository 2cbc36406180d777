"""The assistant as a platform's recommender: its tools work on a ranking model's candidates."""

from collections.abc import Sequence

import numpy as np

from ...environments.arrays import NO_ITEM, Floats, Ints
from ...environments.ranking.rerankers import Candidates
from ..minds import LLMMind
from ..recommender import Curator
from .assistant import Assistant
from .briefing import Briefing
from .catalogue import Catalogue
from .config import AssistantConfig
from .tools import Shelf

HISTORY_ITEMS = 10


class AssistantCurator(Curator):
    """The request is written from a user's public history. Nobody reads an answer, so none is worded."""

    needs_language = True
    mind: LLMMind

    def curate(self, candidates: Candidates, histories: list[Ints], slate: int) -> Ints:
        mind, dataset = self.mind, self.dataset
        titles = [mind.title(item) for item in range(len(dataset.items))] if mind.masked else None
        catalogue = Catalogue(dataset, candidates.log, titles, candidates.round)
        config = AssistantConfig.model_validate({"replans": self.config.attempts - 1, "respond": False})
        briefing = Briefing(config, Shelf(catalogue, catalogue.items), mind)
        served = np.flatnonzero(candidates.items[:, 0] != NO_ITEM)
        turns = []
        for row in served:
            real = candidates.items[row] != NO_ITEM
            shelf = _shelf(catalogue, candidates.items[row, real], candidates.scores[row, real], slate)
            request = visit(mind, shelf, histories[row][-HISTORY_ITEMS:])
            user = dataset.users["user"].iloc[candidates.users[row]]
            turns.append(Assistant(briefing, shelf, user, candidates.round).turn(request))
        slates = np.full((len(histories), slate), NO_ITEM, np.int32)
        for row, turn in zip(served, mind.drive(turns), strict=True):
            if turn and not turn.answer.error:
                slates[row, : len(turn.answer.items)] = turn.answer.items
        return slates


def visit(mind: LLMMind, shelf: Shelf, history: Ints) -> str:
    """The request of someone with this history, to choose among what is on the shelf."""
    history_entries, offered = ([shelf.catalogue.entry(item) for item in items] for items in (history, shelf.items))
    return mind.prompts.render("interec_visit", history=history_entries, candidates=offered, count=shelf.most)


def _shelf(catalogue: Catalogue, items: Ints, scores: Floats, slate: int) -> Shelf:
    def preference(liked: Sequence[int]) -> Floats:
        """The base model has read the user's whole history already."""
        everywhere = np.full(len(catalogue.titles), -np.inf)
        everywhere[items] = scores
        return everywhere

    count = min(slate, len(items))
    return Shelf(catalogue, items, preference, count, count)
