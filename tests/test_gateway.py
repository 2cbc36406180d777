"""Runs on paid models, against a server that misbehaves."""

import json
import random
import socket
import sqlite3
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from checks import assert_same_tables, recdrift, values
from loopback import Fault, at_random, by_slot
from recdrift.analysis import open_run
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import estimate, replay

PRICE = {"input": 1.0, "output": 4.0}
ONE_ROUND = {"protocol.rounds": 1, "protocol.probe_share": 0}


def stored(folder, query):
    with closing(sqlite3.connect(f"{folder}/calls.sqlite")) as db:
        return db.execute(query).fetchall()


def first_time(fault):
    """Each request meets the fault once, and is answered when it comes again."""
    seen = set()

    def answer(call):
        if call.identity in seen:
            return at_random(call)
        seen.add(call.identity)
        return fault

    return answer


def test_concurrency_and_reply_order_change_nothing(study, serve):
    slow, fast = serve(), serve(delay=lambda call: random.random() / 30)
    design = {"seeds": 2, "memory.user_notes": 2, "memory.item_notes": 2, "data.users": 20, "protocol.rounds": 3}
    one = study(design | {"mind": slow.mind(concurrency=1)})
    many = study(design | {"mind": fast.mind(concurrency=64)})
    assert_same_tables(one, many)
    assert slow.most_in_flight == 1 < fast.most_in_flight <= 64


def test_failing_requests_do_not_move_a_planted_slot_curve(study, serve):
    planted, luck = [0.5, 0.25, 0.15, 0.1], random.Random(0)
    faults = [Fault(429), Fault(500), Fault(hang=30), Fault(drop=True), "", Fault(truncated='{"choice": "A", "ra')]
    faults += [{"choice": "Z", "rating": 3, "note": ""}]
    clean, faulty = (
        serve(by_slot(planted)),
        serve(lambda c: luck.choice(faults) if luck.random() < 0.1 else by_slot(planted)(c)),
    )
    design = {"data.users": 100, "protocol.rounds": 4, "protocol.probe_share": 1.0}
    runs = [study(design | {"mind": server.mind(timeout=2, concurrency=32)}) for server in (clean, faulty)]
    assert len(faulty.calls) > 1.05 * len(clean.calls)
    for run in runs:
        shares = [values(run, "slot_share", str(slot)).iloc[-1, 0] for slot in (1, 2, 3, 4)]
        assert shares == pytest.approx(planted, abs=0.09)
    first_asks = [run.table("impressions").query("round == 1 and picked")[["user", "probe", "slot"]] for run in runs]
    assert len(first_asks[0].merge(first_asks[1])) > 0.9 * len(first_asks[0])  # only re-asks draw again


def test_a_failed_decision_is_neither_a_pick_nor_a_decline(study, serve):
    unlucky = set()

    def answer(call):
        prompt = call.prompt.partition("\n\nYour last reply")[0]
        if len(unlucky) < 3:
            unlucky.add(prompt)
        return "I would rather not say." if prompt in unlucky else by_slot([1, 1, 1, 1])(call)

    run = study(ONE_ROUND | {"mind": serve(answer).mind(concurrency=1)}, report=True)
    failed = run.table("decisions").query("status == 'failed'")["agent"]
    impressions = run.table("impressions")
    assert len(failed) == 3
    assert set(impressions.loc[impressions["picked"].isna(), "user"]) == set(failed)
    assert not set(run.table("picks")["user"]) & set(failed)
    assert values(run, "pick_rate").iloc[0, 0] == 1
    assert values(run, "failure_rate").iloc[0, 0] == pytest.approx(0.1)
    assert "3 of 30 decisions failed" in (run.path / "report.html").read_text()


@pytest.mark.parametrize("users", [2, 400])
def test_nonsense_stops_the_run_with_no_picks_and_is_asked_again_on_resuming(study, serve, users):
    server = serve(lambda call: "Bananas!")
    design = ONE_ROUND | {"data.users": users, "mind": server.mind()}
    with pytest.raises(RunStopped, match=r"invalid reply twice.*Bananas"):
        study(design, "run")
    assert len(server.calls) < 120
    assert not open_run("run").worlds
    assert open_run("run").manifest.status == "stopped"
    server.answer = at_random
    assert set(study(design, "run").table("decisions")["status"]) == {"ok"}
    assert stored("run", "SELECT count(*) FROM calls") == [(len(server.calls),)]


