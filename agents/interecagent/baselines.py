"""What the assistant is compared with. Each answers from the same shelf, and is judged by item id."""

from collections.abc import Sequence

import numpy as np

from ...environments.arrays import Ints
from ..decisions import Interaction, Option, Plan, Rank, text_field
from ..memory import clipped
from .assistant import Attempt, Conversation
from .demonstrations import Nearest
from .plans import REPLY_WORDS, texts_field
from .profiles import Exchange, transcript
from .tools import Shelf

RETRIEVED = 20


class FixedOrder(Conversation):
    """Goes down the shelf, whatever the user says."""

    def _attempts(self, message: str) -> Interaction[list[Attempt]]:
        yield from ()
        end = self._turns * self.shelf.most
        return [Attempt(items=self.shelf.items[end - self.shelf.most : end].tolist())]


class _WithTranscript(Conversation):
    """A model with no tools and no profile. It reads the whole conversation."""

    def __init__(self, shelf: Shelf, agent: str, round: int) -> None:
        super().__init__(shelf, agent, round)
        self._exchanges: list[Exchange] = []

    def preload(self, messages: Sequence[str]) -> Interaction[bool]:
        self._exchanges += map(Exchange, messages)
        return super().preload(messages)


class PlainModel(_WithTranscript):
    """Names titles from its own knowledge. One that is not in the catalogue uses up its place."""

    def _attempts(self, message: str) -> Interaction[list[Attempt]]:
        count = self.shelf.most
        asked = self._keyed("interec_plain", dialogue=transcript(self._exchanges), message=message, count=count)
        shape = {"titles": texts_field(count), "message": text_field(REPLY_WORDS, False)}
        said = (yield from self._answered(Plan(**asked, shape=shape))).value
        found = {title: self.shelf.catalogue.find(title) for title in said["titles"][:count] if title}
        reply = clipped(said["message"], REPLY_WORDS)
        self._exchanges.append(Exchange(message, reply, tuple(found)))
        items = list(dict.fromkeys(matches[0] for matches in found.values() if matches))
        return [Attempt(reply=reply, items=items, unknown=[title for title in found if not found[title]])]


class RankingModel(_WithTranscript):
    """Orders labelled options: the shelf, or as in Chat-Rec the items whose text is closest to the user's words."""

    def __init__(self, shelf: Shelf, agent: str, round: int, search: Nearest | None = None) -> None:
        super().__init__(shelf, agent, round)
        self._search, self._shown = search, []

    def _attempts(self, message: str) -> Interaction[list[Attempt]]:
        options = [Option(item, self.shelf.catalogue.entry(item)) for item in self._options(message).tolist()]
        if not options:
            return [Attempt()]
        asked = self._keyed("interec_rank", dialogue=transcript(self._exchanges), message=message)
        places = (yield from self._answered(Rank(**asked, options=options))).value
        items = [options[place].item for place in places[: self.shelf.most]]
        self._shown += items
        self._exchanges.append(Exchange(message, shown=self.titles(items)))
        return [Attempt(items=items)]

    def _options(self, message: str) -> Ints:
        if self._search is None:
            return self.shelf.items
        # The latest first: an embedding reads only the start of a long text.
        query = " ".join([message, *(exchange.message for exchange in reversed(self._exchanges))])
        count = max(RETRIEVED, self.shelf.most)
        found = np.array(self._search(query, count + len(self._shown)))
        return found[~np.isin(found, self._shown)][:count]
