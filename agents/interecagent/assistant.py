"""A turn of the assistant: plan, run the tools, answer, and plan again if the critic objects."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from ...environments.arrays import blocks
from ..decisions import Decision, Interaction, Judge, Outcome, Plan, Speak, text_field
from ..memory import clipped
from ..prompts import quote
from .briefing import Briefing
from .plans import MAX_STEPS, REPLY_WORDS, SHOWN, ToolPlan, plan_fields, profile_fields
from .profiles import MAX_ENTRIES, Dialogue, Exchange, Profile, transcript
from .tools import Bus, Shelf, Tracked

T = TypeVar("T")


class Failed(Exception):
    """A decision failed, and with it the turn."""


@dataclass(frozen=True)
class Attempt:
    tracker: Sequence[Tracked] = ()
    reply: str = ""
    items: Sequence[int] = ()
    unknown: Sequence[str] = ()
    error: str = ""
    advice: str = ""
    """Why it was rejected, if it was."""
    profile: Profile = field(default_factory=Profile)


@dataclass(frozen=True)
class Turn:
    attempts: Sequence[Attempt]
    calls: int
    """Decisions asked of the model; a re-ask of an invalid reply is not counted."""

    @property
    def answer(self) -> Attempt:
        return self.attempts[-1]


class Conversation(ABC):
    """A recommender's side of one conversation."""

    def __init__(self, shelf: Shelf, agent: str, round: int) -> None:
        self.shelf, self._agent, self._round = shelf, agent, round
        self._turns = self._calls = 0

    def turn(self, message: str) -> Interaction[Turn | None]:
        """None if a decision failed: nothing is then shown or remembered."""
        self._turns, self._calls = self._turns + 1, 0
        try:
            attempts = yield from self._attempts(message)
        except Failed:
            return None
        return Turn(attempts, self._calls)

    def preload(self, messages: Sequence[str]) -> Interaction[bool]:
        """Take in what the user said on earlier visits. False if a decision failed."""
        yield from ()
        return True

    @abstractmethod
    def _attempts(self, message: str) -> Interaction[list[Attempt]]: ...

    def _keyed(self, purpose: str, **context: Any) -> dict[str, Any]:
        self._calls += 1
        keys = {"kind": "recommender", "agent": self._agent, "round": self._round}
        return keys | {"purpose": purpose, "step": 1000 * self._turns + self._calls, "context": context}

    def _answered(self, decision: Decision[T]) -> Interaction[Outcome[T]]:
        outcome = yield decision
        if outcome is None:
            raise Failed
        return outcome

    def titles(self, items: Sequence[int]) -> tuple[str, ...]:
        return tuple(clipped(self.shelf.catalogue.titles[item], 30) for item in items)


