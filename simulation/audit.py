"""The `audit` protocol: how a mind chooses, on slates whose right answer is known."""

from dataclasses import replace
from math import ceil
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from ..agents.minds import EmbeddingConfig, LLMMind, Mind
from ..agents.offers import FAILED, Offer
from ..environments.arrays import Ints, dots, first_of_each
from ..environments.dataset import Dataset
from ..environments.errors import InputError
from .display import shuffle
from .protocols import ProtocolConfig
from .settings import Settings
from .world import World

USERS_PER_ROUND = 20
CONDITIONS = ("titles", "counts", "masked")
TEMPLATES = {"platform": "choose", "short": "audit_short"}


class AuditConfig(ProtocolConfig):
    kind: str = "audit"
    users: int = Field(200, ge=20, multiple_of=USERS_PER_ROUND, description="Users to ask, three times each.")
    slate: int = Field(5, ge=2, le=100, description="Items in a slate: one held out, and the others.")
    others: Literal["uniform", "popular"] = Field(
        "uniform", description="How the other items are drawn; `popular` makes fame a poor guide."
    )

    prompt: Literal["platform", "short"] = Field(
        "platform", description="`short` leaves out recent notes and most instructions, for a slow model."
    )

    extendable: ClassVar[tuple[str, ...]] = ("users",)

    def eligible(self, dataset: Dataset) -> Ints:
        """Users with an item to hold out, one to keep, and enough that they never consumed."""
        lengths = np.diff(dataset.consumed.indptr)
        return np.flatnonzero((lengths >= 2) & (len(dataset.items) - lengths >= self.slate - 1))

    def steps(self, dataset: Dataset) -> int:
        return ceil(min(self.users, len(self.eligible(dataset))) / USERS_PER_ROUND)

    def check(self, settings: Settings, dataset: Dataset) -> None:
        if (found := len(self.eligible(dataset))) < USERS_PER_ROUND:
            raise InputError(
                f"An audit needs {USERS_PER_ROUND} users with 2 or more items in their history and "
                f"{self.slate - 1} outside it, but this data has {found}."
            )
        if isinstance(settings.mind, EmbeddingConfig):
            settings.mind.slot_curve(self.slate)


class Audit(World):
    """Each user is shown their held-out item among others, in a random order, and must pick one.

    The same slate is put three times: with titles, with the items' counts too,
    dealt out at random, and with titles masked. No answer changes a memory.
    """

    Config = AuditConfig

    def set_up(self, settings: Settings) -> None:
        assert isinstance(settings.protocol, AuditConfig)
        self.protocol = settings.protocol
        eligible = self.protocol.eligible(self.dataset)
        self._queue = eligible[np.argsort(self.draws.bits("audited", eligible))]
        self._held_out, self.known = self._hold_out()
        self.mind, self._masked_mind = (
            type(self.mind)(settings.mind, self.known, self.draws, self.gateway) for _ in range(2)
        )
        self._masked_mind.masked = True

    def step(self) -> None:
        self.round += 1
        users = np.sort(self._queue[(self.round - 1) * USERS_PER_ROUND : self.round * USERS_PER_ROUND])
        slates = np.array([self._slate(user) for user in users])
        orders = (shuffle(slates, users, self.draws, purpose, 0) for purpose in ("audit order", "audit counts"))
        items, counted = (np.take_along_axis(slates, order, axis=1) for order in orders)
        plain = Offer(self.round, users, items, may_decline=False)
        offers = plain, replace(plain, counts=self.known.popularity[counted]), plain
        answers = self._ask(list(zip((self.mind, self.mind, self._masked_mind), offers, strict=True)))
        for condition, offer, slots in zip(CONDITIONS, offers, answers, strict=True):
            self._record(condition, offer, slots)

    def _hold_out(self) -> tuple[Ints, Dataset]:
        """Each user's latest item (any one, if the data has no times), and the data without those."""
        history = self.dataset.history
        users, items = history["user"].to_numpy(), history["item"].to_numpy()
        order = -np.arange(len(users)) if self.dataset.timed else self.draws.bits("held out", users, items)
        rows = first_of_each(users, order, 1)
        held_out = np.full(len(self.dataset.users), -1)
        held_out[users[rows]] = items[rows]
        return held_out, self.dataset.public.with_history(history.drop(history.index[rows]))

    def _slate(self, user: int) -> Ints:
        worth = self.draws.gumbel("audit others", user, np.arange(len(self.dataset.items)))
        if self.protocol.others == "popular":
            worth += np.log(self.known.popularity + 1e-9)
        worth[self.history_of(user)] = -np.inf
        return np.append(self._held_out[user], np.argsort(-worth)[: self.protocol.slate - 1])

    def _ask(self, asked: list[tuple[Mind, Offer]]) -> Ints:
        """Offers by users: the slot picked, or `FAILED`."""
        if not isinstance(self.mind, LLMMind):
            return np.array([mind.choose([offer])[0].slots for mind, offer in asked])
        visits = [mind.visits(offer) for mind, offer in asked if isinstance(mind, LLMMind)]
        # User by user, so that prefix caches hit. A reply opens with the choice, so no review need be paid for.
        by_user = [(step, visit) for own in zip(*visits, strict=True) for step, visit in enumerate(own)]
        template = TEMPLATES[self.protocol.prompt]
        outcomes = self.mind.decide([replace(visit, step=step, template=template, after={}) for step, visit in by_user])
        self.mind.decided.clear()  # recorded by condition
        return np.array([outcome.value if outcome else FAILED for outcome in outcomes]).reshape(-1, len(asked)).T

    def _record(self, condition: str, offer: Offer, chosen: Ints) -> None:
        self.recorder.decisions("user", offer.users, f"choose_{condition}", chosen != FAILED)
        rows, slots = np.nonzero(offer.shown)
        users, items = offer.users[rows], offer.items[rows, slots]
        self.recorder.add(
            "cases",
            user=users,
            condition=condition,
            slot=(slots + 1).astype(np.int16),
            item=items,
            held_out=items == self._held_out[users],
            count=pa.nulls(len(rows), pa.int64()) if offer.counts is None else offer.counts[rows, slots],
            popularity=self.known.popularity[items],
            likeness=dots(self.known.user_tastes[users], self.known.item_vectors[items]),
            picked=pa.array(chosen[rows] == slots, mask=chosen[rows] == FAILED),
        )
