"""A whole population's slates and choices, as arrays with a row for each user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..environments.arrays import NO_ITEM, Bools, Floats, Ints
from ..environments.errors import InputError

DECLINED, FAILED = -1, -2


@dataclass(frozen=True)
class Offer:
    """What users are shown. Slates are in display order; each has an item, and may end in `NO_ITEM`."""

    round: int
    users: Ints
    items: Ints
    counts: Ints | None = None
    """The popularity displayed beside each item."""
    probe: bool = False
    item_memory: bool = False
    """Whether users read what items remember, or only their catalogue entries."""
    may_decline: bool = True

    @property
    def purpose(self) -> str:
        return "probe" if self.probe else "choose"

    @property
    def shown(self) -> Bools:
        return self.items != NO_ITEM


@dataclass(frozen=True)
class Picks:
    """The choices that were picks."""

    users: Ints
    items: Ints
    slots: Ints
    """From 0."""
    ratings: Ints
    """From 1 to 5."""
    satisfaction: Floats
    """From 0 to 1."""
    notes: NDArray[Any]
    """What each user would say of the pick, in the mind's own terms: text, or their taste vector."""

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(*(getattr(self, part.name)[rows] for part in fields(self)))


@dataclass(frozen=True)
class Choices:
    slots: Ints
    """For each user of the offer: the slot picked, from 0, or `DECLINED`, or `FAILED`."""
    picks: Picks
    utility: Floats | None = None
    """Each shown item's worth to the user, apart from its slot and count, where the mind knows it."""


def picked_cells(slots: Ints) -> tuple[Ints, Ints]:
    """Rows and slots of the picks, to index an offer's arrays."""
    rows = np.flatnonzero(slots >= 0)
    return rows, slots[rows]


Chooser = Callable[[Sequence[Offer]], list[Choices]]


def checking_choices(name: str, choose: Chooser) -> Chooser:
    """For a plug-in mind, which could otherwise pick what nobody was shown."""

    def checked(offers: Sequence[Offer]) -> list[Choices]:
        answers = list(choose(offers))
        if len(answers) != len(offers):
            raise InputError(f"The mind {name} must give one Choices for each offer.")
        for offer, choices in zip(offers, answers, strict=True):
            slots, picks = choices.slots, choices.picks
            if slots.shape != offer.users.shape or ((slots < FAILED) | (slots >= offer.shown.sum(axis=1))).any():
                raise InputError(f"The mind {name} must give each user a slot of their slate, DECLINED or FAILED.")
            cells = picked_cells(slots)
            chosen = offer.users[cells[0]], offer.items[cells], cells[1]
            if not all(map(np.array_equal, chosen, (picks.users, picks.items, picks.slots))):
                raise InputError(f"The mind {name} gave picks that are not the slots it chose.")
        return answers

    return checked
