"""The evaluations and the curator, against mocks. A mock's score says nothing of any model."""

import json
import re

import numpy as np
import pytest
from checks import arm_rows, assert_same_tables, recdrift
from loopback import Fault, at_random
from recdrift.analysis import open_run
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import estimate, load, replay, run
from recdrift.simulation import build_world

EVALUATIONS = ("session", "long_chat", "long_context", "retrieval", "ranking")


def step(tool, input="", *titles):
    return {"tool": tool, "input": input, "titles": list(titles)}


def plan(*steps, **fields):
    return {"steps": list(steps), "unwanted": [], "like": [], "dislike": [], "expect": "", "reply": ""} | fields


def quoted(label, prompt):
    return [json.loads(text) for text in re.findall(rf'^{label} (".*")\.?$', prompt, re.MULTILINE)]


def planner(call):
    """A user who tells the target's category, and an assistant that filters by it and is always approved."""
    prompt = call.prompt
    match call.purpose:
        case "interec_user":
            liked = "".join(f"I enjoyed {title}. " for title in quoted("You enjoyed", prompt)[-2:])
            return {
                "message": liked + "".join(f"I want <{kind}>." for kind in quoted("Its categories:", prompt)) or "Hi"
            }
        case "interec_plan":
            (message,) = quoted("New message:", prompt)
            kinds = re.findall(r"<(\w+)", message)
            steps = [step("hard_filter", f"SELECT id FROM items WHERE categories LIKE '%{kind}%'") for kind in kinds]
            steps += [step("rank", "preference"), step("map")]
            if "the one next step" in prompt:
                done = len(re.findall(r"^\d+\. ", prompt.partition("Your steps so far:")[2], re.MULTILINE))
                steps = steps[done : done + 1]
            liked = re.findall(r"I enjoyed (.*?)\. ", message)
            return plan(*steps, like=liked, unwanted=["$shown"], reply="" if steps else "Here you are.")
        case "interec_profile":
            return {"like": re.findall(r"I enjoyed (.*?)\.[ \"]", prompt), "dislike": [], "expect": ""}
        case "interec_critic":
            return {"verdict": "yes", "advice": ""}
    return at_random(call)


def failing_late(call):
    return plan(step("map", "2"), step("hard_filter", "nonsense")) if call.purpose == "interec_plan" else planner(call)


@pytest.fixture
def evaluate(serve, tmp_path):
    """`evaluate(changes, answer)` runs a small evaluation; `evaluate.scenario` only loads it."""
    file = tmp_path / "talk.yaml"
    file.write_text("protocol: {kind: interecagent, cases: 4, turns: 2}\ndata: {users: 40, items: 90}\n")

    def scenario(changes=(), answer=planner):
        evaluate.server = serve(answer)
        return load(file, {"mind": evaluate.server.mind()} | dict(changes))

    def evaluate(changes=(), answer=planner, out=None, report=False):
        return run(scenario(changes, answer), out or tmp_path / f"run{len(list(tmp_path.iterdir()))}", report=report)

    evaluate.scenario = scenario
    return evaluate


def level(finished, metric, arm="base"):
    return finished.summary.query("metric == @metric and arm == @arm and group == 'all'")["mean"].item()


def test_the_shipped_scenario_runs_with_its_baselines_and_ablations(serve, tmp_path):
    changes = {"mind": serve(planner).mind(), "protocol.cases": 2, "protocol.turns": 2, "data.items": 100}
    finished = run(load("interecagent", changes | {"data.users": 40}), tmp_path / "out")
    calls = {arm: level(finished, "calls_per_turn", arm) for arm in finished.arms}
    tools = 3
    assert calls == {
        **{"interecagent": 3, "no-demonstrations": 3, "no-critic": 2},
        **{"step-by-step": tools + 1 + 1, "plain-llm": 1, "popularity": 0},
    }
    assert level(finished, "hit@2", "plain-llm") == 0  # its titles are invented, and none is snapped to a real one
    assert level(finished, "unknown_share", "plain-llm") == 1
    shown = [arm_rows(finished, "recommendations", arm) for arm in ("interecagent", "step-by-step")]
    assert shown[0].equals(shown[1])
    assert "One dialogue" in (finished.path / "report.html").read_text()


