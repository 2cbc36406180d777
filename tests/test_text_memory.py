"""What a language model is told of a user's history."""

from dataclasses import replace

import numpy as np
import pandas as pd
from recdrift.agents.minds.text_memory import ItemMemories, UserMemories
from recdrift.environments.data import DataSource
from recdrift.environments.data.assembly import assemble
from recdrift.simulation.folder.datasets import read_dataset, write_dataset

ITEMS = pd.DataFrame({"item": list("abc"), "title": ["Ash", "Birch", "Cedar"], "categories": ["Drama", "War", "Noir"]})


def one_user(**columns):
    return assemble(pd.DataFrame({"user": "u", "item": list("abc"), **columns}), ITEMS, scale=(1, 5))


def memory(dataset):
    return UserMemories(dataset, dataset.titles.__getitem__).text(0).splitlines()


def test_a_disliked_item_is_no_favourite():
    assert memory(one_user(rating=[3, 2, 1]))[0] == "I mostly enjoy Drama. My favourites: Ash."
    assert memory(one_user(rating=[2, 2, 1]))[:2] == ["I have no favourites yet.", "- I rated Ash 2/5."]
    assert memory(one_user())[0] == "I mostly enjoy Noir, War. My favourites: Cedar; Birch; Ash."


def test_a_count_is_never_told_as_a_rating(tmp_path):
    played = one_user(count=[9, 1, 4])
    write_dataset(replace(played, vectors=np.eye(3)), tmp_path / "data")
    for dataset in (played, read_dataset(tmp_path / "data"), one_user(count=[9, 1, 4], rating=None)):
        assert memory(dataset)[1:] == ["- I chose Birch.", "- I chose Cedar.", "- I chose Ash."]
    assert memory(one_user(count=[9, 1, 4], rating=[2, 4, 5]))[-1] == "- I rated Ash 2/5."


def test_a_long_item_memory_leaves_room_for_reviews(scenario):
    memories = ItemMemories(DataSource(scenario().data).sample(0))
    memories.long_term[0] = "word " * 49 + "last"
    memories.note(0, "1/5: awful")
    assert memories.text(0).endswith("last Reviews: 1/5: awful")
