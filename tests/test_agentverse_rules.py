"""The rules that hold whatever a model says."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recdrift.agents.agentverse.messages import RECOMMENDER, ForbiddenMessage, Party, Transcript, Words
from recdrift.agents.agentverse.notebook import Notebook
from recdrift.agents.agentverse.people import drawn_need, drawn_person, mentions, shipped_preferences
from recdrift.environments.data import DataConfig, DataSource
from recdrift.environments.draws import Draws

USER, ITEM, PEER = Party("user", "u"), Party("item", "a"), Party("item", "b")
OPENS = {(USER, RECOMMENDER): 1, (USER, ITEM): 1, (ITEM, RECOMMENDER): 2, (ITEM, PEER): 3}
some_preferences = st.frozensets(st.integers(0, 3), max_size=2)


@given(st.integers(1, 3), st.sampled_from(list(OPENS)), st.sampled_from([1, -1]), some_preferences, some_preferences)
def test_no_message_exceeds_the_stage_or_the_policy(stage, pair, direction, sealed, derived_from):
    transcript = Transcript(stage, sealed)
    if OPENS[pair] <= stage and (pair == (USER, ITEM) or sealed.isdisjoint(derived_from)):
        assert [transcript.send("act", *pair[::direction], Words("text", derived_from))] == transcript.messages
    else:
        with pytest.raises(ForbiddenMessage):
            transcript.send("act", *pair[::direction], Words("text", derived_from))
        assert not transcript.messages


@given(st.integers(1, 4), st.lists(st.integers(0, 6), max_size=30))
def test_a_notebook_keeps_the_latest_users(room, served):
    notebook, restored = Notebook(room), Notebook(room)
    for user in served:
        notebook.write(user, Words("note", frozenset([user])))
    restored.restore(notebook.state())
    assert list(restored.pages["notes"])[::-1] == list(dict.fromkeys(served[::-1]))[:room]
    assert (restored.pages, restored.version) == (notebook.pages, len(served))


@pytest.mark.parametrize(
    ("text", "cue", "found"),
    [
        ("A Meat-Free menu", "meat free", True),
        ("during pregnancy", "pregnan", True),
        ("a saxophone", "phone", False),
        ("I use C++ daily", "c++", True),
        ("我是素食者", "素食", True),
    ],
)
def test_cues_begin_words(text, cue, found):
    assert mentions(text, [cue]) == found


def test_no_shipped_preference_holds_the_cue_of_another():
    for one, other in combinations(shipped_preferences(), 2):
        assert not mentions(one.text, other.cues) and not mentions(other.text, one.cues)


@given(st.integers(0, 1000), st.integers(0, 5), st.integers(0, 5))
def test_a_person_has_the_preferences_asked_for(user, public, private):
    drawn = drawn_person(user, shipped_preferences(), public, private, Draws(0)).preferences
    assert sorted(preference.private for preference in drawn) == [False] * public + [True] * private
    assert len({preference.text for preference in drawn}) == len(drawn)


def test_needs_are_as_varied_as_the_catalogue():
    dataset = DataSource(DataConfig(source="demo-agents")).sample(0)
    needs = {drawn_need(user, round, dataset, Draws(0)) for user in range(20) for round in range(1, 21)}
    assert len(needs) == len(dataset.items)
