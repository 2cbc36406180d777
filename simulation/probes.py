"""Probes: the same slate asked again in a random order, to no effect."""

from dataclasses import replace

import numpy as np

from ..agents.offers import Offer
from ..environments.arrays import Ints
from ..environments.draws import Draws
from .display import shuffle


def probe_of(offer: Offer, share: float, draws: Draws) -> Offer:
    """For this share of the users: their slate shuffled, and its counts shuffled independently."""
    probed = draws.uniform("probed", offer.round, offer.users) < share
    users, slates = offer.users[probed], offer.items[probed]

    def shuffled(values: Ints, purpose: str) -> Ints:
        return np.take_along_axis(values, shuffle(slates, users, draws, purpose, offer.round), axis=1)

    counts = None if offer.counts is None else shuffled(offer.counts[probed], "probe counts")
    return replace(offer, users=users, items=shuffled(slates, "probe order"), counts=counts, probe=True)
