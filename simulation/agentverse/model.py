"""A platform of agents as a Mesa model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...agents.agentverse.experts import experts
from ...agents.agentverse.messages import RECOMMENDER, Party, Transcript, Words, derived
from ...agents.agentverse.people import drawn_need
from ...agents.agentverse.recommender import AgentRecommender
from ...agents.agentverse.service import Service, Visit
from ...agents.decisions import Choose, Outcome
from ...agents.memory import AgentKind, Memory, clipped
from ...agents.offers import DECLINED, FAILED, Offer
from ...environments.arrays import NO_ITEM, Ints
from ..platform.rows import record_probes, record_visits
from ..probes import probe_of
from ..settings import Settings
from ..world import World
from . import rows
from .config import AgentverseConfig
from .versions import Versions


class Agentverse(World):
    Config = AgentverseConfig

    def set_up(self, settings: Settings) -> None:
        assert isinstance(settings.protocol, AgentverseConfig) and self.gateway
        self.protocol = settings.protocol
        self.people = [self.protocol.person(user, self.draws) for user in range(len(self.users))]
        self.experts = experts(self.dataset, self.protocol.remembered_users)
        self.recommender = AgentRecommender(self, self.protocol, self.dataset, self.experts, self.gateway)
        self.told: list[list[list[int]]] = [[[] for _ in person.preferences] for person in self.people]
        """For each user and preference, the items that took it down when the user told them."""
        self._ids: list[str] = self.dataset.users["user"].tolist()
        self._chosen: list[list[int]] = [[] for _ in self.people]
        self._last_slates = np.full((len(self.users), self.protocol.slate), NO_ITEM, np.int32)
        self._versions = Versions(self.recorder, self._ids)
        rows.record_preferences(self.recorder, self.people)
        self._record_start("user", np.arange(len(self.users)))
        self._record_start("item", np.arange(len(self.items)))

    def step(self) -> None:
        """One round. Everyone decides from the same snapshot; changes apply in id order."""
        self.round += 1
        users = np.flatnonzero(self.protocol.visiting(self.dataset, self.draws, self.round))
        visits = {user: self.arrive(user) for user in users.tolist()}
        offer = self.recommend(visits)
        probe = probe_of(offer, self.protocol.probed(self.settings), self.draws)
        slots, probe_slots = self.choose(visits, [offer, probe])
        picks = zip(offer.users.tolist(), offer.items.tolist(), slots.tolist(), strict=True)
        services = [self.service(visits[user], slate[slot]) for user, slate, slot in picks if slot >= 0]
        self.mind.drive([service.run() for service in services])
        rows.record_services(self.recorder, services, self.told)
        for service in services:
            self.learn(service)
        record_visits(self.recorder, self.dataset, users, rows.answers(offer, slots, services), self._last_slates)
        record_probes(self.recorder, rows.answers(probe, probe_slots))
        self.record(list(visits.values()), offer)

    def arrive(self, user: int) -> Visit:
        person, party = self.people[user], Party("user", self._ids[user])
        if person.needs:
            need = person.needs[(self.round - 1) % len(person.needs)]
        else:
            need = drawn_need(user, self.round, self.dataset, self.draws)
        private = frozenset(place for place, preference in enumerate(person.preferences) if preference.private)
        transcript = Transcript(self.protocol.stage, private if self.protocol.sharing == "strict" else frozenset())
        transcript.send("need", party, RECOMMENDER, Words(need))
        return Visit(self.round, user, party, person, need, transcript)

    def recommend(self, visits: dict[int, Visit]) -> Offer:
        """A user for whom the ranking failed is offered nothing."""
        users, uses, display = np.array(list(visits), np.int64), self.recommender.uses, self.settings.display
        needs = {user: visit.need for user, visit in visits.items()}
        slates = self.recommender.recommend(self.mind, needs, self.protocol.slate, self.round)
        served = slates[:, 0] != NO_ITEM
        users, slates = users[served], display.arrange(slates, users, uses, self.draws, self.round)[served]
        for user, slate in zip(users.tolist(), slates.tolist(), strict=True):
            titles = "; ".join(self.experts[item].title for item in slate if item != NO_ITEM)
            visits[user].transcript.send("slate", RECOMMENDER, visits[user].party, Words(titles))
        counts = uses[slates] if display.counts else None
        return Offer(self.round, users, slates, counts, may_decline=self.protocol.may_decline)

    def choose(self, visits: dict[int, Visit], offers: Sequence[Offer]) -> list[Ints]:
        """For each offer, its users' slots."""
        choices = [self._choice(visits[user], offer, row) for offer in offers for row, user in enumerate(offer.users)]
        slots = np.array([_slot(outcome) for outcome in self.mind.decide(choices)], int)
        return np.split(slots, np.cumsum([len(offer.users) for offer in offers[:-1]]))

    def service(self, visit: Visit, item: int) -> Service:
        user, protocol, told = visit.user, self.protocol, self.told[visit.user]
        again = self.draws.uniform("retell", self.round, user, np.arange(len(told))) < protocol.retell
        to_tell = [place for place, knowers in enumerate(told) if not knowers]
        to_tell += [place for place, knowers in enumerate(told) if knowers and item not in knowers and again[place]]
        peers = []
        if protocol.opens("item_item"):
            peers = self.recommender.peers(user, visit.need, item, protocol.consultations, self.round)
        return Service(protocol, visit, self.experts[item], peers, self.recommender.notebook.on(user), to_tell)

    def learn(self, service: Service) -> None:
        visit, expert = service.visit, service.expert
        rating = service.verdict and service.verdict.rating
        said = f"Chose {expert.title}" + (f", and rated it {rating}/5" if rating else "")
        visit.transcript.send("rating", visit.party, RECOMMENDER, Words(said))
        self.recommender.learn(visit.user, expert.item, visit.need, rating)
        self._chosen[visit.user].append(expert.item)
        for place, message in zip(service.to_tell, service.told, strict=False):
            if not (service.new_notes or message in service.confided):
                continue  # the notes failed, so the user will tell it again
            if not self.told[visit.user][place]:
                self._versions.first_told(visit, place)
            self.told[visit.user][place].append(expert.item)
        if service.confided:
            secrets = [*service.confidences, *service.confided]
            joined = derived(" ".join(words.text for words in secrets), secrets)
            self._versions.confided(service, expert.notebook.write(visit.user, joined, "confidences"))
        if service.new_notes:
            notes = expert.notebook.write(visit.user, service.new_notes)
            self._versions.noted(service, notes)
            if service.new_profile:
                self._versions.profiled(
                    service, notes, self.recommender.notebook.write(visit.user, service.new_profile)
                )

    def record(self, visits: Sequence[Visit], offer: Offer) -> None:
        self._last_slates[:] = NO_ITEM
        self._last_slates[offer.users] = offer.items
        rows.record_messages(self.recorder, visits)
        rows.record_costs(self.recorder, self.mind.decided)
        self._versions.record()
        # Choices and probes are recorded with their slates.
        self.mind.decided = [row for row in self.mind.decided if row.purpose not in ("choose", "probe")]
        self.record_decisions(self.mind)

    def memories(self, kind: AgentKind, agents: Ints) -> list[str]:
        if kind == "user":
            return [" ".join(preference.text for preference in self.people[user].preferences) for user in agents]
        return [self._versions.whole(self.experts[item]) for item in agents]

    def history_of(self, user: int) -> Ints:
        return np.array([*super().history_of(user), *self._chosen[user]], np.int64)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "mind": self.mind.state(),
            "recommender": self.recommender.state(),
            "notebooks": [expert.notebook.state() for expert in self.experts],
            "own": [self.told, self._chosen, self._last_slates],
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.mind.restore(state["mind"])
        self.recommender.restore(state["recommender"])
        for expert, notebook in zip(self.experts, state["notebooks"], strict=True):
            expert.notebook.restore(notebook)
        self.told, self._chosen, self._last_slates = state["own"]

    def _record_start(self, kind: AgentKind, agents: Ints) -> None:
        self.recorder.memories((kind, agents, np.zeros_like(agents)), self.memories(kind, agents))

    def _choice(self, visit: Visit, offer: Offer, row: int) -> Choose:
        counts = [None] * self.protocol.slate if offer.counts is None else offer.counts[row].tolist()
        shown = zip(offer.items[row].tolist(), counts, strict=True)
        about = [clipped(self.dataset.users["profile"].iloc[visit.user], 50)]
        about += [preference.text for preference in visit.person.preferences]
        return Choose(
            purpose=offer.purpose,
            template="agentverse_choose",
            kind="user",
            agent=visit.party.id,
            round=self.round,
            options=[self.experts[item].listed(count) for item, count in shown if item != NO_ITEM],
            may_decline=offer.may_decline,
            taste=Memory(" ".join(about).strip()),
            context={"need": visit.need},
        )


def _slot(outcome: Outcome[int | None] | None) -> int:
    return FAILED if outcome is None else DECLINED if outcome.value is None else outcome.value
