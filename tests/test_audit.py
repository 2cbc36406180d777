import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from checks import assert_same_tables, recdrift
from loopback import Fault, at_random, by_slot
from recdrift.analysis.audit import _position
from recdrift.analysis.intervals import across_cases
from recdrift.environments.data import DataSource
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import estimate, load, replay, run
from recdrift.simulation import build_world

SMALL = {"data.users": 60, "data.items": 80, "protocol.users": 20, "protocol.slate": 4}


@pytest.fixture
def audit(tmp_path):
    return lambda changes, out="audit": run(load("audit", SMALL | changes), tmp_path / out, report=False)


def estimates(found):
    return found.summary.query("group == 'all'").set_index("metric")


def options(call):
    return dict(re.findall(r"^([A-Z])\. (.*)$", call.prompt, re.MULTILINE))


def test_the_embedding_mind_shows_the_biases_that_it_was_given(audit):
    many = {"data.users": 600, "protocol.users": 600}
    found = audit(many | {"mind": {"position": 1.0, "conformity": 1.0}})
    assert [line.split(":")[0].split(",")[0] for line in found.findings] == [
        *("Above chance", "Its picks depend on position", "Drawn to displayed counts", "No clear gain from titles")
    ]
    blind = audit(many | {"mind": {"taste": 0.0, "appeal": 0.0, "position": 0.0, "conformity": 0.5}}, "blind")
    assert blind.findings[0].startswith("At chance: on this evidence it is unfit to simulate anyone.")
    assert blind.findings[1].startswith("No clear pull to a slot")
    conformity = estimates(blind).loc["conformity"]
    assert 0 < conformity["low"] < 0.5 < conformity["high"] < 1


def test_slates_hold_the_latest_item_among_unseen_ones_and_baselines_have_not_seen_it(audit):
    found = audit({"protocol.users": 60})
    cases, history = found.table("cases").query("condition == 'titles'"), found.table("history")
    latest = history.groupby("user").tail(1)
    pairs = [set(zip(rows["user"], rows["item"], strict=True)) for rows in (cases, history, cases.query("held_out"))]
    assert pairs[0] & pairs[1] == pairs[2] <= set(zip(latest["user"], latest["item"], strict=True))
    known = history.drop(latest.index)["item"].value_counts()
    assert cases["popularity"].tolist() == known.reindex(cases["item"], fill_value=0).tolist()
    assert set(cases.query("held_out")["slot"]) == {1, 2, 3, 4}
    by_user = cases.groupby("user")
    top = cases.assign(top=cases["popularity"] == by_user["popularity"].transform("max")).query("top")
    expected = {
        "hit_rate": cases.query("held_out")["picked"].mean(),
        "popularity_hit_rate": top.groupby("user")["held_out"].mean().mean(),
        "embedding_hit_rate": cases.loc[by_user["likeness"].idxmax(), "held_out"].mean(),
    }
    assert estimates(found)["mean"][list(expected)].to_dict() == pytest.approx(expected)
    harder = audit({"protocol.users": 60, "protocol.others": "popular"}, "harder")
    assert estimates(harder)["mean"]["popularity_hit_rate"] < expected["popularity_hit_rate"] - 0.1


def test_neither_a_baseline_nor_the_mind_knows_the_true_tastes():
    settings = load("audit", SMALL)
    demo, seen = DataSource(settings.data).sample(0), []
    for dataset in (demo, replace(demo, tastes=-demo.tastes, items=demo.items.assign(appeal=-demo.appeal))):
        with build_world(settings, dataset=dataset) as world:
            world.step()
            seen.append([piece.to_pydict() for piece in world.recorder.take()["cases"]])
    assert seen[0] == seen[1]


def test_a_model_that_picks_by_slot_is_called_unfit_and_sees_no_answer(audit, serve):
    server = serve(by_slot([0, 0, 0, 1]))
    found = audit({"mind": server.mind()})
    assert "unfit to simulate anyone" in found.findings[0] and "slot 4, takes 1.00" in found.findings[1]
    titles = found.table("items").set_index("item")["title"]
    for call in server.calls:
        assert (
            list(call.schema["properties"]) == ["choice"] and "none" not in call.schema["properties"]["choice"]["enum"]
        )
        memory = call.prompt.partition("Options:")[0]
        assert not any(
            re.search(re.escape(line.split('"')[1]) + r"(;|\.| \d/5)", memory) for line in options(call).values()
        )
    assert sum(not any(title in call.prompt for title in titles) for call in server.calls) == 20
    assert sum("chosen by" in call.prompt for call in server.calls) == 20
    assert estimate(load("audit", SMALL | {"mind": server.mind()})).calls == len(server.calls) == 60


def test_a_model_that_knows_titles_and_follows_counts_is_found_out(audit, serve):
    cases = (known := audit({}, "known")).table("cases").query("held_out").merge(known.table("items"), on="item")

    def answer(call):
        shown = options(call)
        if counts := re.findall(r"chosen by (\d+)", call.prompt):
            return {"choice": list(shown)[np.argmax([int(count) for count in counts])]}
        answers = [label for label, line in shown.items() if line.split('"')[1] in set(cases["title"])]
        return {"choice": answers[0]} if answers else at_random(call)

    found = audit({"mind": serve(answer).mind(), "protocol.prompt": "short"})
    assert [line.split(":")[0] for line in found.findings[2:]] == ["Drawn to displayed counts", "Titles help"]


