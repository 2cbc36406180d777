"""Using the processor well changes no result, and leaves the caller's process as it was."""

import gc

import numpy as np
import pytest
from recdrift.environments.machine import on_one_core, side_by_side, tuned
from recdrift.simulation import Simulation


@pytest.mark.parametrize(
    "recommender",
    [{"kind": kind} for kind in ("als", "content", "item_knn", "sequential", "random")]
    + [{"kind": "popularity", "rerank": name} for name in ("diversity", "calibration", "exploration")],
    ids=lambda recommender: recommender.get("rerank", recommender["kind"]),
)
def test_slates_are_the_same_on_one_core_and_on_several(scenario, recommender):
    def slates():
        with Simulation(scenario({"data.users": 5100, "recommender": recommender})) as world:
            return world.recommend(np.arange(5100)).items

    with on_one_core():
        alone = slates()
    assert (slates() == alone).all()


def test_results_keep_their_order_and_an_error_is_raised():
    assert side_by_side(str, range(50)) == list(map(str, range(50)))
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda number: 1 / number, [1, 0, 2])


def test_the_collector_is_left_as_it_was():
    before = gc.get_threshold()
    gc.freeze()  # Python 3.12 starts with some objects frozen
    with pytest.raises(KeyError), tuned(), tuned():
        raise KeyError
    assert (gc.get_threshold(), gc.get_freeze_count()) == (before, 0)
