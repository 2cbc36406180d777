"""The feedback loop: its data, its two evaluations, and the recommender that it makes on a platform."""

import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from checks import assert_same_tables, values
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from loopback import Fault, at_random, by_slot
from recdrift.agents.afl.loop import standing
from recdrift.environments.data import DataSource
from recdrift.environments.data.afl import CASES, is_afl, read_afl
from recdrift.environments.draws import Draws
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import estimate, load, replay, run
from recdrift.simulation import build_world
from recdrift.simulation.afl.config import FeedbackLoopConfig

SMALL = {"kind": "afl", "iterations": 3, "candidates": 5, "cases": 12, "simulated": 2, "ratios": []}
CURATED = {"recommender": {"kind": "afl", "candidates": 8}, "data.users": 6, "protocol.rounds": 2}


def afl(**protocol):
    return {"protocol": SMALL | protocol}


def saying(verdict):
    return lambda call: at_random(call) | {"verdict": verdict}


def prompts(server, purpose):
    return [call.prompt for call in server.calls if call.purpose == purpose]


def final(result, metric, group="all"):
    return values(result, metric, group).iloc[-1, 0]


def write_layout(folder, histories, cases, items=30):
    def window(history, following):
        known = history[-10:]
        return " ".join(map(str, known + [items] * (10 - len(known)))), max(1, len(known)), following

    folder.mkdir(exist_ok=True)
    names = pd.DataFrame({"item_id": range(items), "name": ["NA", *(f"Band, no. {n}" for n in range(1, items))]})
    names.to_csv(folder / "items.csv", index=False)
    train = [window(history[:place], item) for history in histories for place, item in enumerate(history)]
    held = [window(case[:-1], case[-1]) for case in cases]
    for name, rows in {"train": train, "valid": held[:1], "test": held[1:]}.items():
        pd.DataFrame(rows, columns=["seq", "len_seq", "next"]).to_csv(folder / f"{name}.csv", index_label="row")
    return folder


@examples(max_examples=12)
@given(st.lists(st.lists(st.integers(0, 29), min_size=1, max_size=14, unique=True), min_size=1, max_size=4))
def test_windows_are_joined_into_the_histories_they_were_cut_from(tmp_path_factory, histories):
    dataset = read_afl(write_layout(tmp_path_factory.getbasetemp() / "layout", histories, [[1, 2, 3, 4], [5, 0, 7]]))
    found = [dataset.history_of(user)["item"].tolist() for user in range(len(dataset.users))]
    assert found == [*histories, [1, 2, 3], [5, 0]]
    assert dataset.extras[CASES].to_numpy().tolist() == [[len(histories), 4, "valid"], [len(histories) + 1, 7, "test"]]
    assert dataset.titles[:2] == ["NA", "Band, no. 1"]


def test_a_broken_layout_is_named(tmp_path):
    assert not is_afl(tmp_path)
    assert is_afl(write_layout(tmp_path, [[1, 2]], [[1, 2, 3], [4, 31, 6]]))
    with pytest.raises(InputError, match=r"test\.csv names the item '31'"):
        read_afl(tmp_path)
    (tmp_path / "train.csv").write_text("seq,len_seq\n1,1\n")
    with pytest.raises(InputError, match=r"train\.csv.*next"):
        read_afl(tmp_path)


def test_the_published_cases_are_the_ones_asked(real_data):
    with build_world(load("afl", data=real_data / "afl-lastfm").arm_settings["full"]) as world:
        assert world.dataset.shape == (976 + 244, 4606) and len(world.split.held_out) == 60
        assert list(world.split.targets.values()) == pd.read_csv(real_data / "afl-lastfm/test.csv")["next"].tolist()
        assert len(world.dataset.history) == len(DataSource(world.settings.data).whole.history) - 660


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=20))
def test_standing_counts_ties_as_half(scores):
    expected = [np.mean([(other < score) + (other == score) / 2 for other in scores]) for score in scores]
    assert standing(np.array(scores), np.array(scores)) == pytest.approx(expected)


