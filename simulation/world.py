"""What every protocol's Mesa model shares."""

from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any, ClassVar, Self

import mesa
from mesa.agent import AgentSet

from ..agents import ItemAgent, UserAgent
from ..agents.gateway import Gateway
from ..agents.members import Member
from ..agents.memory import AgentKind
from ..agents.minds import MINDS, Mind
from ..agents.minds.base import BaseMindConfig
from ..agents.offers import checking_choices
from ..agents.recommender import BLACK_BOX
from ..environments.arrays import Ints
from ..environments.data import DataSource
from ..environments.dataset import Dataset
from ..environments.draws import Draws
from ..environments.errors import InputError
from ..environments.plugins import is_plugin, resolve
from .protocols import ProtocolConfig, world_class
from .recorder import Recorder
from .settings import Settings

OWN_STORE = Path("runs/calls.sqlite")
"""Where a world that is stepped by hand, outside a run folder, keeps the replies that it pays for."""


class World(mesa.Model):
    """One arm under one seed. A subclass writes `set_up` and `step`, which begins with `self.round += 1`.

    `state` returns, between steps, all that `restore` needs in a newly built world: dicts and lists of
    arrays, sparse arrays and JSON values.
    """

    Config: ClassVar[type[ProtocolConfig]]

    def __init__(
        self, settings: Settings, seed: int = 0, dataset: Dataset | None = None, gateway: Gateway | None = None
    ) -> None:
        if not isinstance(settings.protocol, self.Config):
            raise InputError(f"Use build_world() for a scenario of the {settings.protocol.kind} protocol.")
        super().__init__(rng=seed)
        self.settings, self.draws = settings, Draws(seed, settings.luck)
        self.dataset = dataset or DataSource(settings.data).sample(seed)
        settings.protocol.check(settings, self.dataset)
        self._own_gateway = None
        if gateway is None and needs_gateway(settings):
            OWN_STORE.parent.mkdir(exist_ok=True)
            gateway = self._own_gateway = gateway_for([settings]).open(OWN_STORE)
        self.gateway = gateway
        self.recorder = Recorder(settings.record, self.dataset, self.draws)
        self.mind = self.build_mind(settings.mind)
        self.users, self.items = (
            self._populate(UserAgent, self.dataset.users),
            self._populate(ItemAgent, self.dataset.items),
        )
        self.set_up(settings)

    def set_up(self, settings: Settings) -> None:
        """Build the protocol's own parts, and record the rows of round 0."""

    def _populate(self, kind: type[Member], rows: Sized) -> AgentSet:
        for index in range(len(rows)):
            kind(self, index)
        return self.agents_by_type[kind]

    @property
    def round(self) -> int:
        """Rounds count from 1; before the first, this is 0."""
        return self.recorder.round

    @round.setter
    def round(self, round: int) -> None:
        self.recorder.round = round
        self.running = round < self.settings.protocol.steps(self.dataset)

    def build_mind(self, config: BaseMindConfig, dataset: Dataset | None = None) -> Mind:
        mind = resolve(config.kind, MINDS)(config, dataset or self.dataset, self.draws, self.gateway)
        if is_plugin(config.kind):
            mind.choose = checking_choices(config.kind, mind.choose)
        return mind

    def record_decisions(self, mind: Mind) -> None:
        self.recorder.single_decisions(mind.decided)
        mind.decided = []

    def memories(self, kind: AgentKind, agents: Ints) -> list[str]:
        """What `agent.memory` shows."""
        texts = self.mind.read(kind, agents)
        return texts if isinstance(texts, list) else texts.to_pylist()

    def history_of(self, user: int) -> Ints:
        """The items that a user has consumed, oldest first."""
        return self.dataset.items_of(user)

    def state(self) -> dict[str, Any]:
        return {"round": self.round}

    def restore(self, state: dict[str, Any]) -> None:
        self.round = state["round"]

    def close(self) -> None:
        getattr(mesa.Agent, "_ids", {}).pop(self, None)  # Mesa 3.3 would hold on to the model for ever
        if self._own_gateway:
            self._own_gateway.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def build_world(
    settings: Settings, seed: int = 0, dataset: Dataset | None = None, gateway: Gateway | None = None
) -> World:
    return world_class(settings.protocol.kind)(settings, seed, dataset, gateway)


def needs_gateway(settings: Settings) -> bool:
    return bool(settings.language_minds) or any(phase.recommender.kind in BLACK_BOX for phase in settings.phases)


def gateway_for(arms: Sequence[Settings], finished: Sequence[Settings] = (), **options: Any) -> Gateway:
    """One gateway for these arms, under the lowest budget that any states, the finished ones too."""
    minds = [mind for settings in arms for mind in settings.language_minds]
    budgets = [mind.budget_usd for settings in (*arms, *finished) for mind in settings.language_minds]
    budget = min((usd for usd in budgets if usd is not None), default=None)
    return Gateway([model for mind in minds for model in mind.models.values()], budget, **options)
