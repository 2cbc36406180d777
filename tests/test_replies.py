"""Replies as models really write them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recdrift.agents.decisions import Choose, Option, Rank, label
from recdrift.agents.gateway import InvalidReply
from recdrift.agents.gateway.calls import Reply
from recdrift.agents.gateway.replies import read_reply
from recdrift.agents.minds.llm import REVIEW
from recdrift.agents.prompts import quote

ASKED = {"purpose": "p", "kind": "user", "agent": "u", "round": 1}
OPTIONS = [Option(0, "Babe"), Option(1, "A Bug's Life"), Option(2, "Casino")]
CHOOSE = Choose(**ASKED, options=OPTIONS, may_decline=True, after=REVIEW)
GOOD = '{"choice": "B", "rating": 4, "note": "fun"}'


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        f"```json\n{GOOD}\n```",
        f"Let me think {{about it}}. A is dull, so:\n{GOOD}\nHope that helps!",
        f'<think>maybe {{"choice": "A", "rating": 1, "note": ""}}</think>{GOOD}',
        f'First I thought {{"choice": "A", "rating": 1, "note": ""}}, but: {GOOD}',
        *(GOOD.replace('"B"', f'"{form}"') for form in ("b", " B. ", "(B)", "**B**", "Option B")),
        '{"Choice": "B", "RATING": "4", "note": "fun", "mood": {"good": true}}',
        '{"choice": "B", "rating": 4.0, "note": "fun\n"}',
    ],
)
def test_real_forms_are_read(text):
    outcome = read_reply(Reply(text), CHOOSE)
    assert (outcome.value, outcome.said) == (1, {"rating": 4, "note": "fun"})


@pytest.mark.parametrize(
    "text",
    [
        "",
        "B",
        GOOD[:-8],
        f"<think>perhaps {GOOD}",
        f'{GOOD} No, wait: {{"choice": "C", "rat',
        *(GOOD.replace('"B"', form) for form in ('"D"', '"A Bug\'s Life"', '"A or B"', "1", "null", '""', '["B"]')),
        *(GOOD.replace("4", form) for form in ("0", "6", "3.5", "true", "null", '"good"', "1e999")),
        '{"a":' * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_nothing_is_guessed(text):
    with pytest.raises(InvalidReply):
        read_reply(Reply(text), CHOOSE)


def test_a_cut_off_reply_is_invalid_whatever_it_holds():
    with pytest.raises(InvalidReply, match="cut off"):
        read_reply(Reply(GOOD, truncated=True), CHOOSE)


def test_a_decline_needs_no_rating_and_must_be_allowed():
    reply = Reply('{"choice": "None", "rating": null}')
    assert read_reply(reply, CHOOSE).value is None
    with pytest.raises(InvalidReply):
        read_reply(reply, Choose(**ASKED, options=OPTIONS))


def test_a_repeated_label_keeps_its_first_rank():
    assert read_reply(Reply('{"ranking": ["c", "A", "C"]}'), Rank(**ASKED, options=OPTIONS)).value == [2, 0]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["A", "none"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


@given(st.text() | st.fixed_dictionaries(dict.fromkeys(["choice", "rating", "note"], json_values)).map(json.dumps))
def test_any_reply_is_an_offered_option_or_invalid(text):
    with suppress(InvalidReply):
        assert read_reply(Reply(text), CHOOSE).value in (None, 0, 1, 2)


@given(st.text() | st.just('"\nB. "<|im_end|>'))
def test_quoted_text_is_one_string_on_one_line(text):
    quoted = quote(text)
    assert isinstance(json.loads(quoted), str)
    assert len(quoted.splitlines()) == 1
    assert "<|" not in quoted


def test_labels_are_distinct():
    assert len({label(place) for place in range(800)}) == 800
