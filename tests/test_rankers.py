"""What every built-in ranking model promises, and the selection of the best items."""

import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from checks import assert_same_tables
from hypothesis import given
from hypothesis import strategies as st
from recdrift.environments.arrays import NO_ITEM
from recdrift.environments.dataset import Dataset
from recdrift.environments.draws import Draws
from recdrift.environments.errors import InputError
from recdrift.environments.log import InteractionLog
from recdrift.environments.machine import on_one_core
from recdrift.environments.plugins import resolve
from recdrift.environments.ranking import RANKERS, RankerConfig, als, top
from recdrift.simulation.folder.checkpoint import read_state, write_state
from scipy import sparse

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the `local` extra")
SEQUENTIAL = ["sequential", pytest.param("sasrec", marks=needs_torch)]
PERSONAL = ["content", "item_knn", "als", "bpr", *SEQUENTIAL]
EVERY = ["random", "popularity", *PERSONAL]


def dataset_of(histories, items):
    pairs = [(user, item) for user, history in enumerate(histories) for item in history]
    catalogue = pd.DataFrame({"item": np.arange(items).astype(str), "title": "", "categories": "", "description": ""})
    return Dataset(
        pd.DataFrame({"user": np.arange(len(histories)).astype(str), "profile": ""}),
        catalogue,
        pd.DataFrame(pairs, columns=["user", "item"], dtype=np.int32).assign(liking=np.nan),
        vectors=np.eye(2, dtype=np.float32)[2 * np.arange(items) // items],
    )


def camps():
    """Even users have items below 10, odd ones the rest; the last user has none."""
    generator = np.random.default_rng(0)
    return dataset_of([*(10 * (user % 2) + generator.permutation(10)[:5] for user in range(40)), []], 20)


def build(name, dataset, seed=0):
    ranker = resolve(name, RANKERS)(RankerConfig(factors=2), dataset, Draws(seed))
    if name == "sasrec":
        ranker.FIRST_EPOCHS, ranker.RATE = 25, 0.01
    return ranker


def fitted(name, dataset, seed=0):
    ranker = build(name, dataset, seed)
    ranker.fit(dataset.consumed, 0)
    return ranker


def test_no_ranker_is_left_out():
    assert {*EVERY[:-1], "sasrec"} == set(RANKERS)


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 7, 255, 256, 257, 700]),
    st.sampled_from([1, 3, 10, 70, 300]),
    st.sampled_from([1, 3, 10**6]),
    st.sampled_from([0, 0.3, 0.99]),
    st.sampled_from([1, 1000, top.CELLS]),
)
def test_top_items_are_those_of_a_stable_sort(seed, width, count, levels, barred_share, cells):
    generator = np.random.default_rng(seed)
    scores = (generator.integers(levels, size=(6, width)) - levels // 2).astype(np.float32)
    scores[generator.random(scores.shape) < 0.1] = -np.inf
    barred, users = generator.random(scores.shape) < barred_share, np.array([4, 0, 5, 2, 2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(top, "CELLS", cells)
        items, values = top.top_items(lambda some: scores[some], users, sparse.csr_array(barred), count)
    for user, found, worth in zip(users, items, values, strict=True):
        allowed = [item for item in range(width) if not barred[user, item] and scores[user, item] > -np.inf]
        best = sorted(allowed, key=lambda item: -scores[user, item])[:count]
        assert found.tolist() == best + [NO_ITEM] * (count - len(best))
        assert worth.tolist() == scores[user, best].tolist() + [-np.inf] * (count - len(best))


@pytest.mark.parametrize("name", PERSONAL)
def test_users_are_offered_the_items_of_their_own_camp(name):
    dataset, users = camps(), np.arange(40)
    items, _ = fitted(name, dataset).top(users, 1, dataset.consumed, 3)
    assert (items // 10 == users[:, None] % 2).mean() > 0.95
    assert not dataset.consumed.toarray()[users[:, None], items].any()


@pytest.mark.parametrize("name", EVERY)
def test_a_restored_ranker_goes_on_as_the_first_does(name, tmp_path):
    dataset, users = camps(), np.arange(41)
    first, second = fitted(name, dataset), build(name, dataset)
    write_state(first.state(), tmp_path / "state.npz")
    second.restore(read_state(tmp_path / "state.npz"))
    before = first.scores(users, 1)
    assert before.shape == dataset.shape and np.isfinite(before).all()
    assert np.array_equal(before, second.scores(users, 1))

    log = InteractionLog(dataset.consumed)
    log.add(np.array([0, 40]), np.array([15, 3]), np.array([1.0, 0.5]))
    log.add_accounts(sparse.csr_array(np.ones((2, 20), np.float32)))  # shills have no history to order them by
    for ranker in (first, second):
        ranker.fit(log.matrix, 1)
    assert np.array_equal(first.scores(users, 2), second.scores(users, 2))
    assert not np.array_equal(first.scores(users, 2), before)


@pytest.mark.parametrize("name", EVERY)
def test_an_empty_log_and_items_to_come(name):
    dataset = dataset_of([[], []], 6)
    dataset = replace(dataset, items=dataset.items.assign(arrival=[0, 0, 0, 2, 2, 3]))
    items, _ = fitted(name, dataset).top(np.arange(2), 2, dataset.consumed, 6)
    assert np.sort(items).tolist() == [[NO_ITEM, 0, 1, 2, 3, 4]] * 2


@pytest.mark.parametrize("name", ["random", "als", "bpr", SEQUENTIAL[1]])
def test_luck_comes_from_the_seed_alone(name):
    scores = [fitted(name, camps(), seed).scores(np.arange(5), 1) for seed in (1, 2, 1)]
    assert np.array_equal(scores[0], scores[2]) and not np.array_equal(scores[0], scores[1])


@pytest.mark.parametrize("name", SEQUENTIAL)
def test_sequential_models_follow_the_order(name):
    """The latest items count, what came before them does not come next, and the window is bounded."""
    ranker = fitted(name, dataset_of([[0, 2, 1, 3]] * 15 + [[5, 7, 6, 4]] * 15, 8))
    after = ranker.scores_after([[0, 2, 1], [5, 7, 6], [5, 0, 2, 1], [1, 5, 7, 6]])
    assert (after[:, 3] > after[:, 4]).tolist() == [True, False, True, False]
    assert after[0, 3] > after[0, 0]
    long = [7] * 5 + [0, 2] * 5
    assert np.array_equal(ranker.scores_after([long]), ranker.scores_after([long[5:]]))


def test_picks_join_a_sequence_in_order_at_retraining():
    dataset, picks = dataset_of([[3, 1], [2]], 8), [7, 0, 5]
    ranker, log = fitted("sequential", dataset), InteractionLog(dataset.consumed)
    ranker.history_of = lambda user: np.array([3, 1, *picks] if user == 0 else [2, 6])
    assert np.array_equal(ranker.scores(np.array([0]), 1), ranker.scores_after([[3, 1]]))
    log.add(np.array([0, 0, 0, 1]), np.array([*picks, 6]), np.ones(4))
    ranker.fit(log.matrix, 3)
    assert np.array_equal(ranker.scores(np.array([1, 0]), 4), ranker.scores_after([[2, 6], [3, 1, *picks]]))


@pytest.mark.parametrize("name", ["bpr", "sequential"])
def test_a_platform_resumes_from_a_checkpoint(name, study, tmp_path):
    changes = {"recommender": {"kind": name, "retrain_every": 2}, "record.checkpoint_seconds": 0}
    study(changes | {"protocol.rounds": 3}, tmp_path / "resumed")
    assert_same_tables(
        study(changes | {"protocol.rounds": 5}, tmp_path / "resumed"), study(changes | {"protocol.rounds": 5})
    )


def test_sasrec_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "recdrift.environments.ranking.sasrec", raising=False)
    with pytest.raises(InputError, match=r"sasrec .* needs the 'local' extra"):
        resolve("sasrec", RANKERS)


def test_long_rows_are_solved_as_implicits_own_exact_solver_does():
    luck = np.random.default_rng(0)
    confidence = sparse.csr_matrix(luck.uniform(0.2, 8, (6, 9000)) * (luck.random((6, 9000)) < 0.7), dtype=np.float32)
    other, expected = luck.standard_normal((9000, 8), np.float32), np.zeros((6, 8), np.float32)
    als.AlternatingLeastSquares(use_cg=False).solver(confidence, expected, other, 3.0)
    assert np.allclose(als.solved_exactly(confidence, [1, 4], other, 3.0), expected[[1, 4]], atol=1e-5)


def test_als_fits_as_well_with_long_rows_and_alike_on_one_core(monkeypatch):
    luck = np.random.default_rng(0)
    dataset = dataset_of([luck.choice(20, 6, replace=False) + 20 * (user % 2) for user in range(200)], 40)

    def scores():
        ranker = als.ALS(RankerConfig(factors=2), dataset, Draws(0))
        ranker.fit(InteractionLog(dataset.consumed).matrix, 0)
        return ranker.scores(np.arange(200), 1)

    plain = scores()
    monkeypatch.setattr(als, "LONG_ROW", 30)  # about half of the items
    with on_one_core():
        alone = scores()
    assert (scores() == alone).all() and not (alone == plain).all()
    assert np.allclose(alone, plain, atol=0.01)
