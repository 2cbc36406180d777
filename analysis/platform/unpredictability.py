"""How much an item's success differs between worlds that began alike."""

from collections.abc import Sequence

import numpy as np

from ..measures import Values, ratio
from ..run import WorldTables
from .popularity import by_round


def unpredictability(worlds: Sequence[WorldTables]) -> dict[WorldTables, Values]:
    """The mean, over items and pairs of one arm's worlds, of the gap in an item's share of all picks so far
    (Salganik, Dodds and Watts, 2006): from 0 to 2/n for n items. It needs three worlds on the same data.

    Pairs share worlds, so a world's value is its jackknife pseudo-value: across seeds, their mean is the
    measure and their t interval is the jackknife's.
    """
    if len(worlds) < 3 or len({world.folder.data for world in worlds}) > 1:
        return {}
    tables = [world.table("picks", ["round", "item"]) for world in worlds]
    picks = [
        [table["item"].to_numpy()[rows] for rows in by_round(w, table)] for w, table in zip(worlds, tables, strict=True)
    ]
    arrival, values = worlds[0].dataset.arrival, []
    totals = np.zeros((len(worlds), len(arrival)))
    for round, picked in enumerate(zip(*picks, strict=False), 1):  # as far as every world has come
        totals += [np.bincount(items, minlength=len(arrival)) for items in picked]
        values.append(pseudo_values(ratio(totals[:, arrival <= round], totals.sum(axis=1, keepdims=True))))
    rounds = np.arange(1, len(values) + 1)
    return {
        world: Values("unpredictability", rounds, own) for world, own in zip(worlds, np.transpose(values), strict=True)
    }


def pseudo_values(shares: np.ndarray) -> np.ndarray:
    """From worlds by items. In sorted order, a share's gaps to all others follow from running totals."""
    n, order = len(shares), np.argsort(shares, axis=0)
    ordered, gaps = np.take_along_axis(shares, order, axis=0), np.empty_like(shares)
    summed = (2 * np.arange(1, n + 1) - n)[:, None] * ordered + ordered.sum(axis=0) - 2 * ordered.cumsum(axis=0)
    np.put_along_axis(gaps, order, summed, axis=0)
    to_others = gaps.mean(axis=1) / (n - 1)
    return to_others.mean() + 2 * (n - 1) / (n - 2) * (to_others - to_others.mean())
