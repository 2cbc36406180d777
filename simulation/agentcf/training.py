"""Training a whole population, out of order.

A step reads three memory versions, and waits only for the steps that write them. So the result is that of
taking the steps one at a time: every user's first item, then every user's second, and so on.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...agents.agentcf import Learning, Lesson, Step
from ...agents.decisions import Interaction, Option
from ...agents.memory import AgentKind, Memory
from ...agents.minds import Mind
from ...agents.minds.base import Decided
from ...agents.minds.text_memory import ItemMemories
from ...environments.arrays import NO_ITEM, unit
from .split import Split

HISTORY = 20
"""The latest items of a history that a prompt shows."""


class Version(NamedTuple):
    number: int
    memory: Memory

    def then(self, memory: Memory, before: Memory | None = None) -> "Version":
        """The next version, unless the memory is still what it was before."""
        return self if memory is before else Version(self.number + 1, memory)


Population = dict[AgentKind, list[Version]]


class Pair(NamedTuple):
    sweep: int
    user: int
    item: int
    negative: int
    item_first: bool

    @property
    def reads(self) -> list[tuple[AgentKind, int]]:
        """The first two are written too."""
        return [("user", self.user), ("item", self.item), ("item", self.negative)]


@dataclass(frozen=True)
class Done:
    pair: Pair
    read: list[Version]
    written: list[Version]
    """Both in the order of `pair.reads`."""
    right: list[bool | None]


class Training:
    def __init__(self, config: Learning, split: Split, mind: Mind) -> None:
        self.config, self.split, self.mind, self.dataset = config, split, mind, split.known
        dataset = self.dataset
        self.ids: dict[AgentKind, list[str]] = {
            "user": dataset.users["user"].tolist(),
            "item": dataset.items["item"].tolist(),
        }
        self.titles = [mind.title(item) for item in range(len(dataset.items))]
        self.catalogue = list(map(Memory, ItemMemories(dataset).start, dataset.item_vectors))
        blank = Memory(f"I enjoy a good {dataset.noun}.", np.zeros_like(dataset.item_vectors[0]))
        self.start: Population = {
            "user": [Version(0, blank)] * len(dataset.users),
            "item": [Version(0, memory) for memory in self.catalogue],
        }
        self.decided: dict[int, list[Decided]] = defaultdict(list)
        """By sweep."""
        self._schedule = split.schedule(config.sweeps)
        self._bounds = np.searchsorted(dataset.history["user"].to_numpy(), np.arange(len(dataset.users) + 1))
        self._items = dataset.history["item"].to_numpy()

    @cached_property
    def pairs(self) -> list[Pair]:
        pairs = []
        for sweep in range(1, self.config.sweeps + 1):
            rows = self._schedule == sweep
            users = self.dataset.history["user"].to_numpy()[rows]
            negatives = self.split.unseen(users, 1, True, "negative", sweep)[:, 0]
            first = (self.mind.draws.uniform("pair order", sweep, users) < 0.5) & (self.config.pair_order == "random")
            columns = (column.tolist() for column in (users, self._items[rows], negatives, first))
            pairs += [Pair(sweep, *row) for row in zip(*columns, strict=True)]
        return [pair for pair in pairs if pair.negative != NO_ITEM]

    @cached_property
    def writers(self) -> list[list[int | None]]:
        """For each step, the last earlier step to write each memory that it reads."""
        last: dict[tuple[AgentKind, int], int] = {}
        writers = []
        for place, pair in enumerate(self.pairs):
            writers.append([last.get(agent) for agent in pair.reads])
            last |= dict.fromkeys(pair.reads[: 1 if self.config.ablation == "no_item" else 2], place)
        return writers

    @cached_property
    def steps(self) -> list[Done]:
        """Train, all sweeps at once. With stored replies, doing it again after a restart is free."""
        done: dict[int, Done] = {}
        after = [[writer for writer in writers if writer is not None] for writers in self.writers]
        steps = self.mind.drive([self._step(place, done) for place in range(len(self.pairs))], after)
        for row in self.mind.decided:
            self.decided[row.step // self.config.attempts + 1].append(row)
        self.mind.decided = []
        return steps

    def _step(self, place: int, done: dict[int, Done]) -> Interaction[Done]:
        pair = self.pairs[place]
        user, item, negative = read = [
            self.start[kind][agent] if writer is None else done[writer].written[kind == "item"]
            for (kind, agent), writer in zip(pair.reads, self.writers[place], strict=True)
        ]
        taste = self.taste(pair.user, user, pair.sweep - 1)
        options = self.shown(pair.item, item), self.shown(pair.negative, negative)
        ids = self.ids["user"][pair.user], self.ids["item"][pair.item]
        lesson: Lesson = yield from Step(self.config, pair.sweep, ids, taste, options, pair.item_first).run()
        written = [user.then(lesson.taste, taste), item.then(lesson.item, options[0].memory)]
        done[place] = Done(pair, read, written, lesson.right)
        return done[place]

    def after(self, sweep: int) -> Population:
        """Everyone's newest version once that sweep is over."""
        population: Population = {kind: list(versions) for kind, versions in self.start.items()}
        for step in self.steps if sweep else ():
            if step.pair.sweep <= sweep:
                population["user"][step.pair.user], population["item"][step.pair.item] = step.written
        return population

    def history(self, user: int, sweep: int) -> list[int]:
        """The latest items that a user is known to have had by the end of a sweep."""
        rows = slice(self._bounds[user], self._bounds[user + 1])
        return self._items[rows][self._schedule[rows] <= sweep][-HISTORY:].tolist()

    def taste(self, user: int, version: Version, sweep: int) -> Memory:
        """What stands for a user in a decision: their memory or, without user agents, their history."""
        history = self.history(user, sweep) if self.config.ablation == "no_user" else []
        if not history:
            return version.memory
        text = f"I took: {'; '.join(self.titles[item] for item in history)}."
        return Memory(text, unit(self.dataset.item_vectors[history].sum(axis=0)))

    def option(self, item: int, memory: Memory) -> Option:
        return Option(item, self.titles[item], memory)

    def shown(self, item: int, version: Version) -> Option:
        return self.option(item, self.catalogue[item] if self.config.ablation == "no_item" else version.memory)
