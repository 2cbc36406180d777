"""The best few items for each user, without ever holding a users-by-items table."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..arrays import NO_ITEM, Floats, Ints, blocks, first_of_each, rank_in_group

CELLS = 1 << 20
"""Scores held at once: few enough to stay in the processor's cache."""


def top_items(
    scores_of: Callable[[Ints], Floats], users: Ints, excluded: sparse.csr_array, count: int
) -> tuple[Ints, Floats]:
    """Items and scores, users by `count`, best first; ties go to the lower id.

    `excluded` has a row for each user id. Items scored minus infinity are excluded too. Where too few
    remain, the row ends in `NO_ITEM`.
    """
    items = np.full((len(users), count), NO_ITEM, np.int32)
    values = np.full((len(users), count), -np.inf, np.float32)
    barred = excluded[users]
    starts, width = barred.indptr, barred.shape[1]
    for block in blocks(len(users), max(1, CELLS // width)):
        scores = np.ascontiguousarray(scores_of(users[block]), np.float32)
        rows = np.repeat(np.arange(len(scores)), np.diff(starts[block.start : block.stop + 1]))
        scores[rows, barred.indices[starts[block.start] : starts[block.stop]]] = -np.inf
        rows, columns = _contenders(scores, count)
        found = scores[rows, columns]
        best = first_of_each(rows, -found, count)
        slots = rank_in_group(rows[best])
        items[block][rows[best], slots] = columns[best]
        values[block][rows[best], slots] = found[best]
    return items, values


def _contenders(scores: Floats, count: int) -> tuple[Ints, Ints]:
    """A few cells of each row that include its best `count`.

    Maxima are far cheaper than selection, so split a row into groups: at least `count` cells reach the
    `count`-th highest of the groups' maxima, and few others do.
    """
    rows, width = scores.shape
    groups = min(width, max(256, 4 * count))
    floor = np.full(rows, np.finfo(np.float32).min)
    if groups >= count:
        maxima = scores[:, : width - width % groups].reshape(rows, -1, groups).max(axis=1)
        floor = np.maximum(floor, np.partition(maxima, groups - count, axis=1)[:, groups - count])
    return np.divmod(np.flatnonzero(scores >= floor[:, None]), width)
