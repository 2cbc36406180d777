"""What happens to the users: their benefit, and their tastes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from ...environments.dataset import USER_GROUPS
from ...environments.draws import Draws
from ..measures import Values, ratio
from ..run import WorldTables
from .popularity import ByGroup, by_round

PAIRS = 5000


def tastes(world: WorldTables) -> Iterator[Values]:
    """`satisfaction` is the mean over a round's picks, from 0 to 1."""
    picks: Any = world.table("picks", ["round", "user", "item", "satisfaction"])
    yield from ByGroup(world, picks).ratio("satisfaction", picks["satisfaction"], np.ones(len(picks)))
    yield from taste_drift(world)
    yield homogenisation(world, picks)
    yield taste_entropy(world, picks)


def taste_drift(world: WorldTables) -> Iterator[Values]:
    """The mean over all users of 1 - cos(taste now, taste at the start): from 0 to 2."""
    drift: Any = world.table("drift", ["round", "user", "drift"])
    users, values = drift["user"].to_numpy(), drift["drift"].to_numpy(float)
    change, latest = np.empty(len(drift)), np.zeros(len(world.dataset.users))
    for rows in by_round(world, drift):
        change[rows] = values[rows] - latest[users[rows]]
        latest[users[rows]] = values[rows]
    sums, sizes = ByGroup(world, drift), np.bincount(world.dataset.user_groups, minlength=len(USER_GROUPS))
    return sums.values("taste_drift", ratio(sums.total(change).cumsum(axis=1), np.r_[sizes.sum(), sizes][:, None]))


def homogenisation(world: WorldTables, picks: Any) -> Values:
    """The mean of |A and B| / |A or B| over pairs of users' picks since round 1: from 0 to 1.

    Over 5,000 drawn pairs, or all where there are fewer; pairs without any pick are left out.
    """
    users, rounds = len(world.dataset.users), world.rounds
    if users * (users - 1) // 2 <= PAIRS:
        one, other = np.triu_indices(users, 1)
    else:
        draws, pairs = Draws(world.seed), np.arange(PAIRS)
        one = draws.integers(users, "pair", pairs)
        other = (one + 1 + draws.integers(users - 1, "partner", pairs)) % users
    when = sparse.csr_array((picks["round"], (picks["user"], picks["item"])), world.dataset.shape)
    first, second = when[one], when[other]

    def so_far(picked_in: Any) -> np.ndarray:
        cells = picked_in.tocoo()
        counts = np.bincount(cells.row.astype(np.int64) * rounds + cells.data - 1, minlength=len(one) * rounds)
        return counts.reshape(len(one), rounds).cumsum(axis=1)

    both = so_far(first.multiply(second > 0).maximum(second.multiply(first > 0)))
    either = so_far(first) + so_far(second) - both
    overlap = ratio((both / np.maximum(either, 1)).sum(axis=0), (either > 0).sum(axis=0))
    return Values("homogenisation", np.arange(1, rounds + 1), overlap)


def taste_entropy(world: WorldTables, picks: Any) -> Values:
    """The mean of -sum(p log2 p) over users with a categorised pick, p being the shares of the categories
    among their picks since round 1. An item with several categories gives each an equal part."""
    names, categories = world.dataset.category_matrix
    users, items, size = picks["user"].to_numpy(), picks["item"].to_numpy(), len(world.dataset.users)
    counts, means = sparse.csr_array((size, len(names))), []
    for rows in by_round(world, picks):
        cells = categories[items[rows]].tocoo()
        counts = counts + sparse.csr_array((cells.data, (users[rows][cells.row], cells.col)), counts.shape)
        starts = counts.indptr[:-1][np.diff(counts.indptr) > 0]
        total, terms = (np.add.reduceat(values, starts) for values in (counts.data, xlogy(counts.data, counts.data)))
        means.append(ratio(np.maximum(0, np.log(total) - terms / total).sum() / np.log(2), len(starts)))
    return Values("taste_entropy", np.arange(1, world.rounds + 1), means)
