import known_truth
import numpy as np
import pytest
from checks import values
from hypothesis import given
from hypothesis import strategies as st
from loopback import by_slot
from recdrift.analysis.platform.position import pools

CURVE = np.array([0, -1, -1.5, 0.5])
SHARES = np.exp(CURVE) / np.exp(CURVE).sum()
SHUFFLED = {"display.order": "shuffled", "recommender.kind": "random", "propagation.channels": []}


def by_slots(run, metric):
    return [values(run, metric, str(slot)).mean(axis=None) for slot in range(1, 5)]


def test_the_embedding_mind_without_taste_gives_back_the_planted_curve(study):
    mind = {"taste": 0.0, "appeal": 0.0, "decline": -99.0, "slots": CURVE.tolist()}
    run = study(SHUFFLED | {"mind": mind, "data.users": 2000})
    assert by_slots(run, "slot_share") == pytest.approx(SHARES, abs=0.015)
    assert by_slots(run, "naive_slot_share") == pytest.approx(SHARES, abs=0.015)
    assert by_slots(run, "slot_effect") == pytest.approx(CURVE, abs=0.1)


def test_a_model_that_picks_by_slot_gives_back_its_curve(study, serve):
    server = serve(by_slot(SHARES.tolist()))
    protocol = {"rounds": 1, "probe_share": 1.0}
    run = study(SHUFFLED | {"mind": server.mind(), "data.users": 100, "protocol": protocol})
    probes = [server.answer(call)["choice"] for call in server.calls if call.purpose == "probe"]
    answered = np.array([probes.count(label) for label in "ABCD"])
    assert by_slots(run, "slot_share") == pytest.approx(answered / 100)
    assert by_slots(run, "slot_effect") == pytest.approx(np.log(answered / answered[0]))
    assert (np.abs(answered / 100 - SHARES) < 3 * np.sqrt(SHARES * (1 - SHARES) / 100)).all()


def test_a_good_ranker_tilts_the_naive_share_and_not_the_probed_one():
    shares = known_truth.unbiased_slots(users=1500, seeds=2)
    naive = shares["naive_slot_share", "mean"]
    assert naive["1"] > 0.25 and naive["5"] < 0.17
    assert shares["slot_share", "mean"].tolist() == pytest.approx([0.2] * 5, abs=0.025)


@pytest.mark.parametrize("curve", known_truth.CURVES)
def test_intervals_cover_what_was_planted(curve):
    found = known_truth.coverage(known_truth.CURVES[curve], studies=6)
    assert found["covered"].mean() >= 0.85
    assert (found["mean"] - found["truth"]).abs().max() < 3 * found["error"].max() < 0.45


def test_no_conformity_is_found_where_popular_items_are_merely_better(study):
    run = study({"display.counts": True, "mind.conformity": 0.0, "data.users": 2000, "recommender.kind": "random"})
    assert values(run, "conformity").mean(axis=None) == pytest.approx(0, abs=0.05)


def test_the_slot_effect_drifts_only_if_users_learn_to_trust_slots(study):
    arms = {"arms": {"fixed": {}, "trusting": {"mind.trust": 3.0}}, "recommender.kind": "popularity"}
    mind = {"position": 1.0, "decline": -99.0}
    run = study(arms | {"data": {"users": 1000, "items": 300}, "protocol.rounds": 8, "mind": mind})
    effect = values(run, "slot_effect", "4").iloc[4:].mean()
    assert effect["fixed", 0] == pytest.approx(-np.log(4), abs=0.15)
    assert effect["trusting", 0] < effect["fixed", 0] - 0.3


@given(st.integers(1, 60), st.floats(0, 2000), st.lists(st.integers(1, 70), max_size=4))
def test_pools_cover_each_round_once_and_span_no_change(rounds, probes, changes):
    found = pools(rounds, probes, changes)
    assert [round for pool in found for round in pool] == list(range(1, rounds + 1))
    assert not any(change in pool[1:] for pool in found for change in changes)


def test_few_probes_are_pooled_but_late_means_hold_no_early_round(study):
    assert pools(10, 125, []) == [range(1, 5), range(5, 9), range(9, 11)]
    run = study({"recommender.kind": "random", "protocol.rounds": 6})
    picks = run.table("probes").groupby("round")["picked"].sum().to_numpy()
    assert values(run, "probe_picks").to_numpy().ravel().tolist() == [picks[:3].sum()] * 3 + [picks[3:].sum()] * 3