@pytest.mark.parametrize("texts", [True, False])
def test_nothing_held_out_reaches_a_mind_or_a_model(scenario, texts):
    """Two logs that differ only in the held-out items must look alike to every agent."""
    settings = scenario(afl(ratios=[1]))
    one = DataSource(settings.data).sample(0)
    if not texts:
        one = replace(one, items=one.items.assign(title="", categories="", description=""), vectors=None)
    with build_world(settings, dataset=replace(one, vectors=one.item_vectors)) as world:
        known, split = world.mind.dataset, world.split
    history = one.history.copy()
    for user in {*split.targets, *split.held_out}:
        hidden = one.history_of(user).index[len(known.history_of(user)) :]
        assert len(hidden) == (11 if user in split.held_out else 1)
        unseen = np.setdiff1d(range(80), one.history_of(user)["item"])
        history.loc[hidden, "item"] = unseen[: len(hidden)].astype(np.int32)
    other = replace(one, history=history)
    with build_world(settings, dataset=replace(other, vectors=other.item_vectors)) as twin:
        for name in ("popularity", "appeal", "item_vectors", "user_tastes"):
            assert np.array_equal(getattr(twin.mind.dataset, name), getattr(known, name)), name
        assert twin.base.known.digest == twin.reward.known.digest == known.digest


def test_validation_cases_hide_the_test_items(scenario):
    with build_world(scenario(afl(split="valid", simulated=0))) as world:
        whole = DataSource(world.settings.data).sample(0)
        for user, target in world.split.targets.items():
            assert [*world.history_of(user), target] == whole.history_of(user)["item"].tolist()[:-1]


def test_no_adviser_is_fitted_to_a_warm_ups_target(scenario):
    with build_world(scenario(afl(ratios=[1], simulated=10))) as world:
        assert {case.task for case in world.cases} == {"recommendation", "warm-up"}
        for adviser in (world.base, world.reward):
            assert not any(adviser.known.consumed[case.user, case.target] for case in world.cases)


@pytest.mark.parametrize("seed", range(3))
def test_validation_is_drawn_from_what_the_test_leaves(scenario, seed):
    whole = DataSource(scenario({"data.users": 100, "data.items": 300}).data).sample(0)
    test, valid = (
        FeedbackLoopConfig(split=part, cases=60, simulated=25).divide(whole, Draws(seed)) for part in ("test", "valid")
    )
    assert len(valid.targets) == 60 and valid.held_out.keys() & test.held_out.keys()
    for user in range(100):
        items, left = (data.history_of(user)["item"].tolist() for data in (whole, test.known))
        if user in test.held_out:
            assert [*left, test.warm_ups[user], *test.held_out[user]] == items
        seen = valid.known.history_of(user)["item"].tolist()
        if user in valid.held_out:
            assert len(seen) >= 3 and len(valid.held_out[user]) == 10
            seen += [valid.warm_ups[user], *valid.held_out[user]]
        elif user in valid.targets:
            assert len(seen) >= 3
            seen.append(valid.targets[user])
        assert seen == left[: len(items) - 1]


