"""The platform as a Mesa model."""

from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
from mesa.agent import AgentSet

from ...agents import RecommenderAgent
from ...agents.memory import AgentKind, Channel, Ledger
from ...agents.minds import EmbeddingMind, Mind
from ...agents.offers import FAILED, Offer, Picks
from ...environments.arrays import NO_ITEM, Ints, first_of_each
from ...environments.graph import adjacency, friendships
from ..agentcf.handover import hand_over
from ..planting import PLANTING, Taste
from ..probes import probe_of
from ..recorder import Versions
from ..settings import Settings
from ..world import World
from .config import PlatformConfig
from .rows import Answers, record_probes, record_visits


class Simulation(World):
    Config = PlatformConfig

    def set_up(self, settings: Settings) -> None:
        users, items = self.dataset.shape
        cooldown = max(phase.recommender.cooldown for phase in settings.phases)
        self.recommender = RecommenderAgent(self, settings.recommender, self.dataset, self.draws, cooldown)
        self.ledgers: dict[AgentKind, Ledger] = {
            "user": Ledger(users, settings.memory.user_notes),
            "item": Ledger(items, settings.memory.item_notes),
        }
        self._take_settings(settings.at(1))
        self._picked: list[Ints] = []
        self._last_slates = np.full((users, self.protocol.slate), NO_ITEM, np.int32)
        graph = settings.propagation
        self._pairs = friendships(graph.graph, graph.degree, graph.rewiring, self.dataset, self.draws)
        self._friends = adjacency(self._pairs, users)
        self.recorder.add("friendships", user=self._pairs[:, 0], friend=self._pairs[:, 1])
        if settings.trained:
            hand_over(settings.trained, self.mind, self.recorder)
        self.taste = graph.plant and Taste(graph.plant, self.mind, self.recorder)
        self._record_memories("user", np.arange(users))
        self._record_memories("item", np.arange(items))

    def step(self) -> None:
        """One round. Everyone decides from the same snapshot; changes apply in id order."""
        self.round += 1
        self.intervene()
        users = np.array(self.active_users().get("index"), np.int64)
        offer = self.recommend(users)
        visits, probes = self.interact(offer)
        self.reflect(visits.choices.picks)
        self.propagate(visits.choices.picks)
        self.learn(visits)
        self.record(users, visits, probes)

    def intervene(self) -> None:
        due = [step for step in self.settings.interventions if step.round == self.round]
        if any(step.set for step in due):
            self._take_settings(self.settings.at(self.round))
        for shills in filter(None, (step.shills for step in due)):
            self.recommender.add_accounts(shills.histories(self.dataset, self.draws, self.round), self.round)
        if self.taste and self.taste.plant.round == self.round and not self.taste.plant.twin:
            self._plant(self.taste)

    def active_users(self) -> AgentSet:
        visiting = self.protocol.visiting(self.dataset, self.draws, self.round)
        return self.users if visiting.all() else self.users.select(lambda user: visiting[user.index])

    def recommend(self, users: Ints) -> Offer:
        """Users whose slate is empty are offered nothing, and decide nothing."""
        log, display = self.recommender.log, self.now.display
        slates = self.recommender.recommend(users, self.protocol.slate, self.round)
        counts = log.counts
        slates = display.arrange(slates, users, counts, self.draws, self.round)
        for step in self.settings.interventions:
            if step.promote and step.round <= self.round:
                slates = step.promote.apply(slates, users, log, self.dataset, self.draws, self.round)
        served = slates[:, 0] != NO_ITEM
        shown_counts = counts[slates[served]] if display.counts else None
        return Offer(self.round, users[served], slates[served], shown_counts, item_memory=self._open("item_memory"))

    def interact(self, offer: Offer) -> tuple[Answers, Answers]:
        """Each user picks one item or none. Some are also asked, to no effect, about the same slate shuffled."""
        probe = probe_of(offer, self.protocol.probed(self.now), self.draws)
        real, asked = self.mind.choose([offer, probe])
        return Answers(offer, real), Answers(probe, asked)

    def reflect(self, picks: Picks) -> None:
        """Notes join the users' and the items' memories; an agent with enough of them rewrites its own."""
        users, items = self.ledgers["user"], self.ledgers["item"]
        self.mind.remember(picks, self._open("item_memory"))
        users.noted(picks.users)
        if self._open("item_memory"):  # otherwise nobody would read what the rewriting paid for
            read = picks[items.versions[picks.items] > 0]
            self._influenced("item", read.items, "user", read.users, "item_memory")
            luck = self.draws.bits("absorb", self.round, picks.users)
            absorbed = picks[np.sort(first_of_each(picks.items, luck, self.now.memory.item_notes))]
            self.mind.absorb(absorbed)
            items.noted(absorbed.items)
            self._influenced("user", absorbed.users, "item", absorbed.items, "item_memory")
        due = users.due(), items.due()
        for kind, agents, done in zip(self.ledgers, due, self.mind.rewrite(*due, self.round), strict=True):
            self.ledgers[kind].rewritten(agents[done])
            self.recorder.decisions(kind, agents, f"reflect_{kind}", done)

    def propagate(self, picks: Picks) -> None:
        """Users tell friends. Item memories meet their readers in the next round's slates."""
        if self._open("friend"):
            listeners, told = self.now.propagation.word_of_mouth(picks, self._friends, self.draws, self.round)
            self.mind.hear(listeners, told)
            self.ledgers["user"].noted(listeners)
            self._influenced("user", told.users, "user", listeners, "friend")

    def learn(self, visits: Answers) -> None:
        answered, picks = visits.choices.slots != FAILED, visits.choices.picks
        self._picked.append(np.array([picks.users, picks.items], np.int32))
        self.recommender.learn(visits.offer.users[answered], visits.offer.items[answered], picks, self.round)

    def record(self, users: Ints, visits: Answers, probes: Answers) -> None:
        record_visits(self.recorder, self.dataset, users, visits, self._last_slates)
        record_probes(self.recorder, probes)
        self._last_slates[:] = NO_ITEM
        self._last_slates[visits.offer.users] = visits.offer.items
        changed = self.ledgers["user"].publish()
        self.recorder.add("drift", user=changed, drift=self.mind.drift(changed))
        self._record_memories("user", changed)
        self._record_memories("item", self.ledgers["item"].publish())
        self.record_decisions(self.recommender_mind)
        self.mind.decided.clear()  # recorded above, for the whole population at once

    @cached_property
    def graph(self) -> nx.Graph:
        """The friendships, between the users' ids."""
        ids = self.dataset.users["user"].to_numpy()
        graph = nx.empty_graph(ids)
        graph.add_edges_from(ids[self._pairs])
        return graph

    def history_of(self, user: int) -> Ints:
        picked = [
            items[np.searchsorted(users, user) : np.searchsorted(users, user, "right")] for users, items in self._picked
        ]
        return np.concatenate([super().history_of(user), *picked])

    def state(self) -> dict[str, Any]:
        parts = {"mind": self.mind, "recommender": self.recommender, **self.ledgers}
        own = {"picked": self._picked, "last_slates": self._last_slates}
        return super().state() | own | {name: part.state() for name, part in parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._take_settings(self.settings.at(self.round))
        self._picked, self._last_slates = state["picked"], state["last_slates"]
        for name, part in {"mind": self.mind, "recommender": self.recommender, **self.ledgers}.items():
            part.restore(state[name])

    def _take_settings(self, now: Settings) -> None:
        assert isinstance(now.protocol, PlatformConfig)
        self.now, self.protocol = now, now.protocol
        self.mind.configure(now.mind, now.display.mask_titles)
        self.recommender.configure(now.recommender)
        self.recommender_mind: Mind = self.build_mind(now.recommender.mind or now.mind, self.dataset.public)
        self.recommender_mind.masked = now.display.mask_titles

    def _plant(self, taste: Taste) -> None:
        """The planted memory is a version of its own, from which the agent speaks in this round already."""
        kind, agents = taste.plant.kind, taste.agents
        for agent in agents.tolist():
            self.mind.implant(kind, agent, taste.added_to(self.mind.recall(kind, agent)))
        self.ledgers[kind].versions[agents] += 1
        self._record_memories(kind, agents, PLANTING)
        self.ledgers[kind].noted(agents)

    def _open(self, channel: Channel) -> bool:
        return channel in self.now.propagation.channels

    def _influenced(self, by: AgentKind, sources: Ints, of: AgentKind, targets: Ints, channel: Channel) -> None:
        """Sources speak from their memory as the round began; targets carry it into their next version."""
        source = by, sources, self.ledgers[by].versions[sources]
        self.recorder.influences(source, (of, targets, self.ledgers[of].versions[targets] + 1), channel)

    def _record_memories(self, kind: AgentKind, agents: Ints, step: int = 0) -> None:
        agents = agents[self.recorder.detailed(kind, agents)]
        versions: Versions = kind, agents, self.ledgers[kind].versions[agents]
        texts = self.mind.read(kind, agents)
        if self.taste:
            vectors = self.mind.memories[kind].current[agents] if isinstance(self.mind, EmbeddingMind) else None
            texts = self.taste.test(versions, texts, vectors, step)
        self.recorder.memories(versions, texts)