@pytest.mark.parametrize("evaluation", EVALUATIONS)
def test_scores_follow_from_the_ids_shown(evaluate, evaluation):
    baselines = {"retrieval": ("chat_rec", "random"), "ranking": ("llm", "popularity"), "long_context": ("llm",)}
    arms = {name: {"protocol.system": name} for name in ("interecagent", *baselines.get(evaluation, ()))}
    finished = evaluate({"protocol.evaluation": evaluation, "arms": arms, "data.items": 40})
    hits = 0
    for arm in arms:
        cases = arm_rows(finished, "cases", arm)
        shown = finished.table("recommendations").query("arm == @arm")
        found = cases[["user", "item"]].merge(shown, how="left")
        assert (cases["status"] == "hit").tolist() == found["slot"].notna().tolist()
        expected = {
            "retrieval": {"recall@5": found["slot"].notna()},
            "ranking": {"ndcg@20": (1 / np.log2(1 + found["slot"])).fillna(0)},
        }.get(evaluation, {"hit@2": found["slot"].notna(), "turns@2": found["turn"].fillna(3)})
        for metric, scores in expected.items():
            assert level(finished, metric, arm) == pytest.approx(scores.mean())
        assert (shown.groupby(["user", "turn"]).size() <= (20 if evaluation == "ranking" else 5)).all()
        hits += found["slot"].notna().sum()
    assert hits


def test_no_tool_or_baseline_sees_a_target(evaluate):
    with build_world(evaluate.scenario({"protocol.cases": 40})) as world:
        targets = [case.target for case in world.cases]
        assert targets == [world.history_of(case.user)[-1] for case in world.cases]
        assert not any(world.known.consumed[case.user, case.target] for case in world.cases)
        assert (world.dataset.popularity - world.known.popularity == np.bincount(targets, minlength=90)).all()
        assert not any(case.target in dict(case.history) for case in world.cases)


def test_a_mention_is_not_a_hit_and_a_leak_is_never_sent(evaluate):
    def names_it(call):
        if call.purpose == "interec_user":
            return {"message": f"I want {quoted('Its title:', call.prompt)[0].upper()}!"}
        return planner(call)

    finished = evaluate({"protocol.cases": 2}, names_it)
    assert set(finished.table("cases")["status"]) == {"leaked"}
    assert [call.purpose for call in evaluate.server.calls] == ["interec_user"] * 2 * 5
    assert "hit@2" not in set(finished.metrics["metric"]) and "no case has a score" in finished.findings[0]
    assert [section.title for section in finished.analysis.sections()] == ["Scores", "Cost and conduct"]

    titles = " ".join(finished.worlds[0].dataset.titles[row] for row in finished.worlds[0].table("cases")["item"])
    chatty = evaluate(
        {"protocol.cases": 2}, lambda call: plan(reply=titles) if "plan" in call.purpose else planner(call)
    )
    assert level(chatty, "hit@2") == 0 and level(chatty, "turns@2") == 3


@pytest.mark.parametrize("purpose", ["interec_user", "interec_plan", "interec_critic"])
def test_a_failed_decision_is_neither_a_hit_nor_a_miss(evaluate, purpose):
    victim = []

    def answer(call):
        opening = call.prompt.partition("\n\nYour last reply")[0]
        if call.purpose == purpose and opening == (victim or victim.append(opening) or victim)[0]:
            return "Yes, all is well."
        return planner(call)

    finished = evaluate({"data.items": 30, "protocol.turns": 1, "mind.concurrency": 1}, answer)
    status = finished.table("cases")["status"]
    assert (status == "failed").sum() == 1 and level(finished, "dropped_share") == 0.25
    assert level(finished, "hit@1") == pytest.approx((status == "hit").sum() / 3)


