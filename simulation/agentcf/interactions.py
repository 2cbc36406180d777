"""The paper's further interactions between trained agents: user with user, item with item, and all together."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...agents.decisions import Interaction, Judge, Option, Reflect, Rewrite, Speak, ask
from ...agents.memory import Memory
from ...environments.arrays import Floats
from ..recorder import Recorder
from .config import AgentCFConfig
from .ranking import Examiner, Trial
from .split import Slates

ALL = "all"
MESSAGE_WORDS = 50
REVIEW_WEIGHT = 1.0
"""Embedding mind: how far a review moves an item towards, or away from, its writer's taste."""

Answer = tuple[int, int, str, bool | None]
"""User, item, group, and whether they would get it; None if that or the message for it failed."""
Message = tuple[int, str, str, str]
"""Item, group, author and text."""


class Interactions:
    def __init__(self, examiner: Examiner, config: AgentCFConfig, recorder: Recorder) -> None:
        self._examiner, self._config, self._recorder = examiner, config, recorder
        self._training, self._mind, self._ids = examiner.training, examiner.mind, examiner.training.ids

    def reviews(self) -> None:
        """Each user judges an item that they never had; then again after each of four reviews, one at a time:
        praise and criticism, by the item's adopter who is most like them and by the one who is least."""
        adopters = defaultdict(list)
        for step in self._training.steps:
            adopters[step.pair.item].append(step.pair.user)
        users, tastes = np.arange(len(self._ids["user"])), self._examiner.vectors(self._examiner.tastes)
        unfamiliar = self._training.split.unseen(users, min(50, len(self._ids["item"])), True, "unfamiliar", 0)
        cases = []
        for user, items in zip(users.tolist(), unfamiliar.tolist(), strict=True):
            if (item := next((item for item in items if len(adopters[item]) > 1), None)) is not None:
                order = np.array(adopters[item])[np.argsort(-tastes[adopters[item]] @ tastes[user], kind="stable")]
                cases.append(self._reviewed(user, item, {"similar": int(order[0]), "dissimilar": int(order[-1])}))
        self._record("purchase", self._mind.drive(cases))

    def _reviewed(self, user: int, item: int, writers: dict[str, int]) -> Interaction[Any]:
        option = self._examiner.options[item]
        asked = {
            f"{stance}_{likeness}": Reflect(
                purpose="agentcf_review",
                kind="user",
                agent=self._ids["user"][writer],
                round=self._examiner.sweep,
                step=2 * item + (sign > 0),
                rewrites={"review": Rewrite(option.memory, MESSAGE_WORDS, [(taste, sign * REVIEW_WEIGHT)])},
                context={"taste": taste, "option": option, "praise": sign > 0},
            )
            for stance, sign in (("praise", 1), ("criticism", -1))
            for likeness, writer in writers.items()
            for taste in [self._examiner.tastes[writer]]
        }
        written = dict(zip(asked, (yield list(asked.values())), strict=True))
        reviews = {ALL: Memory()} | {group: review and review.value["review"] for group, review in written.items()}
        answers = yield from self._offered([user], option, "A review", reviews)
        return answers, [(item, group, asked[group].agent, m.text) for group, m in reviews.items() if m and m.text]

    def adverts(self) -> None:
        """Each of the most popular items drafts an advert and revises it on its critics' advice. Every user who
        has not had the item is asked about the draft, and about the last revision."""
        popular = np.argsort(-self._training.dataset.popularity, kind="stable")[: self._config.adverts]
        self._record("approval", self._mind.drive([self._advertised(item) for item in popular.tolist()]))

    def _advertised(self, item: int) -> Interaction[Any]:
        option, agent = self._examiner.options[item], self._ids["item"][item]

        def speak(purpose: str, step: int, **context: Any) -> Speak:
            own = {"kind": "item", "agent": agent, "round": self._examiner.sweep, "words": MESSAGE_WORDS}
            return Speak(purpose=purpose, step=step, context=context | {"option": option}, **own)

        draft = advert = yield from ask(speak("agentcf_advert", 0, advice=[]))
        said: list[Message] = [(item, "draft", agent, draft.value)] if draft else []
        for revision in range(1, self._config.revisions + 1):
            if advert is None:
                break
            aims = self._config.critics
            comments = yield [speak("agentcf_critique", revision, aim=aim, advert=advert.value) for aim in aims]
            advice = [(aim, comment.value) for aim, comment in zip(aims, comments, strict=True) if comment]
            revise = speak("agentcf_advert", revision, advert=advert.value, advice=[text for _, text in advice])
            advert = (yield from ask(revise)) if advice else None
            said += [(item, f"advice {revision}", aim, text) for aim, text in advice]
            said += [(item, f"revision {revision}", agent, advert.value)] if advert else []
        adverts = {ALL: draft and Memory(draft.value), "revised": advert and Memory(advert.value)}
        audience, title = self._training.split.strangers(item).tolist(), replace(option, memory=Memory())
        return (yield from self._offered(audience, title, "Its advert", adverts)), said

    def _offered(
        self, users: list[int], option: Option, heading: str, messages: dict[str, Memory | None]
    ) -> Interaction[list[Answer]]:
        """A user's luck is the same under every message, so that only the message differs."""
        asked = {
            (user, group): Judge(
                purpose="agentcf_buy",
                kind="user",
                agent=self._ids["user"][user],
                round=self._examiner.sweep,
                step=option.item,
                taste=self._examiner.tastes[user],
                options=[option if message.vector is None else replace(option, memory=message)],
                context={"heading": heading, "message": message.text},
            )
            for user in users
            for group, message in messages.items()
            if message
        }
        verdicts = dict(zip(asked, (yield list(asked.values())), strict=True))
        yes = {key: verdict.value for key, verdict in verdicts.items() if verdict}
        return [(user, option.item, group, yes.get((user, group))) for user in users for group in messages]

    def cold_items(self, draws: list[Slates]) -> None:
        """Each held-out item goes back to its catalogue entry, and is ranked among trained items: as it is, and
        once warmed by the popular items that are most like it, or least."""
        dataset, items = self._training.dataset, np.unique(draws[0].targets).tolist()
        popular = np.flatnonzero(~dataset.in_tail)
        warmings = {}
        for item in items:
            peers = popular[popular != item]
            likeness: Floats = dataset.item_vectors[peers] @ dataset.item_vectors[item]
            for step, (group, sign) in enumerate((("similar", -1), ("dissimilar", 1))):
                chosen = peers[np.argsort(sign * likeness, kind="stable")[: self._config.peers]]
                warmings[item, f"warmed_{group}"] = self._warming(item, chosen.tolist(), step)
        outcomes = zip(warmings, self._mind.decide(list(warmings.values())), strict=True)
        memories = {(item, ALL): self._training.catalogue[item] for item in items}
        memories |= {key: outcome.value["memory"] for key, outcome in outcomes if outcome}
        trials = [
            Trial(group, self._config.ranking, slates, targets=[memories.get((t, group)) for t in slates.targets])
            for group in (ALL, "warmed_similar", "warmed_dissimilar")
            for slates in draws
        ]
        self._examiner.examine(trials, self._recorder)
        said = [(item, group, self._ids["item"][item], m.text) for (item, group), m in memories.items()]
        self._record("", [([], [message for message in said if message[1] != ALL and message[3]])])

    def _warming(self, item: int, peers: list[int], step: int) -> Reflect:
        cold, options = self._training.catalogue[item], [self._examiner.options[peer] for peer in peers]
        towards = [(option.memory, 1 / len(options)) for option in options]
        return Reflect(
            purpose="agentcf_warm",
            kind="item",
            agent=self._ids["item"][item],
            round=self._examiner.sweep,
            step=step,
            rewrites={"memory": Rewrite(cold, self._config.item_words, towards)},
            context={"option": self._training.option(item, cold), "peers": options},
        )

    def _record(self, question: str, results: list[tuple[list[Answer], list[Message]]]) -> None:
        if answers := [row for rows, _ in results for row in rows]:
            user, item, group, yes = map(list, zip(*answers, strict=True))
            self._recorder.add(
                "answers", question=question, group=group, user=user, item=item, yes=pa.array(yes, pa.bool_())
            )
        if messages := list(dict.fromkeys(row for _, rows in results for row in rows)):
            item, group, author, text = map(list, zip(*messages, strict=True))
            self._recorder.add("messages", item=item, group=group, author=author, text=text)
