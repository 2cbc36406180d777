"""The assistant outside a run, over a scenario's catalogue. Replies are stored and budgeted as in a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..agents.gateway import Usage
from ..agents.interecagent.assistant import Assistant, Turn
from ..agents.interecagent.briefing import Briefing
from ..agents.interecagent.catalogue import Catalogue
from ..agents.interecagent.config import AssistantConfig
from ..agents.interecagent.tools import Shelf
from ..agents.minds import LLMConfig, LLMMind
from ..environments.data import DataSource
from ..environments.draws import Draws
from ..environments.errors import InputError
from ..environments.machine import tuned
from ..environments.ranking import RankerConfig
from ..simulation.folder import RunFolder
from ..simulation.interecagent.config import InteRecAgentConfig
from ..simulation.world import gateway_for
from .plan import default_folder
from .schema import Scenario

MAX_MESSAGE_CHARACTERS = 4000


class Chat:
    def __init__(self, briefing: Briefing, mind: LLMMind, folder: Path) -> None:
        self.briefing, self.mind, self.folder = briefing, mind, folder
        self.catalogue = briefing.shelf.catalogue
        self.assistant = Assistant(briefing, briefing.shelf, "chat", 1)

    @property
    def usage(self) -> Usage:
        """Of all chats that this folder holds, which share one budget."""
        return self.mind.gateway.usage

    def ask(self, message: str) -> Turn | None:
        """None if the model's reply was invalid twice; the conversation then goes on as it was."""
        if len(message) > MAX_MESSAGE_CHARACTERS:
            raise InputError(f"A message may have at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        return self.mind.drive([self.assistant.turn(message.encode(errors="replace").decode())])[0]


@contextmanager
def open_chat(scenario: Scenario, out: str | Path | None = None) -> Iterator[Chat]:
    """With the scenario's own settings, before any arm's changes, and the data of its first seed."""
    config = scenario.recommender.mind or scenario.mind
    if not isinstance(config, LLMConfig):
        raise InputError("The assistant needs a language model: add --model NAME.")
    folder = RunFolder(Path(out or f"{default_folder(scenario)}-chat").resolve())
    if (folder.path / "manifest.json").exists():
        raise InputError(f"{folder.path} holds a run. Choose another --out.")
    config = config.model_copy(update={"max_failure_rate": 1.0})  # whoever is there sees each failure
    draws, assistant = Draws(scenario.seeds[0], scenario.luck), _assistant_config(scenario)
    dataset = DataSource(scenario.data).sample(draws.seed).public
    gateway = gateway_for([scenario.model_copy(update={"mind": config})])
    with tuned(), folder.locked():
        shelf = Shelf.whole(Catalogue(dataset, dataset.consumed), assistant, draws)
        mind = LLMMind(config, dataset, draws, gateway.open(folder.calls))
        try:
            yield Chat(Briefing(assistant, shelf, mind), mind, folder.path)
        finally:
            gateway.close()


def _assistant_config(scenario: Scenario) -> AssistantConfig:
    if isinstance(scenario.protocol, InteRecAgentConfig):
        return scenario.protocol.assistant
    ranker = scenario.recommender.model_dump(include=set(RankerConfig.model_fields))
    return AssistantConfig.model_validate({"ranker": ranker | {"kind": scenario.recommender.ranker}})
