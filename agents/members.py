"""Users and items as Mesa agents: handles for a person to inspect. Their state sits in arrays behind them."""

from typing import Any, ClassVar

import mesa
import numpy as np

from .memory import AgentKind


class Member(mesa.Agent):
    kind: ClassVar[AgentKind]
    model: Any

    def __init__(self, model: mesa.Model, index: int) -> None:
        super().__init__(model)
        self.index = index

    @property
    def id(self) -> str:
        """The id in the data. Mesa's `unique_id` is only a serial number."""
        return self.model.recorder.ids[self.kind][self.index].as_py()

    @property
    def memory(self) -> str:
        return self.model.memories(self.kind, np.array([self.index]))[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"


class UserAgent(Member):
    kind = "user"

    @property
    def history(self) -> list[str]:
        """Ids of the items consumed: the starting history, then the picks."""
        return self.model.dataset.items["item"].iloc[self.model.history_of(self.index)].tolist()


class ItemAgent(Member):
    kind = "item"

    @property
    def title(self) -> str:
        return self.model.dataset.titles[self.index]