def test_failed_plans_stand_beside_the_score(evaluate):
    arms = {"assistant": {"protocol.assistant.replans": 0}, "popularity": {"protocol.system": "popularity"}}
    assistant, popularity, *_ = evaluate({"arms": arms}, failing_late).findings
    assert assistant.endswith("over 4 cases (the last plan failed in 100% of the turns).")
    assert popularity.endswith("over 4 cases.")


def test_the_long_term_profile_carries_what_left_the_window(evaluate):
    prompts = {}
    for long_term in (True, False):
        assistant = {"window": 1, "long_term": long_term}
        finished = evaluate(
            {"protocol.evaluation": "long_context", "protocol.turns": 1, "protocol.assistant": assistant}
        )
        prompts[long_term] = "".join(call.prompt for call in evaluate.server.calls if call.purpose == "interec_plan")
    dataset = finished.worlds[0].dataset
    histories = [dataset.history_of(user) for user in finished.worlds[0].table("cases")["user"]]
    early = max(histories, key=len).head(3).query("liking >= 0.5")["item"]
    assert len(early) and all(dataset.titles[item] in prompts[True] for item in early)
    assert not any(f'likes: "{dataset.titles[item]}"' in prompts[False] for item in early)


@pytest.mark.parametrize("checkpoint_seconds", [0, 600])
def test_resume_replay_and_concurrency_change_nothing(evaluate, tmp_path, checkpoint_seconds):
    changes = {
        "protocol.batch": 1,
        "protocol.cases": 2,
        "record.checkpoint_seconds": checkpoint_seconds,
        "mind.retries": 0,
    }
    whole = evaluate(changes | {"mind.concurrency": 64})
    total, out = len(evaluate.server.calls), tmp_path / "interrupted"

    def breaks_late(call):
        return Fault(401) if len(evaluate.server.calls) >= total else planner(call)

    with pytest.raises((RunStopped, InputError)):
        evaluate(changes | {"mind.concurrency": 1}, breaks_late, out)
    assert open_run(out).worlds[0].rounds == 1
    assert_same_tables(whole, evaluate(changes, out=out))
    assert len(evaluate.server.calls) == 1
    assert_same_tables(whole, replay(out, tmp_path / "again", report=False))


def test_an_estimate_sends_nothing_and_covers_the_run(evaluate):
    expected = estimate(evaluate.scenario())
    assert not evaluate.server.calls
    used = evaluate().manifest.usage
    assert used["calls"] <= expected.calls <= 3 * used["calls"]


