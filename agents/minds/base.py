"""What every mind is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationInfo, field_validator

from ...environments.arrays import Bools, Floats, Ints
from ...environments.config import Config
from ...environments.dataset import Dataset
from ...environments.draws import Draws
from ...environments.plugins import checked_name, is_plugin
from ..decisions import Decision, Interaction, Outcome, ask
from ..gateway import Gateway, Usage
from ..memory import AgentKind, Memory, clipped
from ..offers import Choices, Offer, Picks
from .text_memory import TITLE_WORDS

T = TypeVar("T")


class BaseMindConfig(Config):
    kind: str

    @field_validator("kind")
    @classmethod
    def _locate_plugin(cls, kind: str, info: ValidationInfo) -> str:
        return checked_name(kind, {}, info) if is_plugin(kind) else kind


@dataclass(frozen=True)
class Decided:
    """One row of the `decisions` table."""

    kind: AgentKind
    agent: str
    purpose: str
    step: int
    ok: bool
    used: Usage
    """Its calls, tokens and cost; the same in a replay, and in each arm that shares the reply."""

    @classmethod
    def of(cls, decision: Decision[Any], outcome: Outcome[Any] | None, used: Usage | None = None) -> "Decided":
        return cls(decision.kind, decision.agent, decision.purpose, decision.step, outcome is not None, used or Usage())


class Mind(ABC):
    """Decides for a world's agents, and holds their memories in its own terms."""

    def __init__(self, config: Any, dataset: Dataset, draws: Draws, gateway: Gateway | None = None) -> None:
        self.config, self.dataset, self.draws, self.gateway = config, dataset, draws, gateway
        self.masked = False
        """Whether titles are hidden, here and in the memories written from now on."""
        self.decided: list[Decided] = []
        """The single decisions since the world last recorded them."""

    def configure(self, config: Any, masked: bool) -> None:
        """Take new settings, and keep the memories."""
        self.config, self.masked = config, masked

    def title(self, item: int) -> str:
        """An item's name in a prompt."""
        if self.masked:  # not the id, which a model may know too, and which may tell an item's age
            return f"{self.dataset.noun} {int(self.draws.bits('mask', item)) % 16**5:05X}"
        return clipped(self.dataset.titles[item], TITLE_WORDS)

    # One agent at a time.

    @abstractmethod
    def drive(self, interactions: Sequence[Interaction[T]], after: Sequence[Sequence[int]] = ()) -> list[T]:
        """Run interactions to their ends. Each starts once the earlier ones that `after` lists have ended."""

    def decide(self, decisions: Sequence[Decision[T]]) -> list[Outcome[T] | None]:
        return self.drive([ask(decision) for decision in decisions])

    # A platform's whole population at once.

    @abstractmethod
    def choose(self, offers: Sequence[Offer]) -> list[Choices]:
        """Every user's choice. It changes no memory."""

    @abstractmethod
    def remember(self, picks: Picks, item_memory: bool) -> None:
        """Each pick joins its user's short-term memory, with what the item remembers if they read it."""

    @abstractmethod
    def absorb(self, picks: Picks) -> None:
        """Each adopter's note joins the item's short-term memory."""

    @abstractmethod
    def hear(self, listeners: Ints, picks: Picks) -> None:
        """Each listener, no two alike, is told of one friend's pick."""

    @abstractmethod
    def rewrite(self, users: Ints, items: Ints, round: int) -> tuple[Bools, Bools]:
        """Fold short-term into long-term memory. False where that failed, and the memory is unchanged."""

    @abstractmethod
    def read(self, kind: AgentKind, agents: Ints) -> Any:
        """Memories as text: a list, or an Arrow array."""

    @abstractmethod
    def recall(self, kind: AgentKind, agent: int) -> Memory: ...

    @abstractmethod
    def implant(self, kind: AgentKind, agent: int, memory: Memory) -> None:
        """Replace an agent's long-term memory."""

    @abstractmethod
    def rebase(self) -> None:
        """From now on, drift counts from the users' memories as they are."""

    @abstractmethod
    def drift(self, users: Ints) -> Floats:
        """Cosine distance of each user's taste from its start."""

    @abstractmethod
    def state(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...
