"""What a language model is told of a user's history."""

import pandas as pd
from recdrift.agents.minds.text_memory import UserMemories
from recdrift.environments.data.assembly import assemble

ITEMS = pd.DataFrame({"item": list("abc"), "title": ["Ash", "Birch", "Cedar"], "categories": ["Drama", "War", "Noir"]})


def one_user(**columns):
    return assemble(pd.DataFrame({"user": "u", "item": list("abc"), **columns}), ITEMS, scale=(1, 5))


def memory(dataset):
    return UserMemories(dataset, dataset.titles.__getitem__).text(0).splitlines()


def test_a_disliked_item_is_no_favourite():
    assert memory(one_user(rating=[3, 2, 1]))[0] == "I mostly enjoy Drama. My favourites: Ash."
    assert memory(one_user(rating=[2, 2, 1]))[:2] == ["I have no favourites yet.", "- I rated Ash 2/5."]
    assert memory(one_user())[0] == "I mostly enjoy Noir, War. My favourites: Cedar; Birch; Ash."