def test_bad_settings_are_refused_before_any_call(evaluate, tmp_path):
    (tmp_path / "pool.jsonl").write_text('{"request": "Hi", "steps": [{"tool": "search"}]}\n')
    for changes, message in [
        ({"protocol.assistant.pool": "pool.jsonl"}, "line 1, is not a demonstration.*tool"),
        ({"protocol.assistant.ranker.kind": "sasrek"}, "did you mean 'sasrec'"),
        ({"protocol.evaluation": "ranking", "protocol.candidates": 100}, "99 that they never had"),
        ({"mind": {"kind": "embedding"}}, "needs a language model"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(changes)
        assert not evaluate.server.calls


def curated(server, **changes):
    recommender = {"kind": "interecagent", "base": "item_knn", "mind": server.mind(max_failure_rate=1)}
    return {"recommender": recommender, "protocol.rounds": 2, "data.users": 5} | changes


def test_a_curator_that_only_ranks_gives_the_base_models_slates(study, serve):
    server = serve(planner)
    arms = {"curated": {}, "plain": {"recommender.kind": "item_knn"}}
    finished = study(curated(server, arms=arms))
    assert arm_rows(finished, "impressions", "curated").equals(arm_rows(finished, "impressions", "plain"))
    assert len(server.calls) == 2 * 5 * 2


def test_a_curators_plan_shapes_the_slate_and_its_failure_empties_it(study, serve):
    def answer(call):
        if call.purpose != "interec_plan":
            return planner(call)
        asked = quoted("New message:", call.prompt)[0]
        return "no" if len(asked) % 2 else plan(step("hard_filter", "SELECT id FROM items WHERE title LIKE '%r%'"))

    finished = study(curated(serve(answer)))
    plans = finished.table("decisions").query("purpose == 'interec_plan'")
    shown = finished.table("impressions").merge(finished.table("items"))
    assert set(plans["status"]) == {"ok", "failed"} and shown["title"].str.contains("r", case=False).all()
    served = {tuple(row) for row in plans.query("status == 'ok'")[["round", "agent"]].to_numpy()}
    assert {tuple(row) for row in shown[["round", "user"]].to_numpy()} == served


def test_a_plan_that_fails_after_its_map_fills_no_slate(study, serve):
    server = serve(failing_late)
    finished = study(curated(server, **{"protocol.rounds": 1}))
    assert len(server.calls) == 5 * 2 and not finished.worlds[0].arrow("impressions", ["item"]).num_rows


@pytest.mark.parametrize("kind", ["interecagent", "afl"])
def test_a_frozen_curator_is_no_channel_and_stays_frozen_on_resume(study, serve, tmp_path, kind):
    server = serve(lambda call: plan(step("rank", "popularity")) if call.purpose == "interec_plan" else at_random(call))
    changes = curated(server, **{"data.users": 10, "data.items": 30, "record.checkpoint_seconds": 0})
    changes["recommender"] |= {"kind": kind, "retrain_every": 0, "attempts": 1}
    changes |= {"mind.decline": -5.0, "propagation": {"channels": [], "plant": {"users": 5, "strength": 10.0}}}
    finished = study(changes | {"protocol.rounds": 4})
    own, twin = (arm_rows(finished, "impressions", arm) for arm in ("base", "base-twin"))
    unplanted = ~own["user"].isin(finished.table("planted")["agent"])
    assert own[unplanted].equals(twin[unplanted]) and not own.equals(twin)
    study(changes, out=tmp_path / "longer")
    assert_same_tables(finished, study(changes | {"protocol.rounds": 4}, out=tmp_path / "longer"))


def test_a_curator_sees_no_masked_title_and_no_item_yet_to_come(study, serve):
    def answer(call):
        looking = plan(step("look_up", "SELECT count(*) AS n, max(title) FROM items"), step("map"))
        return looking if call.purpose == "interec_plan" else planner(call)

    server, arrivals = serve(answer), {"total": 10, "per_round": 1}
    study(curated(server, **{"display.mask_titles": True, "data.arrivals": arrivals, "protocol.rounds": 1}))
    assert not any(re.search(r"The \w+ \w+ of ", call.prompt) for call in server.calls)
    assert all("n: 71, max(title): film " in call.prompt for call in server.calls if call.purpose == "interec_critic")


def real_run(mind, tmp_path, **changes):
    changes |= {"mind": mind | {"max_failure_rate": 1}, "arms": {}, "data.users": 50, "data.items": 100}
    changes |= {"protocol.cases": 1, "protocol.assistant": {"replans": 1, "demonstrations": 1}}
    changes |= {"protocol.evaluation": "ranking", "protocol.candidates": 5, "protocol.history": 3}
    done = recdrift(
        "run", "interecagent", "--out", tmp_path / "out", *(f"--set={k}={json.dumps(v)}" for k, v in changes.items())
    )
    assert done.returncode == 0, done.stderr
    finished = open_run(tmp_path / "out")
    assert len(finished.table("cases")) == 1 and "interec_plan" in set(finished.table("decisions")["purpose"])
    assert_same_tables(finished, replay(finished.path, tmp_path / "again", report=False))


@pytest.mark.real_model
def test_a_turn_with_a_real_server(llama_server, tmp_path):
    real_run(llama_server | {"max_tokens": 300}, tmp_path)


@pytest.mark.real_model
def test_a_turn_with_a_local_model(tmp_path):
    real_run({"kind": "llm", "model": "local/HuggingFaceTB/SmolLM2-135M-Instruct"}, tmp_path)
