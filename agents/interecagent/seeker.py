"""The simulated user, who has one item in mind and may describe it but never name it."""

from dataclasses import dataclass
from typing import Literal

from ...environments.dataset import Dataset
from ...environments.titles import gives_away, year_of
from ..decisions import Interaction, Speak
from ..memory import clipped
from .profiles import Exchange, transcript

Topic = Literal["wish", "wish_and_history", "everything", "history", "small_talk"]
TRIES, WORDS, WINDOW = 5, 60, 6
ITEMS_PER_MESSAGE = 3


class NoMessage(Exception):
    """The argument says why: `failed` for an invalid reply, `leaked` if every try named the target."""


@dataclass(frozen=True)
class Case:
    user: int
    target: int
    history: list[tuple[int, bool]]
    """The items that the user may speak of, oldest first, and whether each was liked."""


class Seeker:
    def __init__(self, case: Case, dataset: Dataset, round: int) -> None:
        self._agent, self._round = dataset.users["user"].iloc[case.user], round
        self._title = dataset.titles[case.target]
        self._target = {
            "title": clipped(self._title, 30),
            "categories": clipped(", ".join(dataset.categories[case.target]), 30),
            "description": clipped(dataset.items["description"].iloc[case.target], 60),
            "year": year_of(self._title),
        }
        self._history = [(clipped(dataset.titles[item], 30), liked) for item, liked in case.history]
        starts = range(0, len(self._history), ITEMS_PER_MESSAGE)
        self.instalments = [self._history[start : start + ITEMS_PER_MESSAGE] for start in starts]
        self.exchanges: list[Exchange] = []
        self._told = 0

    def speak(self, topic: Topic) -> Interaction[str]:
        history = self._history if topic in ("wish_and_history", "everything") else []
        if topic == "history":
            history = self.instalments[self._told % len(self.instalments)]
            self._told += 1
        context = {
            "topic": topic,
            "target": None if topic in ("history", "small_talk") else self._target,
            "history": history,
            "dialogue": transcript(self.exchanges[-WINDOW:]),
        }
        for tried in range(TRIES):
            outcome = yield Speak(
                purpose="interec_user",
                kind="user",
                agent=self._agent,
                round=self._round,
                step=TRIES * len(self.exchanges) + tried,
                context=context | {"leaked": tried > 0},
                words=WORDS,
            )
            if outcome is None:
                raise NoMessage("failed")
            if not gives_away(outcome.value, self._title, [title for title, _ in self._history]):
                return outcome.value
        raise NoMessage("leaked")