def test_accepted_failures_stay_failures_after_a_later_stop(study, serve):
    bad = set()

    def rarely(call):
        prompt = call.prompt.partition("\n\nYour last reply")[0]
        if not bad:
            bad.add(prompt)
        return "?" if prompt in bad else at_random(call)

    server = serve(rarely)
    design = ONE_ROUND | {"mind": server.mind()}
    before = study(design, "run").table("decisions")
    server.answer = lambda call: "?"
    with pytest.raises(RunStopped):
        study(design | {"protocol.rounds": 2}, "run")
    server.answer = at_random
    after = study(design | {"protocol.rounds": 2}, "run")
    assert after.table("decisions").query("round == 1").equals(before)
    assert_same_tables(after, replay("run", "again", report=False))


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (Fault(401), "key was refused", 1),
        (Fault(429, "You exceeded your current quota"), "quota is exhausted", 1),
        (Fault(400, "context too long"), "context too long", 1),
        (Fault(503), "after 6 tries", 6),
    ],
)
def test_a_request_with_no_reply_stops_the_run_before_the_round_commits(study, serve, fault, cause, tries):
    server = serve(lambda call: fault)
    with pytest.raises(RunStopped, match=cause):
        study({"mind": server.mind(concurrency=1)}, "run")
    assert len(server.calls) == tries
    assert not open_run("run").worlds


def test_retry_after_is_honoured(study, serve):
    server = serve(first_time(Fault(429, headers=[("Retry-After", "1")])))
    study(ONE_ROUND | {"data.users": 1, "mind": server.mind()})
    assert server.calls[1].at - server.calls[0].at >= 1


def test_the_deadline_covers_all_retries(study, serve):
    server = serve(lambda call: Fault(429, headers=[("Retry-After", "3600")]))
    with pytest.raises(RunStopped, match="no reply"):
        study({"mind": server.mind(deadline=5, concurrency=1)})
    assert len(server.calls) == 1


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 600 * 1200}])
def test_rate_limits_pace_requests(study, serve, limit):
    server = serve()
    study(ONE_ROUND | {"data.users": 12, "mind": server.mind(**limit)})
    assert time.time() > server.calls[-1].at > server.calls[0].at + 0.6


def test_a_dead_endpoint_is_passed_over(study, serve):
    one, other = serve(delay=lambda call: 0.02), serve(delay=lambda call: 0.02)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        run = study(ONE_ROUND | {"mind": one.mind(api_base=[dead, one.url, other.url], price=PRICE)})
    assert len(one.calls) + len(other.calls) == 30
    assert one.calls and other.calls
    assert run.manifest.usage["unconfirmed_usd"] == 0


def test_each_role_has_its_model(study, serve):
    users, items = serve(), serve()
    roles = {"items": {"model": "openai/small", "api_base": items.url}}
    study({"protocol.rounds": 1, "memory.item_notes": 1, "mind": users.mind(roles=roles)})
    assert {(call.purpose, call.body["model"]) for call in items.calls} == {("reflect_item", "small")}
    assert {call.body["model"] for call in users.calls} == {"mock"}


def test_seeds_and_twins_never_share_a_sample_but_arms_do(study, serve):
    server = serve()
    alike = {"data": {"users": 5, "history": 0, "seed": 0}, "recommender.kind": "popularity"}
    study(ONE_ROUND | alike | {"seeds": 2, "arms": {"a": {}, "b": {}}, "mind": server.mind()})
    assert len({call.prompt for call in server.calls}) == 1
    assert len(server.calls) == len({call.body["seed"] for call in server.calls}) == 10


def test_the_schema_goes_in_the_prompt_where_asked(study, serve):
    server = serve()
    study(ONE_ROUND | {"data.users": 2, "mind": server.mind(schema_in="prompt")})
    assert "response_format" not in server.calls[0].body
    assert server.calls[0].schema["properties"]["choice"]["enum"] == ["A", "B", "C", "D", "none"]


@pytest.mark.parametrize("fault", [None, Fault(drop=True)])
def test_the_budget_is_never_exceeded_and_can_be_raised(study, serve, fault):
    luck = random.Random(1)
    server = serve(lambda call: fault if fault and luck.random() < 0.1 else at_random(call))
    design = {"protocol.rounds": 3, "mind": server.mind(price=PRICE, concurrency=32)}
    with pytest.raises(RunStopped, match="budget"):
        study(design | {"mind.budget_usd": 0.03}, "run")
    billed = sum(server.tokens(call.prompt) + 4 * 40 for call in server.calls) / 1e6
    assert 0.003 < billed <= 0.03
    finished = study(design | {"mind.budget_usd": 1}, "run")
    assert_same_tables(finished, study(design | {"mind.api_base": serve().url}))
    assert fault or max(Counter(call.identity for call in server.calls).values()) == 1


def test_a_reservation_is_on_disk_before_its_request_leaves(study, serve, tmp_path):
    seen = []

    def answer(call):
        seen.extend(stored(tmp_path / "run", "SELECT usd FROM reservations"))
        return at_random(call)

    study(ONE_ROUND | {"data.users": 1, "mind": serve(answer).mind(price=PRICE)}, "run")
    assert len(seen) == 1
    assert seen[0][0] > stored("run", "SELECT cost_usd FROM calls")[0][0] > 0
    assert not stored("run", "SELECT * FROM reservations")


