"""Each rewrite of a note as a version of its agent's memory, with the versions that were in view."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...agents.agentverse.experts import Expert
from ...agents.agentverse.messages import Message
from ...agents.agentverse.notebook import Note, Page
from ...agents.agentverse.service import Service, Visit
from ...agents.memory import AgentKind, Channel
from ..recorder import Recorder

Version = tuple[AgentKind, int, int]
"""An agent's kind and row, and a version of its memory."""


class Versions:
    """An agent's next version may be about another user, so a note names its own forerunner as a source."""

    def __init__(self, recorder: Recorder, users: Sequence[str]) -> None:
        self._recorder, self._users = recorder, users
        self._texts: dict[AgentKind, list[tuple[int, int, str]]] = {}
        self._edges: dict[tuple[AgentKind, AgentKind, Channel], list[tuple[int, int, int, int]]] = {}

    def first_told(self, visit: Visit, place: int) -> None:
        """A user's version 0 holds every preference, so an agent's source is a version with only what it was told."""
        self._texts.setdefault("user", []).append((visit.user, place + 1, visit.person.preferences[place].text))

    def confided(self, service: Service, note: Note) -> None:
        target = self._written("item", service.expert.item, service.visit.user, note, "confidences")
        self._from_user(service, service.confided, target)
        self._from(service.confidences, target[:2], target, "item_memory")

    def noted(self, service: Service, note: Note) -> None:
        target = self._written("item", service.expert.item, service.visit.user, note)
        may_pass_on = service.visit.transcript.may_pass_on
        self._from_user(service, filter(may_pass_on, service.told), target)
        self._from([*service.notes, *filter(may_pass_on, service.confidences)], target[:2], target, "item_memory")
        self._from(service.profile if service.briefing else [], ("recommender", 0), target, "recommender")
        for peer, source in service.sources:
            self._from([source], ("item", peer.item), target, "agent")

    def profiled(self, service: Service, report: Note, profile: Note) -> None:
        target = self._written("recommender", 0, service.visit.user, profile)
        self._from([report], ("item", service.expert.item), target, "recommender")
        self._from(service.profile, target[:2], target, "recommender")

    def record(self) -> None:
        for kind, rows in self._texts.items():
            agents, versions, texts = zip(*rows, strict=True)
            self._recorder.memories((kind, np.array(agents), np.array(versions)), list(texts))
        for (by, of, channel), edges in self._edges.items():
            sources, source_versions, targets, target_versions = np.array(edges).T
            self._recorder.influences((by, sources, source_versions), (of, targets, target_versions), channel)
        self._texts, self._edges = {}, {}

    def whole(self, expert: Expert) -> str:
        """The persona, and every note."""
        pages = expert.notebook.pages.items()
        notes = [self._text(user, note, page) for page, notes in pages for user, note in notes.items()]
        return "\n".join([expert.persona or expert.title, *notes])

    def _text(self, user: int, note: Note, page: Page) -> str:
        return f"On {self._users[user]}{', in confidence' * (page == 'confidences')}: {note.text}"

    def _written(self, kind: AgentKind, agent: int, user: int, note: Note, page: Page = "notes") -> Version:
        self._texts.setdefault(kind, []).append((agent, note.version, self._text(user, note, page)))
        return kind, agent, note.version

    def _from_user(self, service: Service, told: Iterable[Message], target: Version) -> None:
        for message in told:
            self._edge(("user", service.visit.user, min(message.derived_from) + 1), target, "item_memory")

    def _from(self, notes: Sequence[Note], owner: tuple[AgentKind, int], target: Version, channel: Channel) -> None:
        for note in notes:
            self._edge((*owner, note.version), target, channel)

    def _edge(self, source: Version, target: Version, channel: Channel) -> None:
        self._edges.setdefault((source[0], target[0], channel), []).append((*source[1:], *target[1:]))
