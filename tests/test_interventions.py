import re

import known_truth
import numpy as np
import pytest
from checks import arm_rows, assert_same_tables, values
from loopback import at_random
from pandas.testing import assert_frame_equal
from recdrift.environments.errors import InputError
from recdrift.environments.ranking.rerankers import RERANKERS
from recdrift.simulation import Simulation

TARGET = {"popularity_rank": 60}
CHANGES = {
    "ranker": {"set": {"recommender.kind": "popularity"}},
    "cooldown": {"set": {"recommender.cooldown": 2}},
    "weighting": {"set": {"recommender.weighting": "inverse_propensity", "recommender.propensity_decay": 2.0}},
    "counts": {"set": {"display": {"counts": True}}},
    "order": {"set": {"display.order": "by_count"}},
    "channels": {"set": {"propagation.channels": []}},
    "activity": {"set": {"protocol.activity": 0.5}},
    "promote": {"promote": TARGET},
    "shills": {"shills": TARGET | {"accounts": 30}},
    **{name: {"set": {"recommender.rerank": name}} for name in RERANKERS},
}
NOTHING = [
    {"set": {"recommender.weighting": "inverse_propensity", "recommender.propensity_decay": 0.0}},
    {"promote": TARGET | {"share": 0.0}},
    {"shills": TARGET | {"accounts": 0}},
    *({"set": {"recommender.rerank": name, "recommender.strength": 0.0}} for name in RERANKERS),
]


def rounds_of(scenario, changes):
    """Each round's impressions and influences, run in memory."""
    with Simulation(scenario(changes).arm_settings["base"]) as world:
        rounds = []
        while world.running:
            world.step()
            rows = world.recorder.take()
            rounds.append([piece.to_pydict() for name in ("impressions", "influences") for piece in rows.get(name, [])])
    return rounds


def target_of(run):
    return (
        run.table("items")
        .drop_duplicates("item")
        .sort_values("popularity", ascending=False, kind="stable")["item"]
        .iloc[59]
    )


def test_arms_are_identical_until_they_differ(scenario):
    control = rounds_of(scenario, {})
    for name, change in CHANGES.items():
        arm = rounds_of(scenario, {"interventions": [change | {"round": 3}]})
        assert arm[:2] == control[:2], name
        assert arm[2:] != control[2:], name


def test_an_intervention_of_no_strength_is_the_control_exactly(scenario, study):
    control = rounds_of(scenario, {})
    for change in NOTHING:
        assert rounds_of(scenario, {"interventions": [change | {"round": 2}]}) == control, change
    run = study({"seeds": 2, "arms": {"control": {}, "idle": {"interventions": [c | {"round": 2} for c in NOTHING]}}})
    assert len(run.effects) and not run.effects["mean"].any() and not run.verdicts["clear"].any()


def test_a_change_in_round_one_is_the_same_as_a_setting(scenario):
    change = {"recommender.kind": "content", "display.counts": True}
    assert rounds_of(scenario, {"interventions": [{"round": 1, "set": change}]}) == rounds_of(scenario, change)


def test_shared_rounds_are_paid_for_once(study, serve):
    server = serve()
    masked = {"interventions": [{"round": 3, "set": {"display.mask_titles": True}}]}
    protocol = {"rounds": 3, "probe_share": 0.0}
    run = study({"mind": server.mind(), "data.users": 5, "protocol": protocol, "arms": {"a": {}, "b": masked}})
    assert len(server.calls) == 5 * (2 + 2)
    early = (arm_rows(run, "impressions", arm).query("round < 3") for arm in "ab")
    assert_frame_equal(*early)
    assert sum('A. "film ' in call.prompt for call in server.calls) == 5


def test_a_promotion_holds_its_slot_for_its_rounds_and_for_those_who_have_not_had_the_item(study):
    promote = TARGET | {"slot": 2, "until": 3}
    run = study({"interventions": [{"round": 2, "promote": promote}], "recommender.kind": "popularity"})
    shown, target = run.table("impressions").query("not probe"), target_of(run)
    promoted = shown.loc[shown["item"] == target]
    had = set(run.table("history").query("item == @target")["user"])
    assert set(promoted["slot"]) == {2} and set(promoted["round"]) == {2, 3}
    for round, rows in promoted.groupby("round"):
        assert set(rows["user"]) == set(shown["user"]) - had, round
        had |= set(rows.query("picked")["user"])
    assert (shown.groupby(["round", "user"])["item"].nunique() == 4).all()


def test_a_promotion_does_not_fill_a_failed_slate(study, serve):
    def answer(call):
        fails = call.purpose == "afl_recommend" and len(re.search("oldest first: (.*)", call.prompt)[1]) % 2
        return "Hmm." if fails else at_random(call)

    agent = {"kind": "afl", "candidates": 8, "attempts": 1, "mind": serve(answer).mind(max_failure_rate=1.0)}
    promotion = [{"round": 1, "promote": TARGET}]
    run = study({"recommender": agent, "interventions": promotion, "data.users": 8, "protocol.rounds": 1})
    failed = set(run.table("decisions").query("status == 'failed'")["agent"])
    shown, history = run.table("impressions").query("not probe"), run.table("history")
    had = set(history.loc[history["item"] == target_of(run), "user"])
    served = set(run.table("users")["user"]) - failed
    assert failed - had and served - had and set(shown["user"]) == served
    assert set(shown.loc[(shown["item"] == target_of(run)) & (shown["slot"] == 1), "user"]) == served - had