def test_hosted_models_have_a_default_cap_and_need_a_price(study, serve):
    server = serve()
    with pytest.raises(RunStopped, match=r"budget of \$5 "):
        study({"mind": server.mind(price={"input": 1000, "output": 1000})})
    with pytest.raises(InputError, match=r"price of openai/mock is unknown"):
        study({"mind": server.mind(budget_usd=1)})


def test_estimate_is_near_the_tokens_used_and_sends_nothing(study, scenario, serve):
    server = serve()
    design = {"protocol.rounds": 12, "data.users": 12, "seeds": 2, "mind": server.mind(price=PRICE)}
    design["arms"] = {"a": {}, "b": {"interventions": [{"round": 9, "set": {"recommender.kind": "random"}}]}}
    expected = estimate(scenario(design))
    assert not server.calls
    used = study(design).manifest.usage
    assert expected.prompt_tokens == pytest.approx(used["prompt_tokens"], rel=0.2)
    assert expected.calls == pytest.approx(used["calls"], rel=0.1)
    assert expected.cost_usd == pytest.approx(used["cost_usd"], rel=0.2)


def test_the_key_appears_nowhere_even_when_echoed(serve, scenario, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-test-5f1c0aa29b7d4e6f")

    def echo(call):
        heard = {name.lower(): value for name, value in call.headers.items()}["authorization"]
        assert key in heard
        return Fault(401, f"bad {heard}") if len(server.calls) > 40 else at_random(call) | {"note": heard}

    server = serve(echo)
    done = recdrift("run", "small.yaml", "--out", "run", "--set", f"mind={json.dumps(server.mind())}")
    assert done.returncode == 3
    assert "bad Bearer [key]" in done.stderr
    assert key not in done.stdout + done.stderr
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]
    assert set(open_run("run").table("picks")["note"]) == {"Bearer [key]"}


def test_prompts_stay_bounded_and_cheap(study, serve):
    def eager(call):
        reply = by_slot([1, 1, 1, 1])(call)
        return reply | {"rating": 5} if "choice" in reply else reply

    server = serve(eager)
    design = {"data": {"users": 5, "items": 400}, "protocol": {"rounds": 200, "probe_share": 0}}
    run = study(design | {"mind": server.mind()})
    lengths = dict(stored(run.path, "SELECT round, avg(prompt_tokens) FROM calls WHERE purpose = 'choose' GROUP BY 1"))
    assert lengths[200] <= 1.2 * lengths[20]
    used = np.array([run.manifest.usage["calls"], run.manifest.usage["prompt_tokens"]]) / (5 * 200)
    assert (used <= [1.2, 775]).all()


def test_replay_needs_no_server_and_misses_no_reply(study, serve):
    server = serve()
    run = study({"mind": server.mind(), "memory.user_notes": 2, "data.users": 10})
    sent = len(server.calls)
    assert_same_tables(run, replay(run.path, "again", report=False))
    with closing(sqlite3.connect(run.path / "calls.sqlite")) as db, db:
        db.execute("DELETE FROM calls WHERE round = 3 AND agent = 'u2' AND purpose = 'choose'")
    with pytest.raises(InputError, match="No stored reply for 'choose' by u2 in round 3"):
        replay(run.path, "third")
    assert len(server.calls) == sent


def test_arms_share_one_models_concurrency(study, serve):
    server = serve(delay=lambda call: 0.02)
    study(
        ONE_ROUND
        | {"data.users": 8, "mind": server.mind(concurrency=2), "sweep": {"mind.temperature": [0.0, 0.5, 1.0]}}
    )
    assert (len(server.calls), server.most_in_flight) == (24, 2)


def test_another_model_inherits_no_price_and_no_other_providers_server(scenario):
    own = {
        "kind": "llm",
        "model": "openai/lab",
        "api_base": "http://127.0.0.1:9/v1",
        "price": {"input": 0, "output": 0},
    }
    arms = {"sibling": {"mind.model": "openai/big"}, "hosted": {"mind.model": "claude-sonnet-4-5"}, "same": {}}
    minds = [settings.mind for settings in scenario({"mind": own, "arms": arms}).arm_settings.values()]
    assert [(bool(mind.price), bool(mind.api_base)) for mind in minds] == [(False, True), (False, False), (True, True)]


def test_a_reply_that_was_set_aside_is_asked_with_another_seed(study, serve):
    server = serve(lambda call: "?")
    for _ in range(2):
        with pytest.raises(RunStopped):
            study(ONE_ROUND | {"data.users": 1, "mind": server.mind()}, "run")
    assert len({call.body["seed"] for call in server.calls}) == 4


def test_a_finished_arms_budget_still_holds(study, serve):
    design = ONE_ROUND | {"data.users": 3, "mind": serve().mind(price=PRICE), "arms": {"a": {"mind.budget_usd": 0.012}}}
    study(design, "run")
    with pytest.raises(RunStopped, match=r"budget of \$0.012"):
        study(design | {"arms.b": {"data.users": 60}}, "run")
