"""The feedback loop as a Mesa model. A round is one iteration of every loop that is still open."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ...agents.afl.loop import Exchange, Loop, standing
from ...environments.arrays import Ints
from ..settings import Settings
from ..world import World
from .advisers import Adviser
from .config import TEST_ITEMS, FeedbackLoopConfig

Task = Literal["recommendation", "warm-up"]


@dataclass(frozen=True)
class Case:
    task: Task
    user: int
    target: int
    loop: Loop


class FeedbackLoop(World):
    Config = FeedbackLoopConfig

    def set_up(self, settings: Settings) -> None:
        assert isinstance(settings.protocol, FeedbackLoopConfig)
        self.protocol, self._whole = settings.protocol, self.dataset
        self.split = self.protocol.divide(self._whole, self.draws)
        self.dataset = known = self.split.known
        self.mind = self.build_mind(settings.mind)
        self.base, self.reward = (
            Adviser(name, self.draws, known.digest, known) if name else None
            for name in (self.protocol.base, self.protocol.reward)
        )
        self.cases = [
            self._case("recommendation", user, self.history_of(user), target)
            for user, target in self.split.targets.items()
        ]
        for user, target in self.split.warm_ups.items() if self.protocol.ratios else ():
            self.cases.append(self._case("warm-up", user, self.history_of(user), target))
        self._record_candidates()

    def step(self) -> None:
        self.round += 1
        cases = [case for case in self.cases if case.loop.open]
        # The last verdict could not change a recommendation, but a simulated user goes on to remember it.
        self.mind.drive([case.loop.iterate(self.round, self.running or case.task == "warm-up") for case in cases])
        self._record_iteration(cases)
        if not self.running:
            self.simulate([case for case in self.cases if case.task == "warm-up" and not case.loop.failed])
        self.record_decisions(self.mind)

    def simulate(self, cases: list[Case]) -> None:
        """Ask about each item apart, with and without the frozen memory. So one answer serves every ratio."""
        rows, questions = [], []
        for case in cases:
            history = np.append(case.loop.history, case.target)
            scores = self.reward.scores(case.user, history) if self.reward else None
            for liked, items in self._test_items(case).items():
                rewards = None if scores is None else standing(scores[items], np.delete(scores, history)).tolist()
                for place, item in enumerate(items.tolist()):
                    for remembers in (False, True):
                        rows.append((case.user, item, liked, place, remembers))
                        reward = rewards and rewards[place]
                        questions.append(case.loop.prediction(history, item, reward, self.round, remembers))
        if answers := self.mind.decide(questions):
            self.recorder.add(
                "predictions",
                **dict(zip(("user", "item", "liked", "place", "memory"), map(np.array, zip(*rows)), strict=True)),  # noqa: B905
                predicted=pa.array([answer and answer.value for answer in answers], pa.bool_()),
            )

    def state(self) -> dict[str, Any]:
        loops = [{"memory": list(map(asdict, case.loop.memory)), "failed": case.loop.failed} for case in self.cases]
        return super().state() | {"loops": loops}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for case, saved in zip(self.cases, state["loops"], strict=True):
            case.loop.memory, case.loop.failed = [Exchange(**past) for past in saved["memory"]], saved["failed"]

    def _case(self, task: Task, user: int, history: Ints, target: int) -> Case:
        size = self.protocol.candidates
        slots = {"first": 0, "last": size - 1} if task == "recommendation" else {}
        slot = slots.get(self.protocol.placement, int(self.draws.integers(size, f"afl slot {task}", user)))
        candidates = np.insert(self._unseen(size - 1, task, user, [target]), slot, target)
        suggested, rewards = [], None
        if self.base:  # a tie goes to the lower id, and so tells nothing of the true item's slot
            suggested = np.lexsort((candidates, -self.base.scores(user, history)[candidates]))[:1].tolist()
        if self.reward:
            scores = self.reward.scores(user, history)[candidates]
            rewards = standing(scores, scores)
        name, purpose = self.recorder.ids["user"][user].as_py(), "afl" if task == "recommendation" else "afl_warm_up"
        return Case(task, user, target, Loop(self.mind, name, history, candidates, suggested, rewards, purpose=purpose))

    def _test_items(self, case: Case) -> dict[bool, Ints]:
        """Enough true and random items for every ratio, each of which takes the first so many."""
        true = [TEST_ITEMS // (1 + ratio) for ratio in self.protocol.ratios]
        others = self._unseen(TEST_ITEMS, "simulation", case.user, case.loop.candidates)
        return {True: self.split.held_out[case.user][: max(true)], False: others[: TEST_ITEMS - min(true)]}

    def _unseen(self, count: int, purpose: str, user: int, barred: Any) -> Ints:
        """Items in random order that the user never had, before the split or after it."""
        taken = np.union1d(self._whole.items_of(user), barred)
        generator, size = self.draws.generator(f"afl {purpose}", user), len(self.dataset.items)
        drawn = generator.choice(size, min(size, count + len(taken)), replace=False)
        return drawn[~np.isin(drawn, taken)][:count]

    def _record_candidates(self) -> None:
        size, items = self.protocol.candidates, np.array([case.loop.candidates for case in self.cases])
        self.recorder.add(
            "candidates",
            task=np.repeat([case.task for case in self.cases], size),
            user=np.repeat([case.user for case in self.cases], size),
            slot=np.tile(np.arange(1, size + 1), len(items)),
            item=items.ravel(),
            target=np.concatenate([case.loop.candidates == case.target for case in self.cases]),
            suggested=[place in case.loop.suggested for case in self.cases for place in range(size)],
            popularity=self.dataset.popularity[items.ravel()],
            in_tail=self.dataset.in_tail[items.ravel()],
        )

    def _record_iteration(self, cases: list[Case]) -> None:
        if not cases:
            return
        offers = [case.loop.memory[-1] if len(case.loop.memory) == self.round else None for case in cases]
        places = [offer and offer.offer[0] for offer in offers]
        self.recorder.add(
            "cases",
            task=[case.task for case in cases],
            user=[case.user for case in cases],
            slot=pa.array([None if place is None else place + 1 for place in places], pa.int64()),
            item=[-1 if at is None else case.loop.candidates[at] for case, at in zip(cases, places, strict=True)],
            reason=pa.array([offer and offer.reason for offer in offers], pa.string()),
            accepted=pa.array([offer and offer.accepted for offer in offers], pa.bool_()),
            feedback=pa.array([offer and offer.feedback for offer in offers], pa.string()),
            failed=[case.loop.failed for case in cases],
        )