def test_candidates_and_test_items_are_as_the_paper_defines_them(study):
    result = study(afl(ratios=[1, 3, 9]))
    had = set(result.table("history")[["user", "item"]].itertuples(index=False))
    candidates, predictions = result.table("candidates"), result.table("predictions").query("memory")
    assert (candidates.groupby(["task", "user"])[["target", "suggested"]].sum() == 1).all(axis=None)
    assert (candidates.groupby(["task", "user"])["item"].nunique() == 5).all()
    for table, true in ((candidates, "target"), (predictions, "liked")):
        assert [pair in had for pair in table[["user", "item"]].itertuples(index=False)] == table[true].tolist()
    assert predictions.groupby(["user", "liked"])["item"].nunique().tolist() == [18, 10] * 2
    assert predictions.merge(candidates.query("task == 'warm-up'"), on=["user", "item"]).empty
    for ratio, true in ((1, 10), (3, 5), (9, 2)):
        test = predictions.query("(liked and place < @true) or (not liked and place < 20 - @true)")
        right = (test["liked"] & test["predicted"]).sum()
        precision, recall = right / test["predicted"].sum(), right / (2 * true)
        expected = [precision, recall, 2 * right / (test["predicted"].sum() + 2 * true)]
        assert [final(result, name, f"1:{ratio}") for name in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_both_agents_read_their_memories_and_only_the_recommender_hears_the_base_model(study, serve):
    server = serve(lambda call: at_random(call) | {"verdict": "no", "reason": f'said "by"\n{call.purpose}'})
    result = study(afl(cases=1, simulated=0) | {"mind": server.mind()})
    assert [call.purpose[4:] for call in server.calls] == ["recommend", "judge"] * 2 + ["recommend"]
    for purpose, memories in (("afl_recommend", [0, 1, 2]), ("afl_judge", [0, 1])):
        quoted = json.dumps('said "by" afl_judge')
        assert [prompt.count(quoted) for prompt in prompts(server, purpose)] == memories
    assert ["suggests" in call.prompt for call in server.calls] == [True, False, False, False, False]
    assert ["reward model" in call.prompt for call in server.calls] == [False, True, False, True, False]
    suggested = result.table("candidates").query("suggested")["slot"].item()
    assert f"suggests {'ABCDE'[suggested - 1]}." in server.calls[0].prompt
    assert final(result, "hit@1") == (
        result.table("cases")["item"].iloc[-1] == result.table("candidates").query("target")["item"].item()
    )


def test_ablations_take_the_advice_out_of_the_prompts(study, serve):
    server = serve()
    result = study(
        afl(base=None, reward=None, ratios=[9], simulated=1, cases=1, iterations=1) | {"mind": server.mind()}
    )
    assert not any("model" in call.prompt for call in server.calls)
    assert "hit@1_base" not in set(result.metrics["metric"])


def test_a_yes_ends_the_loop_and_is_remembered_as_a_yes(study, serve):
    server = serve(saying("yes"))
    result = study(afl(ratios=[1, 3, 9], simulated=1, cases=3) | {"mind": server.mind()})
    once = {"afl_recommend": 3, "afl_judge": 3, "afl_warm_up_recommend": 1, "afl_warm_up_judge": 1}
    assert Counter(call.purpose for call in server.calls) == once | {"afl_predict": 28, "afl_predict_alone": 28}
    assert all("You accepted" in prompt for prompt in prompts(server, "afl_predict"))
    assert not any("recommender" in prompt or "offered" in prompt for prompt in prompts(server, "afl_predict_alone"))
    world = result.worlds[0]
    last_known = world.dataset.history_of(world.table("predictions")["user"][0])["item"].iloc[-11]
    for purpose, shown in (("afl_predict_alone", True), ("afl_warm_up_recommend", False)):
        history = re.search("oldest first: (.*)", prompts(server, purpose)[0])[1]
        assert (f'"{world.dataset.titles[last_known]} [' in history) == shown
    assert [final(result, "precision", f"1:{ratio}") for ratio in (1, 3, 9)] == pytest.approx([0.5, 0.25, 0.1])
    assert final(result, "hit@1_gain") == 0 and len(values(result, "hit@1")) == 3


def test_a_planted_position_bias_is_recovered(study, serve):
    arms = {place: {"protocol.placement": place} for place in ("random", "first", "last")}
    arms["alone"] = {"protocol.placement": "first", "protocol.iterations": 1}
    result = study(afl(iterations=2) | {"mind": serve(by_slot([1, 0, 0, 0, 0])).mind(), "arms": arms})
    assert values(result, "top_slot_lift").to_dict("list") == {("random", 0): [5, 5]}
    assert [values(result, "hit@1")[arm, 0].tolist() for arm in list(arms)[1:]] == [[1, 1], [0, 0], [1, 1]]
    assert result.summary.query("metric == 'last_slot_lift'")["high"].isna().all()  # and not a certain zero
    assert values(result, "hit@1_base").nunique(axis=1).item() == 1
    assert result.verdicts.query("arm == 'first' and metric == 'hit@1'")["clear"].item()


@pytest.mark.parametrize("purpose", ["afl_recommend", "afl_judge"])
def test_a_failed_case_is_not_a_miss(study, serve, purpose):
    def answer(call):
        fails = call.purpose == purpose and len(re.search("oldest first: (.*)", call.prompt)[1]) % 2
        return "Hmm." if fails else by_slot([1, 0, 0, 0, 0])(call) | {"verdict": "no"}

    result = study(afl(placement="first") | {"mind": serve(answer).mind(max_failure_rate=1)})
    failed = result.table("cases").query("failed")
    assert 0 < len(failed) < 12 and (failed["round"] == 1).all() and failed["accepted"].isna().all()
    assert values(result, "hit@1").iloc[:, 0].tolist() == [1, 1, 1]
    counts = result.analysis.levels.query("metric == 'hit@1'")["seeds"].tolist()
    assert counts == [12 - len(failed) * (purpose == "afl_recommend"), 12 - len(failed), 12 - len(failed)]
    ends = [result.analysis.result(f"hit@1{ending}", "base") for ending in ("", "_alone", "_base", "_over_base")]
    assert {row["seeds"] for row in ends} == {12 - len(failed)}
    assert ends[0]["mean"] - ends[2]["mean"] == pytest.approx(ends[3]["mean"])


def test_a_failed_prediction_is_neither_right_nor_wrong(study, serve):
    server = serve(
        lambda call: "Hmm." if "predict" in call.purpose and call.luck.random() < 0.5 else saying("yes")(call)
    )
    result = study(afl(ratios=[1], simulated=1, cases=1) | {"mind": server.mind(max_failure_rate=1)})
    assert result.table("predictions").query("liked")["predicted"].isna().any()
    assert final(result, "recall", "1:1") == final(result, "recall_alone", "1:1") == 1


def test_a_run_of_nothing_but_failures_has_no_score(study, serve):
    result = study(afl(cases=2, ratios=[9]) | {"mind": serve(lambda call: "Hmm.").mind(max_failure_rate=1)})
    assert not {"hit@1", "f1"} & set(result.metrics["metric"]) and result.verdicts.empty
    assert "loop" not in " ".join(result.findings)


def test_a_restored_user_agent_keeps_its_memory(scenario):
    settings = scenario(afl(ratios=[1]))
    with build_world(settings) as first, build_world(settings) as second:
        first.step()
        first.step()
        second.restore(json.loads(json.dumps(first.state())))
        for world in (first, second):
            world.recorder.take()
            world.step()
        rows = [world.recorder.take()["predictions"] for world in (first, second)]
    assert rows[0] == rows[1] and first.state() == second.state()


@pytest.mark.parametrize(
    "changes", [afl(cases=4, simulated=0), CURATED | {"data.users": 2}], ids=["protocol", "platform"]
)
def test_concurrency_interruption_and_replay_change_nothing(study, serve, tmp_path, changes):
    server = serve()
    whole = study(changes | {"mind": server.mind(concurrency=64)})
    calls = len(server.calls)
    assert_same_tables(whole, replay(whole.path, tmp_path / "replayed", report=False))
    for seconds in (0, 60):
        server.calls.clear()
        server.answer = lambda call: Fault(401) if len(server.calls) > calls - 1 else at_random(call)
        slow = changes | {"mind": server.mind(concurrency=1), "record.checkpoint_seconds": seconds}
        with pytest.raises(RunStopped):
            study(slow, tmp_path / f"stopped-{seconds}")
        server.answer = at_random
        assert_same_tables(whole, study(slow, tmp_path / f"stopped-{seconds}"))
        assert len(server.calls) <= calls + 2


def test_the_estimate_is_near_the_run(scenario, study, serve):
    server = serve()
    changes = afl(cases=12, simulated=0, iterations=2) | {"mind": server.mind()}
    expected = estimate(scenario(changes)).calls
    assert not server.calls
    study(changes)
    assert expected == pytest.approx(len(server.calls), rel=0.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (afl(ratios=[2]), "a ratio is 1, 3, 4, 9 or 19"),
        (afl(base="sasrek"), "did you mean 'sasrec'"),
        (afl(candidates=100), "fewer candidates"),
        (afl(ratios=[1]) | {"data.history": 8}, "Set protocol.simulated to 0"),
        (afl() | {"data.arrivals": {"total": 5, "per_round": 1}}, "remove data.arrivals"),
    ],
)
def test_what_cannot_run_is_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        study(changes)


