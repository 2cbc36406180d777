"""What the two agents are asked. Both know a user by the history alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...environments.arrays import Floats, Ints, unit
from ...environments.ranking.sequential import WINDOW
from ..decisions import Choose, Interaction, Judge, Option, Rank, ask, label, text_field
from ..gateway.calls import Schema
from ..memory import AgentKind, Memory, clipped
from ..minds import Mind

REASON_WORDS = 20
REASON = {"reason": text_field(REASON_WORDS, required=False)}

# What the embedding mind makes of a prompt's contents. They are stated, not fitted.
SUGGESTED, REJECTED = 3.0, -6.0
"""Log-odds for an item that the base model or the last offer named, and for one that led a rejected offer."""
LESSON = 0.1
"""How far a remembered verdict moves the user agent's taste towards or away from its item."""


@dataclass(frozen=True)
class Exchange:
    """One iteration, as both agents remember it."""

    offer: list[int]
    """Places among the candidates, best first."""
    reason: str
    accepted: bool | None = None
    """None without a verdict."""
    feedback: str = ""


@dataclass(frozen=True, kw_only=True)
class Shortlist(Rank):
    """The best `size` options. Repeats leave it shorter: nothing is filled in."""

    size: int

    @property
    def fields(self) -> Mapping[str, Schema]:
        return {"ranking": {**super().fields["ranking"], "minItems": self.size, "maxItems": self.size}}


@dataclass
class Loop:
    """The loop for one user and one list of candidates."""

    mind: Mind
    user: str
    history: Ints
    """Oldest first."""
    candidates: Ints
    """In the order shown."""
    suggested: Sequence[int]
    """Places of the base model's best candidates; none without one."""
    rewards: Floats | None
    """Each candidate's `standing` with the reward model."""
    size: int = 1
    """Items in an offer."""
    judge: AgentKind = "user"
    purpose: str = "afl"
    memory: list[Exchange] = field(default_factory=list)
    failed: bool = False

    @property
    def open(self) -> bool:
        return not (self.failed or (self.memory and self.memory[-1].accepted))

    def iterate(self, round: int, judged: bool) -> Interaction[None]:
        """One offer and, if `judged`, its verdict. A failure ends the loop, and is neither a yes nor a no."""
        asked = {"agent": self.user, "round": round, "step": len(self.memory), "before": REASON}
        offered = yield self._recommendation(asked)
        if offered is None:
            self.failed = True
            return
        offer = Exchange(np.atleast_1d(offered.value)[: self.size].tolist(), _reason(offered.said))
        if judged and (verdict := (yield from ask(self._verdict(offer, asked)))):
            offer = Exchange(offer.offer, offer.reason, verdict.value, _reason(verdict.said))
        self.failed = judged and offer.accepted is None
        self.memory.append(offer)

    def prediction(self, history: Ints, item: int, reward: float | None, round: int, remembers: bool) -> Judge:
        """Would the user like this item? With the memory of this loop or, as a baseline, without."""
        vectors = self.mind.dataset.item_vectors
        memory = self.memory if remembers else []
        lessons = [LESSON * (1 if past.accepted else -1) * vectors[self.candidates[past.offer[0]]] for past in memory]
        return Judge(
            purpose="afl_predict" if remembers else "afl_predict_alone",
            template="afl_predict",
            kind=self.judge,
            agent=self.user,
            round=round,
            step=item,
            before=REASON,
            options=[self._option(item, _log_odds(reward))],
            taste=Memory(vector=unit(sum(lessons, self._taste(history)))),
            context=self._context(history, memory)
            | {"candidates": self._names(self.candidates) if remembers else [], "reward": reward},
        )

    def _recommendation(self, asked: dict[str, Any]) -> Choose | Shortlist:
        advice = np.zeros(len(self.candidates))
        advice[self.memory[-1].offer if self.memory else list(self.suggested)] = SUGGESTED
        advice[[past.offer[0] for past in self.memory]] = REJECTED
        suggested = [] if self.memory else [label(place) for place in self.suggested]
        question: dict[str, Any] = asked | {
            "purpose": f"{self.purpose}_recommend",
            "template": "afl_recommend",
            "kind": "recommender",
            "options": list(map(self._option, self.candidates.tolist(), advice.tolist())),
            "taste": Memory(vector=self._taste(self.history)),
            "context": self._context(self.history, self.memory) | {"suggested": suggested, "size": self.size},
        }
        return Choose(**question) if self.size == 1 else Shortlist(**question, size=self.size)

    def _verdict(self, offer: Exchange, asked: dict[str, Any]) -> Judge:
        """The judge is not told the base model's pick, or agreement would only echo it."""
        lead = offer.offer[0]
        reward = None if self.rewards is None else float(self.rewards[lead])
        return Judge(
            **asked,
            purpose=f"{self.purpose}_judge",
            template="afl_judge",
            kind=self.judge,
            options=[self._option(int(self.candidates[lead]), _log_odds(reward))],
            taste=Memory(vector=self._taste(self.history)),
            context=self._context(self.history, self.memory) | {"offer": self._shown(offer), "reward": reward},
        )

    def _context(self, history: Ints, memory: list[Exchange]) -> dict[str, Any]:
        shown = [self._shown(past) for past in memory]
        return {"history": self._names(history[-WINDOW:]), "memory": shown, "words": REASON_WORDS}

    def _shown(self, past: Exchange) -> dict[str, Any]:
        labels = [label(place) for place in past.offer]
        return vars(past) | {"labels": labels, "titles": self._names(self.candidates[past.offer])}

    def _taste(self, history: Ints) -> Floats:
        return unit(self.mind.dataset.item_vectors[history[-WINDOW:]].sum(axis=0))

    def _option(self, item: int, advice: float) -> Option:
        return Option(item, self._name(item), advice=advice)

    def _names(self, items: Ints) -> list[str]:
        return [self._name(item) for item in items.tolist()]

    def _name(self, item: int) -> str:
        kinds = clipped(", ".join(self.mind.dataset.categories[item][:3]), 8)
        return self.mind.title(item) + (f" [{kinds}]" if kinds else "")


def standing(scores: Floats, among: Floats) -> Floats:
    """The share of `among` that each score beats, a tie counting half. Raw scores have no scale to read them by."""
    among = np.sort(among)
    return (np.searchsorted(among, scores) + np.searchsorted(among, scores, "right")) / (2 * len(among))


def _log_odds(reward: float | None) -> float:
    """One for each standard deviation that the standing amounts to."""
    return 0 if reward is None else float(ndtri(reward))


def _reason(said: Mapping[str, Any]) -> str:
    return clipped(said.get("reason", ""), REASON_WORDS)