class Assistant(Conversation):
    def __init__(self, briefing: Briefing, shelf: Shelf, agent: str, round: int) -> None:
        super().__init__(shelf, agent, round)
        self._briefing, self._config = briefing, briefing.config
        self._stepwise = self._config.planning == "step_by_step"
        self.dialogue = Dialogue(self._config.window, self._config.long_term)
        self._shown: list[int] = []

    def preload(self, messages: Sequence[str]) -> Interaction[bool]:
        """Each window that has passed is profiled in one call, and so is the current one."""
        window = self._config.window
        earlier, recent = messages[:-window], messages[-window:]
        segments = [earlier[block] for block in blocks(len(earlier), window) if self._config.long_term] + [recent]
        shape = profile_fields(MAX_ENTRIES)
        outcomes = yield [
            Plan(**self._keyed("interec_profile", messages=segment), shape=shape, check=Profile.read)
            for segment in segments
        ]
        if None in outcomes:
            return False
        for outcome in outcomes[:-1]:
            self.dialogue.remember(outcome.value)
        for place, message in enumerate(recent, 1):
            self.dialogue.add(Exchange(message, profile=outcomes[-1].value if place == len(recent) else Profile()))
        return True

    def _attempts(self, message: str) -> Interaction[list[Attempt]]:
        """The last answer stands whatever the critic would say, so it is not asked."""
        context = self._briefing.planning(message, self._stepwise) | {
            "dialogue": transcript(self.dialogue.recent),
            "profile": self.dialogue.profile,
            "shelf": self.shelf,
        }
        attempts: list[Attempt] = []
        while not attempts or attempts[-1].advice:
            last = len(attempts) == self._config.replans
            attempt = yield from self._attempt(context, attempts, last)
            advice = "" if last else attempt.error or (yield from self._criticise(context, attempt))
            attempts.append(replace(attempt, advice=advice))
        answer = attempts[-1]
        self._shown += answer.items
        self.dialogue.add(Exchange(message, answer.reply, self.titles(answer.items), answer.profile))
        return attempts

    def _attempt(self, context: dict[str, Any], rejected: list[Attempt], last: bool) -> Interaction[Attempt]:
        bus, profile = Bus(self.shelf), Profile()
        while True:
            plan = yield from self._plan(context, rejected, bus)
            profile = profile.then(plan.profile)
            self._run(plan, self.dialogue.profile.then(profile), bus)
            if not (self._stepwise and plan.steps) or bus.error or len(bus.tracker) >= MAX_STEPS:
                break
        bus.finish()
        reply = "" if plan.steps else clipped(plan.reply, REPLY_WORDS)
        attempt = Attempt(bus.tracker, reply, bus.shown, list(dict.fromkeys(bus.unknown)), bus.error, profile=profile)
        if reply or not self._config.respond or (bus.error and not last):
            return attempt
        asked = self._keyed("interec_respond", **context | self._account(attempt))
        return replace(attempt, reply=(yield from self._answered(Speak(**asked, words=REPLY_WORDS))).value)

    def _plan(self, context: dict[str, Any], rejected: list[Attempt], bus: Bus) -> Interaction[ToolPlan]:
        steps = 1 if self._stepwise else MAX_STEPS
        progress = {
            "rejected": [(attempt, _tracked(attempt.tracker)) for attempt in rejected],
            "done": _tracked(bus.tracker),
            "shown": self.titles(bus.shown),
        }
        asked = self._keyed("interec_plan", **context | progress)
        decision = Plan(**asked, shape=plan_fields(steps), check=partial(ToolPlan.read, most=steps))
        return (yield from self._answered(decision)).value

    def _run(self, plan: ToolPlan, profile: Profile, bus: Bus) -> None:
        bus.liked = bus.known(profile.like)
        bus.remove([*bus.known([*profile.dislike, *plan.unwanted]), *(self._shown if SHOWN in plan.unwanted else ())])
        bus.unknown += [title for title in plan.unwanted if title != SHOWN and not bus.known([title])]
        bus.run(plan.steps)

    def _criticise(self, context: dict[str, Any], attempt: Attempt) -> Interaction[str]:
        """Advice, or nothing for an approval."""
        asked = self._keyed("interec_critic", **context | self._account(attempt))
        outcome = yield from self._answered(Judge(**asked, after={"advice": text_field(50, False)}))
        return "" if outcome.value else clipped(outcome.said["advice"], 50) or "The answer does not meet the request."

    def _account(self, attempt: Attempt) -> dict[str, Any]:
        shown = [self.shelf.catalogue.entry(item) for item in attempt.items]
        return {"attempt": attempt, "done": _tracked(attempt.tracker), "shown": shown}


def _tracked(tracker: Sequence[Tracked]) -> list[str]:
    """One line for each step, for a prompt."""
    return [
        f"{number}. {row.step.tool}({', '.join(map(quote, filter(None, [row.step.input, *row.step.titles])))})"
        f" {'gave' if row.ok else 'FAILED:'} {quote(row.outcome)}"
        for number, row in enumerate(tracker, 1)
    ]