def test_an_untimed_log_is_refused(scenario):
    settings = scenario(afl())
    with pytest.raises(InputError, match="timestamps"):
        build_world(settings, dataset=replace(DataSource(settings.data).sample(0), timed=False))


def test_the_shipped_scenario_runs_with_no_key(tmp_path):
    smaller = {"protocol.cases": 60, "protocol.simulated": 3, "protocol.iterations": 2, "data.users": 150}
    result = run(load("afl", smaller | {"data.items": 200}), tmp_path / "run", jobs=1)
    assert "Hit@1 among 20, over 60 users" in (tmp_path / "run/report.html").read_text()
    assert final(result, "hit@1_base") > 1 / 20 and final(result, "precision", "1:1") > 0.5


def test_the_drift_scenario_needs_a_model_and_says_so():
    with pytest.raises(InputError, match="needs a language model: run with --model NAME"):
        load("llm-recommender-drift")
    assert list(load("llm-recommender-drift", model="gpt-4o-mini").arm_settings) == ["als", "afl", "interecagent"]


def curated(server, **recommender):
    return CURATED | {"recommender": CURATED["recommender"] | {"mind": server.mind(max_failure_rate=1)} | recommender}


def test_the_recommender_builds_its_slate_from_the_base_models_candidates(scenario, serve):
    server, users = serve(saying("no")), np.arange(6)
    with build_world(scenario(CURATED | {"recommender": {"kind": "als"}})) as plain:
        pool, titles = plain.recommender.recommend(users, 8, 1), plain.dataset.titles
    with build_world(scenario(curated(server, attempts=3))) as world:
        slates = world.recommender.recommend(users, 4, 1)
    assert Counter(call.purpose for call in server.calls) == {"afl_recommend": 18, "afl_judge": 12}
    assert all(len(set(slate) & set(row)) == 4 for slate, row in zip(slates, pool, strict=True))
    suggested, last = set(), set()
    for call in server.calls:
        shown = dict(re.findall(r'^(\w)\. "(.*) \[', call.prompt, re.MULTILINE))
        if advice := re.search(r"suggests (.*)\.", call.prompt):
            suggested.add(tuple(shown[label] for label in advice[1].split(", ")))
        elif call.prompt.count("They refused") == 2:
            last.add(tuple(shown[label] for label in at_random(call)["ranking"]))
    assert suggested == {tuple(titles[item] for item in row[:4]) for row in pool}
    assert last == {tuple(titles[item] for item in slate) for slate in slates}


