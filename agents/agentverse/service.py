"""One agent item serves one user: briefing, consultations, conversation, notes and report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from ...environments.config import Config
from ..decisions import Interaction, Judge, Speak, ask
from ..minds.llm import REVIEW
from .experts import Expert
from .messages import FLOWS, RECOMMENDER, Message, Party, Transcript, Words, derived
from .notebook import Note
from .people import Person

WORDS = {"request": 40, "offer": 120, "feedback": 40, "question": 30, "answer": 60, "notes": 60, "profile": 80}
YES_OR_NO = {"type": "string", "enum": ["yes", "no"]}


class ServiceConfig(Config):
    stage: int = Field(
        3, ge=1, le=3, description="1: items talk with users; 2: with the recommender too; 3: with each other too."
    )
    sharing: Literal["strict", "discreet", "open"] = Field(
        "strict", description="A private preference is kept out of all that items pass on, left to their tact, or free."
    )
    turns: int = Field(3, ge=1, le=10, description="Offers that an agent may make in one conversation.")
    consultations: int = Field(2, ge=1, le=10, description="Peers that an agent consults at stage 3.")

    def opens(self, flow: str) -> bool:
        return FLOWS[flow] <= self.stage


@dataclass
class Visit:
    """A user comes with a need."""

    round: int
    user: int
    party: Party
    person: Person
    need: str
    transcript: Transcript


@dataclass(frozen=True)
class Verdict:
    """On one offer."""

    accepted: bool
    rating: int
    met: list[bool]
    """For each of the user's preferences."""