def test_a_model_that_never_misses_has_no_interval_and_is_above_chance(audit, serve):
    cases = (known := audit({}, "known")).table("cases").query("condition == 'titles'")
    cases = cases.merge(known.table("items"), on="item")
    answers = {
        tuple(rows.sort_values("slot")["title"]): "ABCD"[rows.query("held_out")["slot"].item() - 1]
        for _, rows in cases.groupby("user")
    }

    def answer(call):
        return {"choice": answers.get(tuple(line.split('"')[1] for line in options(call).values()), "A")}

    found = audit({"mind": serve(answer).mind(), "protocol.prompt": "short"})
    assert found.findings[0].startswith("Above chance") and "for 1.00 of 20 users" in found.findings[0]


def test_a_failed_decision_is_no_miss(audit, serve):
    server = serve(lambda call: "no" if "chosen by" in call.prompt or "Drama" in call.prompt else {"choice": "A"})
    found = audit({"mind": server.mind(max_failure_rate=1.0)})
    cases = found.table("cases").query("condition == 'titles' and held_out").dropna(subset="picked")
    assert 1 < len(cases) < 20
    assert estimates(found)["mean"]["hit_rate"] == cases["picked"].mean()
    assert estimates(found)["mean"]["top_slot_lift"] == 4
    assert not {"conformity", "top_count_lift"} & set(found.summary["metric"])


def test_an_audit_resumes_extends_and_replays_without_paying_twice(audit, serve, tmp_path):
    server = serve(lambda call: Fault(401) if len(server.calls) == 30 else at_random(call))
    slow = {"mind": server.mind(concurrency=1), "record.checkpoint_seconds": 0}
    with pytest.raises((RunStopped, InputError)):
        audit(slow)
    audit(slow)
    extended = audit(slow | {"protocol.users": 40})
    assert len(server.calls) == 120 + 1
    assert_same_tables(extended, audit({"mind": server.mind(concurrency=64), "protocol.users": 40}, "at once"))
    assert_same_tables(extended, replay(extended.path, tmp_path / "again", report=False))


def test_arms_are_compared_user_by_user(audit):
    arms = {"good": {}, "same": {}, "blind": {"mind.taste": 0.0, "mind.appeal": 0.0}}
    found = audit({"arms": arms, "protocol.users": 60, "seeds": 2, "data.seed": 0})
    hits = found.verdicts.query("metric == 'hit_rate'").set_index("arm")
    assert hits["clear"].to_dict() == {"same": False, "blind": True} and hits["seeds"].max() <= 60


def test_a_slot_bias_that_takes_several_seeds_to_show_is_found(audit):
    weak = {"taste": 0.0, "appeal": 0.0, "position": 0.3}
    for data in ({}, {"data.seed": 0}):
        found = audit(data | {"seeds": 10, "protocol.users": 60, "mind": weak}, f"audit-{len(data)}")
        assert found.findings[1].startswith("Its picks depend on position: the favourite, slot 1")


def test_conformity_rests_on_every_seed_of_the_demo(audit):
    one, four = (estimates(audit({"seeds": n, "protocol.users": 60}, f"seeds-{n}")).loc["conformity"] for n in (1, 4))
    assert four["high"] - four["low"] < 0.7 * (one["high"] - one["low"])


@pytest.mark.parametrize(
    ("picks", "verdict"),
    [
        ([8, 4, 4, 4, 0], "No clear pull to a slot"),
        ([250, 250, 250, 250, 150], "Its picks depend on position: the favourite, slot 1, takes 0.217"),
    ],
)
def test_a_position_verdict_is_borne_out_by_an_interval_that_it_states(picks, verdict):
    chosen = np.repeat(range(5), picks)
    shares = pd.DataFrame({str(slot + 1): 1.0 * (chosen == slot) for slot in range(5)})
    scores = (
        shares.rename_axis("case").reset_index().melt("case", var_name="group").assign(arm="a", round=1, metric="m")
    )
    said = _position({row["group"]: row for row in across_cases(scores).to_dict("records")}, np.array(picks))
    assert said.startswith(verdict) and ("slot 5 takes 0.130" in said) == ("depend" in verdict)


@pytest.mark.parametrize(
    "protocol",
    [
        {"kind": "audit", "users": 20},
        {"kind": "afl", "iterations": 1, "candidates": 5, "simulated": 0},
        {"kind": "agentcf", "sweeps": 1, "draws": 1},
        {"kind": "interecagent", "evaluation": "retrieval", "system": "popularity"},
    ],
    ids=lambda protocol: protocol["kind"],
)
def test_each_seed_of_the_demo_has_other_people_under_the_same_ids(study, serve, protocol):
    changes = {"protocol": protocol, "seeds": 2, "data.users": 20}
    changes |= {"mind": serve().mind()} if protocol["kind"] == "interecagent" else {}
    apart, same = (study(changes | data).analysis.levels["seeds"].max() for data in ({}, {"data.seed": 0}))
    assert same <= 20 < apart


def test_too_few_users_are_refused(audit):
    with pytest.raises(InputError, match="needs 20 users"):
        audit({"data.history": 1})


def test_the_command(tmp_path):
    done = recdrift("audit", "--set", "protocol.users=40", "--out", "here")
    assert done.returncode == 0 and "held-out item" in done.stdout
    assert "popularity baseline" in (tmp_path / "here" / "report.html").read_text()


@pytest.mark.real_model
def test_a_real_model_answers_every_case(audit, llama_server):
    found = audit({"mind": llama_server, "protocol.prompt": "short", "protocol.slate": 2})
    assert found.table("cases")["picked"].sum() == 60
