"""Position bias and conformity, identified by probes: the same slate asked again in a random order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ..logit import conditional_logit
from ..measures import Values, ratio
from ..run import WorldTables

POOLED = ("slot_share", "naive_slot_share", "top_slot_lift", "slot_effect", "conformity", "probe_picks")
ENOUGH_PROBES = 500


def pools(rounds: int, probes_per_round: float, changes: Sequence[int]) -> list[range]:
    """Neighbouring rounds that together have about 500 probes. No pool spans an intervention."""
    width = max(1, round(ENOUGH_PROBES / probes_per_round)) if probes_per_round else 1
    edges = sorted({1, rounds + 1, *(change for change in changes if change <= rounds)})
    found = []
    for start, end in pairwise(edges):
        starts = list(range(start, max(start + 1, end - (width - 1) // 2), width))  # a short rest joins the last
        found += map(range, starts, [*starts[1:], end])
    return found


def position(world: WorldTables, pooled: Sequence[range]) -> Iterator[Values]:
    """Every round of a pool has the pool's value. Only full slates of k items count.

    - `slot_share`: among probes with a pick, the share that went to each slot; 1/k is no bias.
    - `top_slot_lift`: k times slot 1's share, from 0 to k; 1 is no bias.
    - `slot_effect`, `conformity`: coefficients of a conditional logit on those probes, with each item's
      worth to the user as a covariate where the mind knows it.
    - `naive_slot_share`: the share on real slates, where rank and relevance are confounded.
    """
    slate = world.settings["protocol"]["slate"]
    probes = world.arrow("probes", ["round", "shown", "slot", "utility", "count"])
    probes = probes.filter((pc.field("shown") == slate) & pc.field("slot").is_valid())
    real = _real_picks(world, slate)
    probed_in = probes["round"].to_numpy()
    names = [("probe_picks", 0), ("top_slot_lift", 0), ("conformity", 0)]
    names += [
        (name, slot) for name in ("slot_share", "naive_slot_share", "slot_effect") for slot in range(1, slate + 1)
    ]
    table = np.full((world.rounds, len(names)), np.nan)
    for pool in pooled:
        start, end = np.searchsorted(probed_in, [pool.start, pool.stop])
        some = probes[start:end]
        picked = some["slot"].to_numpy().astype(int) - 1
        shares = ratio(np.bincount(picked, minlength=slate), len(picked))
        naive = real[pool.start - 1 : pool.stop - 1].sum(axis=0)
        fit = conditional_logit(picked, slate, _covariates(some, slate))
        effects, conformity = (fit.slots, fit.weights.get("count", np.nan)) if fit else ([np.nan] * slate, np.nan)
        row = [len(picked), slate * shares[0], conformity, *shares, *ratio(naive, naive.sum()), *effects]
        table[pool.start - 1 : pool.stop - 1] = row
    rounds = np.arange(1, world.rounds + 1)
    for (name, slot), values in zip(names, table.T, strict=True):
        yield Values(name, rounds, values, str(slot or "all"))


def _real_picks(world: WorldTables, slate: int) -> np.ndarray:
    """Rounds by slots. Picks are in the order of the visits that led to them."""
    visits, picks = world.arrow("visits", ["shown", "picked"]), world.arrow("picks", ["round", "slot"])
    full = visits.filter(visits["picked"])["shown"].to_numpy() == slate
    cells = (picks["round"].to_numpy().astype(np.int64) - 1) * slate + picks["slot"].to_numpy() - 1
    return np.bincount(cells[full], minlength=world.rounds * slate).reshape(-1, slate)


def _covariates(probes: Any, slate: int) -> dict[str, np.ndarray]:
    known = [name for name in ("utility", "count") if len(probes) and not probes[name].null_count]
    values = {name: probes[name].combine_chunks().flatten().to_numpy().reshape(-1, slate) for name in known}
    return values | ({"count": np.log1p(values["count"])} if "count" in values else {})
