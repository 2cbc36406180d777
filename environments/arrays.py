"""Array types, and the few operations on rows of vectors that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The names are for the reader: NumPy's own types do not follow a dtype through arithmetic.
Ints = NDArray[Any]
Floats = NDArray[Any]
Bools = NDArray[np.bool_]

NO_ITEM = -1
"""Fills the slots of a slate that ran out of items."""


def unit(vectors: Floats) -> Floats:
    """Each row scaled to length 1; a zero row stays zero."""
    length = np.sqrt(dots(vectors, vectors))[..., None]
    return vectors / np.maximum(length, 1e-12)


def dots(a: Floats, b: Floats) -> Floats:
    """The dot product of each pair of rows."""
    return np.einsum("...d,...d->...", a, b)


def standardised(values: NDArray[Any]) -> Floats:
    return ((values - values.mean()) / (values.std() or 1)).astype(np.float32)


def blocks(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def first_of_each(groups: Ints, order: NDArray[Any], limit: int) -> Ints:
    """Positions of the `limit` members of each group with the lowest `order`, sorted by group."""
    rows = np.lexsort((order, groups))
    return rows[rank_in_group(groups[rows]) < limit]


def rank_in_group(groups: Ints) -> Ints:
    """0, 1, 2... within each run of equal values."""
    position = np.arange(len(groups))
    starts = np.diff(groups, prepend=-1) != 0
    return position - np.maximum.accumulate(np.where(starts, position, 0))
