"""Ranking the held-out item among negatives: by the trained agents, and by baselines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...agents.decisions import Option, Rank
from ...agents.memory import Memory
from ...agents.minds import LLMMind
from ...environments.arrays import Floats, blocks, unit
from ...environments.plugins import resolve
from ...environments.ranking import RANKERS, Ranker, RankerConfig
from ..recorder import Recorder
from .config import STRATEGIES
from .split import Slates
from .training import Training

PAST_WEIGHT = 0.5
"""Embedding mind: the weight of a retrieved memory, where the current one has 1."""


@dataclass(frozen=True)
class Trial:
    """Some slates, a way to rank them, and the names under which the result is recorded."""

    group: str
    method: str
    slates: Slates
    test: str = "ranking"
    targets: Sequence[Memory | None] = ()
    """For each user, the target's memory in place of its trained one; None where making it failed."""


class BM25(Ranker):
    """The words of a user's items as the query, against each item's text."""

    def fit(self, log: sparse.csr_array, round: int) -> None:
        from implicit.nearest_neighbours import bm25_weight

        counts = [Counter(re.findall(r"\w+", text.casefold())) for text in self.dataset.item_texts]
        _, words = np.unique([word for count in counts for word in count], return_inverse=True)
        items = np.repeat(np.arange(len(counts)), [len(count) for count in counts])
        values = np.array([number for count in counts for number in count.values()], float)
        terms = sparse.csr_array((values, (items, words.astype(int))), (len(counts), words.max(initial=0) + 1))
        self._queries = log @ terms
        self._weights = sparse.csr_array(bm25_weight(terms, K1=1.2, B=0.75).T) if terms.nnz else terms.T

    def scores(self, users: Any, round: int) -> Floats:
        return (self._queries[users] @ self._weights).toarray()


class Examiner:
    """The agents as one sweep left them."""

    def __init__(self, training: Training, sweep: int) -> None:
        self.training, self.sweep, self.mind, self.dataset = training, sweep, training.mind, training.dataset
        population = training.after(sweep)
        self.tastes = [training.taste(user, version, sweep) for user, version in enumerate(population["user"])]
        self.options = [training.shown(item, version) for item, version in enumerate(population["item"])]
        self._baselines: dict[str, Ranker] = {}

    def examine(self, trials: Sequence[Trial], recorder: Recorder) -> None:
        """Ask all the rankings at once, and write the table `cases`. Trials that are alike share their answers."""
        distinct = {_key(trial): trial for trial in trials}
        asked = {key: self._decisions(trial) for key, trial in distinct.items() if trial.method in STRATEGIES}
        outcomes = iter(self.mind.decide([rank for ranks in asked.values() for rank in ranks if rank]))
        scores = {}
        for key, trial in distinct.items():
            if key in asked:
                orders = [rank and next(outcomes) for rank in asked[key]]
                scores[key] = _scores([order and order.value for order in orders], trial.slates.items.shape[1])
            else:
                scores[key] = self._baseline(trial.method, trial.slates)
        for trial in trials:
            slates, values = trial.slates, scores[_key(trial)]
            own = np.take_along_axis(values, slates.slots[:, None], axis=1)
            failed = np.isnan(own[:, 0])
            recorder.add(
                "cases",
                test=trial.test,
                group=trial.group,
                draw=np.int32(slates.draw),
                user=slates.users,
                item=slates.targets,
                slot=slates.slots + 1,
                rank=np.where(failed, np.nan, 1 + (values > own).sum(axis=1)),
                tied=np.where(failed, np.nan, (values == own).sum(axis=1)),
            )

    def _decisions(self, trial: Trial) -> list[Rank | None]:
        slates, ranks = trial.slates, []
        shown = self._untrained if trial.method == "zero_shot" else self.options
        for row, (user, items) in enumerate(zip(slates.users.tolist(), slates.items.tolist(), strict=True)):
            options = [shown[item] for item in items]
            if trial.targets:
                if (memory := trial.targets[row]) is None:
                    ranks.append(None)
                    continue
                options[slates.slots[row]] = replace(options[slates.slots[row]], memory=memory)
            history = self.training.history(user, self.sweep) if trial.method in ("B+H", "zero_shot") else []
            taste = Memory() if trial.method == "zero_shot" else self.tastes[user]
            past = self._retrieved(user, options) if trial.method == "B+R" else Memory()
            ranks.append(
                Rank(
                    purpose="agentcf_rank",
                    kind="recommender",
                    agent=self.training.ids["user"][user],
                    round=self.sweep,
                    step=slates.draw,
                    options=options,
                    taste=self._blended(taste, past, [shown[item] for item in history]),
                    context={"past": past.text, "history": [shown[item] for item in history]},
                )
            )
        return ranks

    @cached_property
    def _untrained(self) -> list[Option]:
        """By title alone."""
        return [self.training.option(item, Memory(vector=m.vector)) for item, m in enumerate(self.training.catalogue)]

    @cached_property
    def _long_term(self) -> list[list[Memory]]:
        """Each user's memories between the first and the current one."""
        memories: list[list[Memory]] = [[] for _ in self.tastes]
        for step in self.training.steps:
            if step.pair.sweep <= self.sweep and step.written[0] is not step.read[0]:
                memories[step.pair.user].append(step.written[0].memory)
        return [own[:-1] for own in memories]

    def _retrieved(self, user: int, options: list[Option]) -> Memory:
        if not (earlier := self._long_term[user]):
            return Memory()
        query = self.vectors([option.memory for option in options]).sum(axis=0)
        return earlier[int(np.argmax(self.vectors(earlier) @ query))]

    def _blended(self, taste: Memory, past: Memory, history: list[Option]) -> Memory:
        """For a mind that reads no prompt, all that the prompt would hold."""
        if isinstance(self.mind, LLMMind) or not (history or past.vector is not None):
            return taste
        more = unit(self.vectors([o.memory for o in history]).sum(axis=0)) if history else self.vectors([past])[0]
        weight = 1 if history else PAST_WEIGHT
        return Memory(vector=more if taste.vector is None else unit(taste.vector + weight * more))

    def vectors(self, memories: Sequence[Memory]) -> Floats:
        if isinstance(self.mind, LLMMind):
            return self.mind.gateway.embed([memory.text for memory in memories])
        return np.array([memory.vector for memory in memories])

    def _baseline(self, name: str, slates: Slates) -> Floats:
        ranker, scores = self._fitted(name), np.empty(slates.items.shape)
        for block in blocks(len(scores), 256):
            scores[block] = np.take_along_axis(ranker.scores(slates.users[block], 1), slates.items[block], axis=1)
        return scores

    def _fitted(self, name: str) -> Ranker:
        if name not in self._baselines:
            kind = BM25 if name == "bm25" else resolve(name, RANKERS)
            self._baselines[name] = kind(RankerConfig.model_construct(), self.dataset, self.mind.draws)
            self._baselines[name].fit(self.dataset.consumed, 0)
        return self._baselines[name]


def _key(trial: Trial) -> tuple[str, int, int]:
    return trial.method, id(trial.slates), id(trial.targets)


def _scores(orders: Sequence[list[int] | None], size: int) -> Floats:
    """Higher is better; options that a ranking left out tie for last, and a failed one is all NaN."""
    scores = np.zeros((len(orders), size))
    for row, order in enumerate(orders):
        if order is None:
            scores[row] = np.nan
        else:
            scores[row, order] = np.arange(len(order), 0, -1)
    return scores
