"""AgentCF as a Mesa model. A round is one sweep."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from ...agents.memory import AgentKind
from ...environments.arrays import Ints
from ..planting import PLANTING, Taste
from ..settings import Settings
from ..world import World
from .config import GIVEN, AgentCFConfig
from .interactions import ALL, Interactions
from .ranking import Examiner, Trial
from .rows import Rows, worded
from .split import Split
from .training import Training


class AgentCF(World):
    """Its state is the round alone: all else follows from the data, the seed and the stored replies."""

    Config = AgentCFConfig

    def set_up(self, settings: Settings) -> None:
        assert isinstance(settings.protocol, AgentCFConfig)
        self.protocol, plant = settings.protocol, settings.propagation.plant
        self._has_given = "negatives" in self.dataset.extras
        self.split = Split(self.dataset, self.draws, self.protocol.held_out)
        self._slates = cache(self.split.slates)
        self.dataset = self.split.known
        self.mind = self.build_mind(settings.mind)
        closed = {} if settings.propagation.channels else {"ablation": "no_item"}
        self.training = Training(self.protocol.model_copy(update=closed), self.split, self.mind)
        taste = plant and Taste(plant, self.mind, self.recorder)
        self._rows = Rows(self.recorder, self.training, taste)
        for kind, versions in self.training.start.items():
            self._rows.versions(kind, np.arange(len(versions)), versions)
        self._planted = taste.agents.tolist() if taste and not taste.plant.twin else []
        if taste:
            start = self.training.start[taste.plant.kind]
            for agent in self._planted:
                start[agent] = start[agent].then(taste.added_to(start[agent].memory))

    def step(self) -> None:
        """One sweep. The first trains through them all, out of order; each then reports on its own versions."""
        self.round += 1
        steps = [step for step in self.training.steps if step.pair.sweep == self.round]
        if self.round == 1 and (plant := self.settings.propagation.plant):
            planted = [self.training.start[plant.kind][agent] for agent in self._planted]
            self._rows.versions(plant.kind, self._planted, planted, PLANTING)
        self._rows.sweep(steps)
        self.recorder.single_decisions(self.training.decided[self.round])
        if self.protocol.curves or not self.running:
            self.experiment(Examiner(self.training, self.round))
        if not self.running:
            self._rows.trained(self.training.after(self.round))
        self.record_decisions(self.mind)

    def experiment(self, examiner: Examiner) -> None:
        protocol, interactions = self.protocol, Interactions(examiner, self.protocol, self.recorder)
        match protocol.experiment:
            case "ranking":
                examiner.examine([*self._rankings(), *self._bias_tests()], self.recorder)
            case "reviews":
                interactions.reviews()
            case "cold_item":
                draws = range(protocol.draws)
                interactions.cold_items([self._slates(protocol.slate, protocol.candidates, draw) for draw in draws])
            case "advert":
                interactions.adverts()

    def _rankings(self) -> Iterator[Trial]:
        protocol = self.protocol
        for draw in range(protocol.draws):
            slates = self._slates(protocol.slate, protocol.candidates, draw)
            yield Trial(ALL, protocol.ranking, slates)
            for name in () if self.running else protocol.compare:
                if name != GIVEN:
                    yield Trial(name, name, slates)
                elif self._has_given:
                    yield Trial(name, protocol.ranking, self._slates(protocol.slate, "given", draw))

    def _bias_tests(self) -> Iterator[Trial]:
        """The same negatives with the target in each slot; and uniform negatives beside popular ones."""
        protocol = self.protocol
        methods = {ALL: protocol.ranking} | {name: name for name in protocol.compare if name == "zero_shot"}
        for group, method in methods.items() if protocol.curves else ():
            for slot in protocol.slots or range(1, protocol.slate + 1):
                yield Trial(group, method, self._slates(protocol.slate, "clean", 0).with_target_in(slot - 1), "slot")
            for draw in range(protocol.draws):
                for negatives in ("clean", "popular"):
                    yield Trial(group, method, self._slates(protocol.slate, negatives, draw), negatives)

    def memories(self, kind: AgentKind, agents: Ints) -> list[str]:
        versions = self.training.after(self.round)[kind]
        return worded(self.mind, kind, [versions[agent].memory for agent in agents])
