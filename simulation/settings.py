"""Everything that decides what happens in one arm."""

from functools import reduce
from typing import Any, Self

from pydantic import Field, ValidationError, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from ..agents.agentcf import Learning
from ..agents.memory import MemoryConfig
from ..agents.minds import LLMConfig, MindConfig
from ..agents.recommender import CURATORS, RecommenderConfig
from ..environments.config import Config, PathText
from ..environments.data import DataConfig
from ..environments.errors import InputError
from ..environments.plugins import resolve
from .display import Display
from .interventions import Intervention
from .overrides import with_changes
from .propagation import Propagation
from .protocols import AnyProtocol
from .recorder import RecordConfig

OPTIONAL_BLOCKS = ("memory", "recommender", "display", "propagation", "interventions", "trained")


class Trained(Learning):
    run: PathText | None = Field(None, description="An agentcf run on the same data, in place of training here.")

    @model_validator(mode="after")
    def _trained_once(self) -> Self:
        for name, field in Learning.model_fields.items():
            if self.run and getattr(self, name) != field.default:
                raise _refusal("the agents of `run` are trained already, so this would change nothing", name)
        return self


class Settings(Config):
    protocol: AnyProtocol = Field(default_factory=dict, validate_default=True)
    data: DataConfig = Field(default_factory=DataConfig.model_construct)
    mind: MindConfig = Field(default_factory=dict, validate_default=True)
    memory: MemoryConfig = Field(default_factory=MemoryConfig.model_construct)
    recommender: RecommenderConfig = Field(default_factory=RecommenderConfig.model_construct)
    display: Display = Field(default_factory=Display.model_construct)
    propagation: Propagation = Field(default_factory=Propagation.model_construct)
    interventions: list[Intervention] = Field([], description="Changes that come at a given round.")
    trained: Trained | None = Field(None, description="Start a platform with memories that AgentCF has trained.")
    record: RecordConfig = Field(default_factory=RecordConfig.model_construct)
    luck: int = Field(0, ge=0, description="Another number redraws a world's luck, on the same data.")

    def dumped(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Settings.model_fields))

    def at(self, round: int, context: Any = None) -> "Settings":
        """These settings once the interventions up to this round have changed them."""
        due = [step.set for step in sorted(self.interventions, key=lambda step: step.round) if step.round <= round]
        changed = reduce(with_changes, due, self.dumped() | {"interventions": []})
        return Settings.model_validate(changed, context=context) if any(due) else self

    @property
    def phases(self) -> list["Settings"]:
        """The settings before any intervention, and after each that sets some."""
        return [self, *(self.at(step.round) for step in self.interventions if step.set)]

    @property
    def language_minds(self) -> list[LLMConfig]:
        """Every LLM mind that a world will use, at any time."""
        phases = self.phases
        minds = [phase.mind for phase in phases]
        minds += [phase.recommender.mind for phase in phases if phase.recommender.kind in CURATORS]
        return [mind for mind in minds if isinstance(mind, LLMConfig)]

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        for block in OPTIONAL_BLOCKS:
            default = Settings.model_fields[block].get_default(call_default_factory=True)
            if block not in self.protocol.blocks and getattr(self, block) != default:
                raise _refusal(f"the {self.protocol.kind} protocol does not use this block", block)
        if self.propagation.plant and self.record.users is not None:
            raise _refusal("a planted taste is traced through every user, so keep them all", "record.users")
        fix = "run with --model NAME, or set mind: {kind: llm, model: NAME}"
        if self.protocol.needs_language and not isinstance(self.mind, LLMConfig):
            raise _refusal(f"the {self.protocol.kind} protocol needs a language model: {fix}", "mind")
        kind, mind = self.recommender.kind, self.recommender.mind or self.mind
        if kind in CURATORS and resolve(kind, CURATORS).needs_language and not isinstance(mind, LLMConfig):
            raise _refusal(f"the {kind} recommender needs a language model: {fix}", "recommender.kind")
        for place, step in enumerate(self.interventions):
            try:
                changed = self.at(step.round, info.context).dumped()
            except ValidationError as error:
                first = error.errors()[0]
                key = ".".join(map(str, filter(None, [*first["loc"], first.get("ctx", {}).get("key")])))
                raise _refusal(first["msg"], f"interventions.{place}.set.{key}") from None
            for key in step.set:  # with paths made absolute, as everywhere else
                step.set[key] = reduce(lambda block, part: (block or {}).get(part), key.split("."), changed)
        return self


def with_twins(arms: dict[str, Settings]) -> dict[str, Settings]:
    """These arms, and before each that plants a taste its unplanted twin, unless that is among them."""
    complete: dict[str, Settings] = {}
    for name, settings in arms.items():
        if (plant := settings.propagation.plant) and not plant.twin:
            unplanted = settings.propagation.model_copy(update={"plant": plant.model_copy(update={"twin": True})})
            twin, twin_name = settings.model_copy(update={"propagation": unplanted}), f"{name}-twin"
            if twin_name in arms and arms[twin_name].dumped() != twin.dumped():
                raise InputError(f"The arm '{twin_name}' is not the twin of '{name}': give it another name.")
            if twin.dumped() not in [other.dumped() for other in arms.values() if other.propagation.plant]:
                complete[twin_name] = twin
        complete[name] = settings
    return complete


def _refusal(message: str, key: str) -> PydanticCustomError:
    return PydanticCustomError("inconsistent", "{message}", {"message": message, "key": key})