@pytest.mark.parametrize("purpose", ["afl_recommend", "afl_judge"])
def test_a_failed_recommender_shows_nothing(study, serve, purpose):
    def answer(call):
        fails = call.purpose == purpose and len(re.search("oldest first: (.*)", call.prompt)[1]) % 2
        return "Hmm." if fails else at_random(call)

    result = study(curated(serve(answer)) | {"protocol.rounds": 1})
    failed = set(result.table("decisions").query("status == 'failed'")["agent"])
    assert 0 < len(failed) < 6
    assert set(result.table("impressions")["user"]) == set(result.table("users")["user"]) - failed


def test_masked_titles_stay_masked_for_the_recommender(study, serve):
    server = serve()
    result = study(curated(server) | {"display.mask_titles": True, "protocol.rounds": 1})
    assert not any(title in call.prompt for title in result.table("items")["title"] for call in server.calls)


def test_the_recommender_knows_nothing_private(scenario):
    def slates(dataset, private):
        with build_world(scenario(CURATED | {"mind.private": private}), dataset=dataset) as world:
            return world.recommender.recommend(np.arange(6), 4, 1).tolist()

    true = DataSource(scenario(CURATED).data).sample(0)
    other = replace(true, tastes=true.tastes[::-1] * 3, items=true.items.assign(appeal=-true.appeal))
    assert slates(true, 0.5) == slates(other, 9.0)


def test_the_recommender_runs_out_of_items_gracefully(study):
    result = study(CURATED | {"data.items": 9, "protocol.rounds": 10, "mind.decline": -50.0})
    picked = pd.concat([result.table("history"), result.table("picks")]).groupby("user")["item"]
    assert (picked.nunique() == 9).all() and (picked.size() == 9).all()


@pytest.mark.real_model
def test_the_loop_runs_against_a_real_server(scenario, llama_server, tmp_path):
    result = run(scenario(afl(cases=3, iterations=2, simulated=0) | {"mind": llama_server}), tmp_path / "run")
    assert result.manifest.status == "done" and result.table("cases").query("round == 1")["item"].notna().sum() == 3
