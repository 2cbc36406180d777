"""Memories as text, bounded so that a prompt late in a run is as long as an early one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ...environments.dataset import Dataset
from ..memory import clipped

NOTE_WORDS = 12
TITLE_WORDS = 16
RECENT_NOTES = 5
MAX_NOTES = 200
ITEM_VIEW_WORDS = 32


class TextMemories(ABC):
    """A long-term summary for each agent, and short-term notes that the next rewrite folds into it."""

    words: int

    def __init__(self, start: list[str], notes: list[list[str]]) -> None:
        self.start, self.long_term, self._notes = start, list(start), notes
        self._unfolded = [0] * len(start)

    def note(self, agent: int, text: str) -> None:
        self._unfolded[agent] = min(self._unfolded[agent] + 1, MAX_NOTES)
        self._notes[agent] = [*self._notes[agent], text][-max(self._unfolded[agent], RECENT_NOTES) :]

    def recent(self, agent: int) -> list[str]:
        return self._notes[agent][-RECENT_NOTES:]

    def unfolded(self, agent: int) -> list[str]:
        return self._notes[agent][len(self._notes[agent]) - self._unfolded[agent] :]

    def fold(self, agent: int, summary: str) -> None:
        self.long_term[agent], self._unfolded[agent] = summary, 0

    @abstractmethod
    def text(self, agent: int) -> str:
        """The memory as the next prompt will hold it."""

    def state(self) -> dict[str, Any]:
        return {"start": self.start, "long_term": self.long_term, "notes": self._notes, "unfolded": self._unfolded}

    def restore(self, state: dict[str, Any]) -> None:
        self.start, self.long_term = state["start"], state["long_term"]
        self._notes, self._unfolded = state["notes"], state["unfolded"]


class UserMemories(TextMemories):
    """Users start from their real history: its gist as long-term memory, and its end as notes."""

    words = 50

    def __init__(self, dataset: Dataset, title: Callable[[int], str]) -> None:
        start, notes = [], []
        for user, profile in enumerate(dataset.users["profile"].tolist()):
            history = dataset.history_of(user)
            items, liking = history["item"].to_numpy(), history["liking"].to_numpy()
            order = np.argsort(np.nan_to_num(liking, nan=1), kind="stable")[::-1]
            best = items[order[~(liking[order] < 0.5)]].tolist()
            kinds = Counter(kind for item in best[: (len(items) + 1) // 2] for kind in dataset.categories[item])
            gist = [clipped(profile, 25)] if profile else []
            if kinds:
                gist.append(f"I mostly enjoy {', '.join(kind for kind, _ in kinds.most_common(3))}.")
            if best:
                room = self.words - len(" ".join(gist).split()) - 2
                gist.append(f"My favourites: {'; '.join(_fitting([title(item) for item in best[:6]], room))}.")
            elif len(items):
                gist.append("I have no favourites yet.")
            start.append(clipped(" ".join(gist), self.words) or "I am new here, and open to anything.")
            rated = np.full(len(items), np.nan) if dataset.liking_from_counts else liking
            latest = zip(items[-RECENT_NOTES:].tolist(), rated[-RECENT_NOTES:].tolist(), strict=True)
            notes.append([_past(title(item), score) for item, score in latest])
        super().__init__(start, notes)

    def text(self, agent: int) -> str:
        return "\n".join([self.long_term[agent], *(f"- {note}" for note in self.recent(agent))])


class ItemMemories(TextMemories):
    """Items start from their catalogue entry. Readers see the summary, then the newest notes that fit."""

    words = 20

    def __init__(self, dataset: Dataset) -> None:
        start = [
            clipped(about or (f"A {dataset.noun} listed under {', '.join(kinds)}." if kinds else ""), self.words)
            for about, kinds in zip(dataset.items["description"].tolist(), dataset.categories, strict=True)
        ]
        super().__init__(start, [[] for _ in start])

    def shown(self, item: int, item_memory: bool) -> str:
        return self.text(item) if item_memory else self.start[item]

    def text(self, agent: int) -> str:
        reviews = " | ".join(reversed(self.recent(agent))) or "none have been written here so far."
        summary = self.long_term[agent]  # a trained or planted one may be longer than `words`
        room = ITEM_VIEW_WORDS - min(len(summary.split()), self.words)
        return f"{summary} {clipped(f'Reviews: {reviews}', room)}".strip()


def _fitting(texts: list[str], words: int) -> list[str]:
    totals = np.cumsum([len(text.split()) for text in texts])
    return texts[: max(1, int((totals <= words).sum()))]


def _past(title: str, liking: float) -> str:
    return f"I chose {title}." if np.isnan(liking) else f"I rated {title} {round(1 + 4 * liking)}/5."
