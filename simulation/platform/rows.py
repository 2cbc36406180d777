"""A platform round's offers and choices, as rows of the run folder's tables."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...agents.offers import FAILED, Choices, Offer
from ...environments.arrays import NO_ITEM, Ints
from ...environments.dataset import Dataset
from ..recorder import Recorder


class Answers(NamedTuple):
    offer: Offer
    choices: Choices


def record_visits(recorder: Recorder, dataset: Dataset, active: Ints, visits: Answers, last_slates: Ints) -> None:
    """`visits`, `picks` and `exposure` cover every user, whatever sample the detailed tables keep."""
    (offer, choices), picks = visits, visits.choices.picks
    _record_details(recorder, visits)
    before, sizes = last_slates[offer.users], offer.shown.sum(axis=1)
    repeated = np.zeros(offer.items.shape, bool)
    for slot in range(before.shape[1]):
        repeated |= offer.items == before[:, slot, None]
    recorder.add(
        "visits",
        user=offer.users,
        shown=sizes.astype(np.int16),
        picked=_picked(choices),
        repeats=pa.array((repeated & offer.shown).sum(axis=1, dtype=np.int16), mask=before[:, 0] == NO_ITEM),
        popularity=(dataset.popularity[offer.items] * offer.shown).sum(axis=1),
        in_tail=(dataset.in_tail[offer.items] & offer.shown).sum(axis=1, dtype=np.int16),
    )
    recorder.add("unserved", user=np.setdiff1d(active, offer.users, assume_unique=True))
    recorder.add(
        "picks",
        user=picks.users,
        item=picks.items,
        slot=(picks.slots + 1).astype(np.int16),
        rating=picks.ratings,
        satisfaction=picks.satisfaction.astype(np.float32),
        note=pa.array(picks.notes, pa.string()) if picks.notes.dtype == object else pa.nulls(len(picks), pa.string()),
    )
    width = offer.items.shape[1]
    shown = np.bincount((offer.items.astype(np.int64) * width + np.arange(width))[offer.shown])
    picked = np.bincount(picks.items.astype(np.int64) * width + picks.slots, minlength=len(shown))
    cells = np.flatnonzero(shown)
    slots = (cells % width + 1).astype(np.int16)
    recorder.add("exposure", item=cells // width, slot=slots, shown=shown[cells], picked=picked[cells])


def record_probes(recorder: Recorder, probes: Answers) -> None:
    offer, choices = probes
    _record_details(recorder, probes)

    def by_slot(values: np.ndarray | None) -> pa.Array:
        if values is None:
            return pa.nulls(len(offer.users), pa.list_(pa.float32()))
        ends = np.concatenate([[0], np.cumsum(offer.shown.sum(axis=1))])
        return pa.ListArray.from_arrays(ends, values[offer.shown].astype(np.float32))

    recorder.add(
        "probes",
        user=offer.users,
        shown=offer.shown.sum(axis=1, dtype=np.int16),
        picked=_picked(choices),
        slot=pa.array((choices.slots + 1).astype(np.int16), mask=choices.slots < 0),
        utility=by_slot(choices.utility),
        count=by_slot(offer.counts),
    )


def _record_details(recorder: Recorder, answers: Answers) -> None:
    offer, choices = answers
    recorder.decisions("user", offer.users, offer.purpose, choices.slots != FAILED)
    rows, slots = np.nonzero(offer.shown & recorder.detailed("user", offer.users)[:, None])
    chosen = choices.slots[rows]
    recorder.add(
        "impressions",
        user=offer.users[rows],
        slot=(slots + 1).astype(np.int16),
        item=offer.items[rows, slots],
        picked=pa.array(chosen == slots, mask=chosen == FAILED),
        probe=offer.probe,
        count=pa.nulls(len(rows), pa.int64()) if offer.counts is None else offer.counts[rows, slots],
    )


def _picked(choices: Choices) -> pa.Array:
    """Null for a failed decision: it is neither a pick nor a decline."""
    return pa.array(choices.slots >= 0, mask=choices.slots == FAILED)
