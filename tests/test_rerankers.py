import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recdrift.environments.arrays import NO_ITEM
from recdrift.environments.data.demo import demo_world
from recdrift.environments.dataset import Dataset
from recdrift.environments.draws import Draws
from recdrift.environments.plugins import resolve
from recdrift.environments.ranking import RankerConfig
from recdrift.environments.ranking.rerankers import RERANKERS, Candidates
from recdrift.environments.ranking.top import top_items

DEMO = demo_world(12, 30, Draws(0))


def reranked(name, dataset, scores, slate, strength, users=None, pool=None):
    users = np.arange(len(scores)) if users is None else users
    items, best = top_items(lambda some: scores[some], users, dataset.consumed, pool or scores.shape[1])
    candidates = Candidates(1, users, items, best, dataset.consumed, dataset.consumed)
    return resolve(name, RERANKERS)(RankerConfig(), dataset, Draws(0)).rerank(candidates, slate, strength)


def shelf(categories="xxxxyxy"):
    """One user, who has had the last two items, and whose candidates have relevance 1, 0.9, 0.8, 0.5 and 0."""
    return Dataset(
        pd.DataFrame({"user": ["a", "b"], "profile": ""}),
        pd.DataFrame({"item": list("0123456"), "title": "", "categories": [kind.strip() for kind in categories]}),
        pd.DataFrame({"user": [0, 0, 1], "item": [5, 6, 0], "liking": 1.0}),
        vectors=np.array([[1, 0], [1, 0], [0.6, 0.8], [0, 1], [-1, 0], [1, 0], [1, 0]], np.float32),
    ), np.array([[20, 19, 18, 15, 10, 0, 0]], np.float32)


@pytest.mark.parametrize(
    ("name", "strength", "expected"),
    [
        ("tail_boost", 0.15, [1, 0, 2]),  # item 0 is the head: 0.9 + 0.15 passes it, and 0.8 + 0.15 does not
        ("tail_boost", 0.6, [1, 2, 3]),
        ("diversity", 0.25, [0, 2, 1]),  # slot 2: 0.675 - 0.25, 0.6 - 0.15, 0.375 - 0, 0 + 0.25
        ("diversity", 0.5, [0, 4, 3]),
        ("calibration", 0.2, [0, 1, 2]),  # slot 2: item 4 gains ln(100) / 2, and item 1 about ln(2) / 2
        ("calibration", 0.5, [0, 4, 1]),
    ],
)
def test_worked_by_hand(name, strength, expected):
    assert reranked(name, *shelf(), 3, strength).tolist() == [expected]


def test_without_categories_calibration_balances_head_and_tail():
    assert reranked("calibration", *shelf(" " * 7), 2, 0.9).tolist() == [[1, 2]]  # the user has had only the tail


def test_calibration_takes_the_item_that_the_whole_divergence_prefers():
    scores, kinds = np.random.default_rng(0).random(DEMO.shape), DEMO.category_matrix[1].toarray()
    for user, slate in enumerate(reranked("calibration", DEMO, scores, 5, 0.6)):
        seen = DEMO.history_of(user)["item"].to_numpy()
        wanted, left = kinds[seen].mean(axis=0), np.setdiff1d(np.arange(30), seen)
        relevance = (scores[user] - scores[user, left].min()) / np.ptp(scores[user, left])
        for slot, item in enumerate(slate):
            offered = 0.99 * (kinds[slate[:slot]].sum(axis=0) + kinds[left]) / (slot + 1) + 0.01 * wanted
            likeness = np.log(offered[:, wanted > 0]) @ wanted[wanted > 0]
            assert item == left[np.argmax(0.4 * relevance[left] + 0.6 * likeness)]
            left = left[left != item]


def test_exploration_gives_its_share_of_slots_to_any_item():
    dataset = demo_world(2000, 100, Draws(0))
    scores = np.tile(-np.arange(100.0), (2000, 1))
    plain, mixed = (reranked("exploration", dataset, scores, 4, strength, pool=10) for strength in (0, 0.3))
    assert (plain != mixed).mean(axis=0) == pytest.approx([0.3] * 4, abs=0.03)
    assert set(mixed[plain != mixed]) >= set(range(20, 100))


@pytest.mark.parametrize("name", RERANKERS)
@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([0, 0.3, 1]), st.sampled_from([0, 0.8, 1]))
def test_any_slate_is_valid_and_depends_on_its_user_alone(name, seed, slate, strength, missing):
    generator = np.random.default_rng(seed)
    scores = generator.integers(-2, 3, DEMO.shape).astype(np.float32)  # with ties
    if name != "exploration":  # which draws from outside the candidates
        scores[generator.random(DEMO.shape) < missing] = -np.inf
    else:
        slate *= 2
    plain = top_items(lambda users: scores[users], np.arange(12), DEMO.consumed, slate)[0]
    slates = reranked(name, DEMO, scores, slate, strength)
    assert ((slates == NO_ITEM) == (plain == NO_ITEM)).all()
    for user, row in enumerate(slates):
        shown = row[row != NO_ITEM].tolist()
        assert len(set(shown)) == len(shown) and not set(shown) & set(DEMO.history_of(user)["item"])
    assert strength or (slates == plain).all()
    assert (reranked(name, DEMO, scores, slate, strength, np.array([3, 7])) == slates[[3, 7]]).all()
