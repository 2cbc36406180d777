"""A world that runs one batch of cases in each round. Cases share nothing, so it has no state but the round."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...agents.decisions import Interaction
from ...agents.interecagent.assistant import Assistant, Conversation
from ...agents.interecagent.baselines import FixedOrder, PlainModel, RankingModel
from ...agents.interecagent.briefing import Briefing
from ...agents.interecagent.catalogue import Catalogue
from ...agents.interecagent.curator import visit
from ...agents.interecagent.demonstrations import Nearest
from ...agents.interecagent.profiles import Exchange
from ...agents.interecagent.seeker import Case, NoMessage, Seeker
from ...agents.interecagent.tools import Shelf
from ...agents.minds import LLMMind
from ...environments.arrays import Ints
from ...environments.draws import Draws
from ..settings import Settings
from ..world import World
from .config import InteRecAgentConfig
from .rows import Session, record_sessions


class InteRecAgent(World):
    Config = InteRecAgentConfig
    mind: LLMMind

    def set_up(self, settings: Settings) -> None:
        protocol: Any = settings.protocol
        self.protocol: InteRecAgentConfig = protocol
        self.cases, self.known = self.protocol.hold_out(self.dataset, Draws(self.draws.seed))
        catalogue, assistant = Catalogue(self.known, self.known.consumed), self.protocol.assistant
        self._shelf, self._briefing, self._search = Shelf(catalogue, catalogue.items), None, None
        if self.protocol.system == "interecagent":
            self._shelf = Shelf.whole(catalogue, assistant, self.draws)
            self._briefing = Briefing(assistant, self._shelf, self.mind)
        elif self.protocol.system == "chat_rec" and self.protocol.evaluation != "ranking":
            self._search = Nearest(self.known.item_texts, self.mind.gateway.embed)

    def step(self) -> None:
        self.round += 1
        cases = self.cases[(self.round - 1) * self.protocol.batch : self.round * self.protocol.batch]
        sessions = self.mind.drive([self._session(case, self._conversation(case)) for case in cases])
        record_sessions(self.recorder, sessions)
        self.record_decisions(self.mind)

    def _session(self, case: Case, recommender: Conversation) -> Interaction[Session]:
        """Turn by turn until the target is among the items shown."""
        seeker, session = Seeker(case, self.known, self.round), Session(case)
        if self.protocol.evaluation == "long_context":
            earlier = [self.mind.prompts.render("interec_recollection", history=part) for part in seeker.instalments]
            if not (yield from recommender.preload(earlier)):
                return replace(session, status="failed")
        for number in range(1, self.protocol.most_turns + 1):
            try:
                message = yield from self._message(case, seeker, recommender, number)
            except NoMessage as cause:
                return replace(session, status=str(cause))
            if (turn := (yield from recommender.turn(message))) is None:
                return replace(session, status="failed")
            session.turns.append((message, turn))
            if case.target in turn.answer.items:
                return replace(session, status="hit")
            seeker.exchanges.append(Exchange(message, turn.answer.reply, recommender.titles(turn.answer.items)))
        return session

    def _message(self, case: Case, seeker: Seeker, recommender: Conversation, turn: int) -> Interaction[str]:
        if isinstance(recommender, FixedOrder):
            return ""  # no message would change its answer, so none is paid for
        if self.protocol.evaluation == "ranking":
            return visit(self.mind, recommender.shelf, np.array([item for item, _ in case.history]))
        return (yield from seeker.speak(self.protocol.topic(turn)))

    def _conversation(self, case: Case) -> Conversation:
        protocol, ranking = self.protocol, self.protocol.evaluation == "ranking"
        count = protocol.candidates if ranking else protocol.shown
        items = self._candidates(case) if ranking else self._shelf.items
        if protocol.system in ("popularity", "random"):
            items = items[~np.isin(items, [item for item, _ in case.history])]
            luck = self.draws.bits("random order", case.user, items)
            keys = (items, -self.known.popularity[items]) if protocol.system == "popularity" else (luck,)
            items = items[np.lexsort(keys)][: count * protocol.most_turns]
        place = replace(self._shelf, items=items, usual=count, most=count), self._user_id(case), self.round
        if self._briefing:
            return Assistant(self._briefing, *place)
        if protocol.system in ("popularity", "random"):
            return FixedOrder(*place)
        return RankingModel(*place, self._search) if ranking or self._search else PlainModel(*place)

    def _user_id(self, case: Case) -> str:
        return self.dataset.users["user"].iloc[case.user]

    def _candidates(self, case: Case) -> Ints:
        """The target, and uniform draws from the items that the user never had, shuffled."""
        unseen = np.setdiff1d(self._shelf.items, self.history_of(case.user))
        others = unseen[self.draws.sample(self.protocol.candidates - 1, len(unseen), "other candidates", case.user)]
        items = np.append(others, case.target)
        return items[np.argsort(self.draws.bits("candidate order", case.user, items))]
