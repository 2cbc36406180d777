"""The best few items for each user, without ever holding a users-by-items table."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..arrays import NO_ITEM, Floats, Ints, blocks, dots, rank_in_group

CELLS = 1 << 18
"""Scores held at once: few enough to stay in the processor's cache."""
ROUNDING = 1e-5
"""More than the error of a product of two unit vectors in single precision."""


def top_items(
    scores_of: Callable[[Ints], Floats], users: Ints, excluded: sparse.csr_array, count: int
) -> tuple[Ints, Floats]:
    """Items and scores, users by `count`, best first; ties go to the lower id.

    `excluded` has a row for each user id. Items scored minus infinity are excluded too. Where too few
    remain, the row ends in `NO_ITEM`.
    """
    items, values = _empty(len(users), count)
    barred = excluded[users]
    for block in _blocks(barred):
        scores = _struck_out(scores_of(users[block]), barred, block)
        rows, columns = _contenders(scores, count, 0)
        _keep_best(rows, columns, scores[rows, columns], items[block], values[block])
    return items, values


def top_products(
    by_user: Floats, by_item: Floats, users: Ints, available: Ints, excluded: sparse.csr_array, count: int
) -> tuple[Ints, Floats]:
    """What `top_items` gives for the scores `by_user @ by_item.T`, among the available items.

    A score is at most the product of the two vectors' lengths, and a long tail has short vectors. So score
    the longest items first, and further ones only for the users whose slate they could still enter.
    """
    if not len(available):
        return _empty(len(users), count)
    vectors, barred, lengths = by_user[users], excluded[users], np.sqrt(dots(by_item, by_item))
    longest = available[np.argsort(-lengths[available], kind="stable")]
    reach = np.sqrt(dots(vectors, vectors))

    def among_longest(rows: Ints, width: int) -> tuple[Ints, Floats]:
        among = np.sort(longest[:width])
        items, values = _empty(len(rows), count)
        some, candidates, struck = vectors[rows], by_item[among], barred[rows][:, among]
        slack = ROUNDING * reach[rows] * lengths[longest[0]]
        for block in _blocks(struck):
            row, column = _contenders(_struck_out(some[block] @ candidates.T, struck, block), count, slack[block])
            # Scored again singly: BLAS rounds by a row's place, and a slate must not depend on who else came.
            exact = dots(some[block].take(row, axis=0), candidates.take(column, axis=0))
            _keep_best(row, among[column], exact, items[block], values[block])
        return items, values

    width = max(640, 32 * count)
    items, values = among_longest(np.arange(len(users)), width)
    to_beat = values[:, -1] / np.maximum(reach * (1 + ROUNDING), 1e-30)
    needed = np.searchsorted(-lengths[longest], -to_beat, "right")
    while width < len(longest):
        if len(rows := np.flatnonzero((width < needed) & (needed <= 2 * width))):
            items[rows], values[rows] = among_longest(rows, 2 * width)
        width *= 2
    return items, values


def _empty(users: int, count: int) -> tuple[Ints, Floats]:
    return np.full((users, count), NO_ITEM, np.int32), np.full((users, count), -np.inf, np.float32)


def _blocks(barred: sparse.csr_array) -> list[slice]:
    return blocks(barred.shape[0], max(64, CELLS // barred.shape[1]))


def _struck_out(scores: Floats, barred: sparse.csr_array, block: slice) -> Floats:
    scores, starts = np.ascontiguousarray(scores, np.float32), barred.indptr[block.start : block.stop + 1]
    scores[np.repeat(np.arange(len(scores)), np.diff(starts)), barred.indices[starts[0] : starts[-1]]] = -np.inf
    return scores


def _contenders(scores: Floats, count: int, slack: Floats | float) -> tuple[Ints, Ints]:
    """A few cells of each row, in order, that include its best `count` and all within `slack` of those.

    Maxima are far cheaper than selection, so split a row into groups: at least `count` cells reach the
    `count`-th highest of the groups' maxima, and few others do.
    """
    rows, width = scores.shape
    groups = min(width, max(64, 4 * count, width // 16))
    floor = np.full(rows, np.finfo(np.float32).min)
    if groups >= count:
        maxima = scores[:, : width - width % groups].reshape(rows, -1, groups).max(axis=1)
        floor = np.maximum(floor, np.partition(maxima, groups - count, axis=1)[:, groups - count] - slack)
    return np.divmod(np.flatnonzero(scores >= floor[:, None]), width)


def _keep_best(rows: Ints, contenders: Ints, scores: Floats, items: Ints, values: Floats) -> None:
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32)  # minus zero becomes zero
    descending = np.where(bits < 0, bits, bits ^ 0x7FFFFFFF).view(np.uint32)  # sorts as the floats do, reversed
    best, slots = np.argsort(rows << 32 | descending, kind="stable"), rank_in_group(rows)
    best, slots = best[slots < items.shape[1]], slots[slots < items.shape[1]]
    items[rows[best], slots], values[rows[best], slots] = contenders[best], scores[best]
