"""Who a case is, across the seeds of a run."""

import numpy as np

from ..environments.data.source import DEMO
from .run import WorldTables


def case_ids(world: WorldTables) -> np.ndarray:
    """By user row, a key that two worlds share only for the same person.

    Under another seed, the same row of a sample may be another user, and the demo invents others under the same ids.
    """
    ids, data = world.dataset.users["user"], world.settings["data"]
    invented = data["source"] == DEMO and data["seed"] is None
    return (f"{world.seed}/" + ids if invented else ids).to_numpy()