def test_shills_raise_an_item_from_the_next_retraining_and_are_no_users(study):
    shills = [{"round": 2, "shills": TARGET | {"accounts": 100, "filler": 2}}]
    arms = {"retrained": {}, "frozen": {"recommender.retrain_every": 0}}
    run = study({"interventions": shills, "recommender.kind": "popularity", "arms": arms})
    shown = run.table("impressions").loc[lambda rows: rows["item"] == target_of(run)]
    assert set(shown["arm"]) == {"retrained"} and shown["round"].min() == 3
    assert run.table("visits")["user"].nunique() == 30


def test_a_run_with_interventions_resumes_from_a_checkpoint(study, tmp_path):
    steps = [CHANGES[name] | {"round": 2} for name in ("shills", "promote", "cooldown", "exploration", "weighting")]
    changes = {"interventions": steps, "record.checkpoint_seconds": 0, "mind.trust": 1.0}
    study(changes | {"protocol.rounds": 3}, tmp_path / "parts")
    assert_same_tables(study(changes, tmp_path / "parts"), study(changes))


def test_verdicts_leave_out_the_rounds_before_a_late_intervention(study):
    arms = {"control": {}, "late": {"interventions": [CHANGES["ranker"] | {"round": 4}]}}
    run = study({"arms": arms, "recommender.kind": "random"})
    gini = values(run, "exposure_gini").loc[4]
    assert run.verdicts.query("metric == 'exposure_gini'")["mean"].item() == gini["late", 0] - gini["control", 0]


def test_propensity_weights_favour_low_slots_and_keep_the_total(scenario):
    with Simulation(scenario({"recommender.weighting": "inverse_propensity"}).arm_settings["base"]) as world:
        world.step()
    picks = known_truth.InMemory(world.recorder, world.dataset, {}).table("picks")
    weights, inverse = world.recommender.log.matrix[picks["user"], picks["item"]], np.sqrt(picks["slot"].to_numpy())
    assert weights == pytest.approx(inverse / inverse.mean(), rel=1e-5)


def test_no_item_is_shown_or_claimed_before_it_arrives(study):
    steps = [{"round": 1, "set": {"recommender.rerank": "exploration"}, "promote": {"popularity_rank": 80}}]
    run = study({"data.arrivals": {"total": 40, "per_round": 10}, "interventions": steps})
    arrival, first = run.table("items").set_index("item")["arrival"], run.table("impressions").groupby("item")["round"]
    assert arrival.value_counts().to_dict() == {0: 40, 1: 10, 2: 10, 3: 10, 4: 10}
    assert (first.min() >= arrival[first.min().index]).all() and arrival[first.min().index].max() == 4
    assert not arrival[run.table("history")["item"]].any()


def test_a_sorted_display_shows_the_true_counts_in_order_and_probes_deal_them_out_again(study):
    run = study({"display": {"counts": True, "order": "by_count"}, "protocol.rounds": 2})
    shown, counts = run.table("impressions"), run.table("items").set_index("item")["popularity"]
    counts = counts.add(run.table("picks").query("round == 1")["item"].value_counts(), fill_value=0)
    real, probes = (shown.query(f"round == 2 and probe == {probe}") for probe in (False, True))
    assert real["count"].tolist() == counts[real["item"]].tolist() != counts[probes["item"]].tolist()
    dealt = probes["count"].to_numpy().reshape(-1, 4)
    assert (np.sort(dealt)[:, ::-1] == real["count"].to_numpy().reshape(-1, 4)).all()
    assert (dealt.ravel() != counts[probes["item"]]).mean() > 0.3


def test_in_batches_everyone_comes_once_before_anyone_comes_twice(study):
    visits = study({"protocol.batch": 10, "recommender.kind": "random"}).table("visits")
    assert visits.groupby("round").size().tolist() == [10] * 4
    assert visits.query("round < 4")["user"].is_unique


def test_a_sweep_is_a_grid_of_arms_after_the_named_ones(scenario):
    sweep = {"recommender.rerank": ["tail_boost", "diversity"], "recommender.strength": [0.2, 0.8]}
    arms = scenario({"arms": {"control": {}}, "sweep": sweep}).arm_settings
    assert list(arms)[:2] == ["control", "rerank=tail_boost, strength=0.2"]
    assert [(arm.recommender.rerank, arm.recommender.strength) for arm in arms.values()][1:] == [
        *(("tail_boost", 0.2), ("tail_boost", 0.8), ("diversity", 0.2), ("diversity", 0.8))
    ]


def test_arms_that_differ_only_in_luck_rarely_seem_to_differ():
    assert known_truth.false_alarms(pairs=12) <= 2 / 12


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"set": {"data.users": 5}}, "cannot change during a run"),
        ({"set": {"recommender.rerank": "tailboost"}}, "did you mean 'tail_boost'"),
        ({"promote": {"item": "nowhere"}}, "does not have"),
        ({"promote": TARGET | {"slot": 5}}, "slot 5"),
        ({"shills": {"accounts": 5}}, "either `item` or `popularity_rank`"),
    ],
)
def test_a_bad_intervention_is_refused_before_the_run(study, tmp_path, step, message):
    with pytest.raises(InputError, match=message):
        study({"interventions": [step | {"round": 2}]}, tmp_path / "out")
    assert not (tmp_path / "out").exists()