@dataclass
class Service:
    """`run` changes no memory. What there is to learn is left in `confided`, `new_notes` and `new_profile`."""

    rules: ServiceConfig
    visit: Visit
    expert: Expert
    peers: Sequence[Expert]
    profile: list[Note]
    to_tell: list[int]
    """The preferences that the user is ready to tell: one at the start, and one after each offer turned down."""

    conversation: list[Message] = field(default_factory=list)
    turns: int = 0
    verdict: Verdict | None = None
    """On the last offer. None if a failed decision broke the conversation off."""
    briefing: list[Message] = field(default_factory=list)
    answers: list[Message] = field(default_factory=list)
    sources: list[tuple[Expert, Note]] = field(default_factory=list)
    """The notes from which peers answered."""
    told: list[Message] = field(default_factory=list)
    confided: list[Message] = field(default_factory=list)
    new_notes: Words | None = None
    new_profile: Words | None = None

    def __post_init__(self) -> None:
        self.notes = self.expert.notebook.on(self.visit.user)
        self.confidences = self.expert.notebook.on(self.visit.user, "confidences")

    def run(self) -> Interaction[None]:
        visit, me = self.visit, self.expert.party
        send = visit.transcript.send
        if self.rules.opens("item_recommender"):
            self.briefing = [send("briefing", RECOMMENDER, me, note) for note in self.profile]
        openings = [self._speech("request", visit.party)]
        if self.rules.opens("item_item"):
            openings.append(self._speech("question", me, expert=self.expert))
        request, *question = yield from _spoken(openings)
        if request is None:
            return
        if question and question[0]:
            yield from self._consult(question[0])
        self._say("request", request)
        self.verdict = yield from self._converse()
        (self.new_notes,) = yield from _spoken([self._note_taking()])
        if self.new_notes and self.rules.opens("item_recommender"):
            report = send("report", me, RECOMMENDER, self.new_notes)
            (self.new_profile,) = yield from _spoken(
                [self._speech("profile", RECOMMENDER, report=[report], profile=self.profile)]
            )

    def _consult(self, question: Words) -> Interaction[None]:
        send, me, user = self.visit.transcript.send, self.expert.party, self.visit.user
        asked = [send("question", me, peer.party, question) for peer in self.peers]
        answers = yield from _spoken(
            [
                self._speech("answer", peer.party, expert=peer, notes=peer.notebook.on(user), question=[message])
                for peer, message in zip(self.peers, asked, strict=True)
            ]
        )
        for peer, answer in zip(self.peers, answers, strict=True):
            if answer:
                self.answers.append(send("answer", peer.party, me, answer))
                self.sources += [(peer, note) for note in peer.notebook.on(user)]

    def _converse(self) -> Interaction[Verdict | None]:
        visit, expert = self.visit, self.expert
        known = [*self.confidences, *self.notes, *self.briefing, *self.answers]
        while True:
            if len(self.told) < len(self.to_tell):
                self._tell(self.to_tell[len(self.told)])
            elif self.turns:
                (feedback,) = yield from _spoken([self._speech("feedback", visit.party, said=self.conversation)])
                if feedback is None:
                    return None
                self._say("feedback", feedback)
            self.turns += 1
            speech = self._speech("offer", expert.party, expert=expert, known=known, said=self.conversation)
            (offer,) = yield from _spoken([speech])
            if offer is None:
                return None
            self.conversation.append(visit.transcript.send("offer", expert.party, visit.party, offer))
            verdict = yield from self._judge(offer)
            if verdict is None or verdict.accepted or self.turns == self.rules.turns:
                return verdict

    def _say(self, act: str, words: Words) -> Message:
        self.conversation.append(self.visit.transcript.send(act, self.visit.party, self.expert.party, words))
        return self.conversation[-1]

    def _tell(self, place: int) -> None:
        """Word for word, so that who was told what never depends on the model that plays the user."""
        preference = self.visit.person.preferences[place]
        message = self._say(
            "confidence" if preference.private else "preference", Words(preference.text, frozenset([place]))
        )
        self.told.append(message)
        if preference.private and self.rules.sharing != "open":
            self.confided.append(message)

    def _judge(self, offer: Words) -> Interaction[Verdict | None]:
        """With all preferences in view, and so with no field for words, through which one could slip out."""
        visit = self.visit
        preferences = {f"meets_{place + 1}": each.text for place, each in enumerate(visit.person.preferences)}
        judged = yield from ask(
            Judge(
                **self._asked("verdict", visit.party),
                context={"need": visit.need, "preferences": preferences, "offer": offer.text},
                before=dict.fromkeys(preferences, YES_OR_NO),
                after={"rating": REVIEW["rating"]},
            )
        )
        if judged is None:
            return None
        return Verdict(judged.value, judged.said["rating"], [judged.said[name] == "yes" for name in preferences])

    def _note_taking(self) -> Speak:
        """These notes may be passed on, so under the strict policy nothing private is in view of them."""
        may_pass_on = self.visit.transcript.may_pass_on
        said = [message for message in self.conversation if message.sender.kind == "user" and may_pass_on(message)]
        told = [message for message in self.told if message not in self.confided]
        return self._speech(
            "notes",
            self.expert.party,
            facts=[*told, *self.briefing, *self.notes, *self.answers],
            secrets=[words for words in [*self.confided, *self.confidences] if may_pass_on(words)],
            said=[message for message in said if message not in self.told],
        )

    def _speech(self, purpose: str, speaker: Party, expert: Expert | None = None, **in_view: Sequence[Words]) -> Speak:
        """A prompt is given these words, the need and the speaker's persona: nothing else, whatever its template."""
        context = {name: tuple(words) for name, words in in_view.items()} | {"need": self.visit.need}
        if expert:
            context |= {"title": expert.title, "persona": expert.persona, "skills": expert.skills}
        return Speak(**self._asked(purpose, speaker), words=WORDS[purpose], context=context)

    def _asked(self, purpose: str, by: Party) -> dict[str, Any]:
        step = self.turns if by.kind == "user" else 100 * self.visit.user + self.turns  # others serve many at once
        asked = {"purpose": purpose, "template": f"agentverse_{purpose}", "round": self.visit.round}
        return asked | {"kind": by.kind, "agent": by.id, "step": step}


def _spoken(speeches: list[Speak]) -> Interaction[list[Words | None]]:
    """Each reply derives from all the words that its prompt was given."""
    outcomes = yield speeches
    in_view = [[words for part in s.context.values() if isinstance(part, tuple) for words in part] for s in speeches]
    return [outcome and derived(outcome.value, seen) for outcome, seen in zip(outcomes, in_view, strict=True)]
