"""The protocols by name. Each is a `World` subclass, beside the config of its `protocol` block."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import SerializeAsAny

from ..environments.config import Config, by_kind, nearest
from ..environments.dataset import Dataset
from ..environments.plugins import resolve

if TYPE_CHECKING:
    from .settings import Settings

PROTOCOLS = {
    "platform": "simulation.platform:Simulation",
    "agentcf": "simulation.agentcf:AgentCF",
    "afl": "simulation.afl:FeedbackLoop",
    "interecagent": "simulation.interecagent:InteRecAgent",
    "agentverse": "simulation.agentverse:Agentverse",
    "audit": "simulation.audit:Audit",
}


class ProtocolConfig(Config):
    kind: str

    extendable: ClassVar[tuple[str, ...]] = ()
    """Keys that a run may raise later, because its earlier rounds do not depend on them."""
    needs_language: ClassVar[bool] = False
    blocks: ClassVar[tuple[str, ...]] = ()
    """The optional blocks of a scenario that this protocol reads. Setting another is an error."""

    @abstractmethod
    def steps(self, dataset: Dataset) -> int:
        """How many rounds a world runs."""

    def check(self, settings: "Settings", dataset: Dataset) -> None:
        """Raise `InputError` if these settings cannot run on this data. Called before anything is spent."""


def world_class(kind: str) -> Any:
    if kind not in PROTOCOLS:
        raise ValueError(f"the kind '{kind}' is unknown; {nearest(kind, list(PROTOCOLS))}")
    return resolve(kind, PROTOCOLS)


AnyProtocol = Annotated[SerializeAsAny[ProtocolConfig], by_kind(lambda kind: world_class(kind).Config, "platform")]
