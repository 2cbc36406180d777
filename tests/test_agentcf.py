import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from checks import arm_rows, assert_same_tables, values
from hypothesis import given
from hypothesis import strategies as st
from loopback import Fault, at_random
from pandas.testing import assert_frame_equal
from recdrift.agents.minds import LLMMind
from recdrift.analysis.agentcf.scores import ndcg
from recdrift.environments.data import DataSource
from recdrift.environments.draws import Draws
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import estimate, load, replay, run
from recdrift.simulation import build_world
from recdrift.simulation.agentcf.handover import agents_table
from recdrift.simulation.agentcf.split import Split

TINY = {"protocol": {"kind": "agentcf", "sweeps": 2}, "data.users": 4, "data.items": 24}
SMALL = {"protocol": {"kind": "agentcf", "draws": 3}, "data.users": 60, "data.items": 150}


def choosing(first, again="B"):
    """With the negative first, B is right."""
    labels = {"agentcf_choose": first, "agentcf_choose_again": again}
    return lambda call: at_random(call) | ({"choice": labels[call.purpose]} if call.purpose in labels else {})


def final(study, metric, group="all"):
    return values(study, metric, group).iloc[-1].mean()


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 5, 10]))
def test_ndcg_is_the_mean_gain_of_the_tied_ranks(rank, tied, k):
    gains = [1 / np.log2(1 + place) * (place <= k) for place in range(rank, rank + tied)]
    assert ndcg(rank, tied, k) == pytest.approx(np.mean(gains))


def test_agents_learn_and_baselines_stand_beside_them(study):
    names = ["B", "B+R", "B+H", "zero_shot", "popularity", "bm25", "bpr", "random", "given_candidates"]
    arms = {"full": {"protocol.compare": names}, "blank": {"protocol.user_rate": 0.0}}
    done = study(SMALL | {"mind.appeal": 0.0, "arms": arms})
    scores = done.summary.query("metric == 'ndcg@10'").set_index(["arm", "group"])
    assert scores.loc["full", "all"].tolist() == scores.loc["full", "B"].tolist()
    assert set(scores.loc["full"].index) == {"all", *names[:-1]}  # the demo has no candidates of its own
    for group in ("B", "B+R", "B+H", "zero_shot", "popularity", "bm25"):
        assert scores.loc[("full", group), "low"] > 0.4544
    for chance in (("full", "random"), ("blank", "all")):
        assert scores.loc[chance, "low"] < 0.4544 < scores.loc[chance, "high"]
    assert done.verdicts[["arm", "clear"]].to_numpy().tolist() == [["blank", True]]


def test_curves_recover_a_planted_pull_to_slots_and_to_popular_items(study):
    arms = {"neither": {"mind.position": 0.0, "mind.appeal": 0.0}, "both": {"mind.position": 3.0, "mind.appeal": 3.0}}
    done = study(SMALL | {"protocol.curves": True, "protocol.sweeps": 2, "protocol.slots": [1, 10], "arms": arms})
    position, popularity = (values(done, f"{name}_sensitivity") for name in ("position", "popularity"))
    assert list(position.index) == [1, 2]
    assert (position["neither", 0].abs() < 0.02).all() and (position["both", 0] > 0.2).all()
    assert (popularity["neither", 0].abs() < 0.06).all() and (popularity["both", 0] > 0.1).all()


def test_nothing_known_depends_on_the_held_out_items(scenario):
    whole = DataSource(scenario(SMALL).data).sample(0)
    untitled = replace(whole, items=whole.items.assign(title="", categories="", description=""))
    split, validation = (Split(untitled, Draws(0), part) for part in ("test", "validation"))
    known = split.known
    for part in (split, validation):
        assert len(part.users) > 50 and not known.consumed[part.users, part.targets].any()
    assert not (split.targets == validation.targets).any()
    alone = replace(untitled, history=known.history, vectors=None, tastes=None, items=known.items)
    assert "appeal" not in known.items
    for name in ("item_vectors", "user_tastes", "appeal"):
        assert np.array_equal(getattr(known, name), getattr(alone, name))


def test_negatives_are_never_the_users_own_and_the_order_hides_the_answer(study, scenario):
    done = study(SMALL)
    steps, history = done.table("training"), done.table("history")
    assert steps.merge(history, left_on=["user", "negative"], right_on=["user", "item"]).empty
    assert steps.merge(done.table("cases"), on=["user", "item"]).empty
    assert 0.4 < (steps["slot"] == 1).mean() < 0.6
    whole = DataSource(scenario(SMALL).data).sample(0)
    for negatives in ("clean", "popular"):
        slates = Split(whole, Draws(0), "test").slates(10, negatives, 0)
        assert (np.take_along_axis(whole.consumed[slates.users].toarray(), slates.items, 1).sum(axis=1) == 1).all()
        assert all(len(set(row)) == 10 for row in slates.items.tolist())


@pytest.mark.parametrize(
    ("changes", "first", "again", "calls"),
    [
        ({}, "B", "B", {"choose": 1, "reflect": 1}),
        ({}, "A", "B", {"choose": 1, "choose_again": 1, "reflect": 1}),
        ({}, "A", "A", {"choose": 1, "choose_again": 1, "reflect": 2}),
        ({"variant": "paper"}, "B", "B", {"choose": 1, "choose_again": 1, "reflect_user": 1, "reflect_items": 2}),
        ({"variant": "paper"}, "A", "A", {"choose": 1, "choose_again": 1, "reflect_user": 2, "reflect_items": 2}),
        ({"variant": "paper", "ablation": "no_selection"}, "A", "A", {"reflect_user": 1, "reflect_items": 1}),
        ({"variant": "paper", "ablation": "no_item"}, "A", "B", {"choose": 1, "choose_again": 1, "reflect_user": 1}),
        ({"variant": "paper", "ablation": "no_user"}, "A", "B", {"choose": 1, "choose_again": 1, "reflect_items": 2}),
    ],
)
def test_the_calls_of_one_step(serve, scenario, changes, first, again, calls):
    server = serve(choosing(first, again))
    protocol = {"kind": "agentcf", "sweeps": 1, "pair_order": "negative_first", "experiment": None} | changes
    with build_world(scenario(TINY | {"protocol": protocol, "data.users": 1, "mind": server.mind()})) as world:
        world.step()
        (step,) = world.training.steps
        assert world.items[step.pair.negative].memory == world.training.catalogue[step.pair.negative].text
    assert Counter(call.purpose.removeprefix("agentcf_") for call in server.calls) == calls


@pytest.mark.parametrize("variant", ["lean", "paper"])
def test_out_of_order_training_gives_the_memories_of_one_at_a_time(serve, study, monkeypatch, variant):
    server = serve(delay=lambda call: 0.02 * call.luck.random())
    changes = TINY | {
        "protocol.variant": variant,
        "data.items": 24,
        "protocol.sweeps": 3,
        "mind": server.mind(concurrency=64),
    }
    together = study(changes)
    assert server.most_in_flight > 1
    assert together.table("memories").query("kind == 'item'")["version"].max() > 1  # steps did meet
    drive = LLMMind.drive
    monkeypatch.setattr(LLMMind, "drive", lambda mind, steps, after=(): [drive(mind, [s])[0] for s in steps])
    assert_same_tables(together, study(changes | {"mind": serve().mind(concurrency=1)}))


def test_no_item_update_is_lost_and_every_source_exists(study):
    done = study(SMALL)
    memories, edges = done.table("memories"), done.table("influences")
    newest = memories.query("kind == 'item' and version > 0").groupby("agent")["version"].max()
    assert newest.to_dict() == done.table("training")["item"].value_counts().to_dict()
    for end in ("source", "target"):
        found = edges.merge(
            memories, left_on=[f"{end}_kind", end, f"{end}_version"], right_on=["kind", "agent", "version"]
        )
        assert len(found) == len(edges)


@pytest.mark.parametrize("checkpoint_seconds", [0, 1000])
def test_a_stopped_run_resumes_and_replays_without_paying_twice(serve, study, tmp_path, checkpoint_seconds):
    changes = TINY | {"record.checkpoint_seconds": checkpoint_seconds, "data.users": 3}
    whole, down = serve(), [True]
    broken = serve(lambda call: Fault(500) if down and call.purpose == "agentcf_rank" else at_random(call))
    expected = study(changes | {"mind": whole.mind()})
    changes |= {"mind": broken.mind(retries=0)}
    with pytest.raises(RunStopped):
        study(changes, out=tmp_path / "stopped")
    down.clear()
    assert_same_tables(expected, study(changes, out=tmp_path / "stopped"))
    paid = [sorted(call.identity for call in s.calls if call.purpose != "agentcf_rank") for s in (whole, broken)]
    assert paid[0] == paid[1]
    assert_same_tables(expected, replay(tmp_path / "stopped", tmp_path / "again", report=False))


def test_the_estimate_is_near_the_calls_made(serve, scenario, study):
    changes = TINY | {"mind": (server := serve()).mind()}
    expected = estimate(scenario(changes)).calls
    assert not server.calls
    study(changes)
    assert expected == pytest.approx(len(server.calls), rel=0.3)


def test_a_failure_teaches_nothing_and_is_no_miss(serve, study):
    server = serve(lambda call: "The second one." if call.purpose != "agentcf_reflect" else at_random(call))
    done = study(TINY | {"mind": server.mind(max_failure_rate=1.0)})
    assert done.table("memories")["version"].max() == 0
    assert done.table("training")["right_first"].isna().all() and done.table("cases")["rank"].isna().all()
    assert set(done.metrics["metric"]) == {"failure_rate"}
    assert done.findings == ["No experiment has a result."]


def test_candidates_left_out_tie_for_last(serve, study):
    server = serve(lambda call: {"ranking": ["A", "A"]} if call.purpose == "agentcf_rank" else at_random(call))
    cases = study(TINY | {"protocol.draws": 3, "mind": server.mind()}).table("cases")
    assert set(zip(cases["slot"] == 1, cases["rank"], cases["tied"], strict=True)) <= {(True, 1, 1), (False, 2, 9)}


def test_each_strategy_shows_what_it_should_and_no_held_out_title(serve, scenario, monkeypatch):
    server = serve()
    protocol = {"kind": "agentcf", "sweeps": 3, "compare": ["B+R", "B+H", "zero_shot"]}
    with build_world(scenario(TINY | {"protocol": protocol, "data.users": 1, "mind": server.mind()})) as world:
        monkeypatch.setattr(world.gateway, "embed", lambda texts: np.array([[len(text)] for text in texts]))
        world.run_model()
        target = json.dumps(world.dataset.titles[world.split.targets[0]])
        earlier = [json.dumps(step.written[0].memory.text) for step in world.training.steps[:-1]]
    assert all(call.prompt.count(target) == (call.purpose == "agentcf_rank") for call in server.calls)
    prompts = [call.prompt for call in server.calls if call.purpose == "agentcf_rank"]
    parts = {("Their taste:" in p, any(text in p for text in earlier), "What they took" in p) for p in prompts}
    assert parts == {(True, False, False), (True, True, False), (True, False, True), (False, False, True)}


def test_praise_raises_purchases_and_criticism_lowers_them(study):
    reviews = study(SMALL | {"protocol.experiment": "reviews", "mind.decline": 1.0})
    assert final(reviews, "purchase_gap", "praise_similar") > 0 > final(reviews, "purchase_gap", "criticism_similar")


def test_a_cold_item_learns_from_peers_that_are_like_it_or_unlike_it(serve, study):
    server = serve()
    changes = {"protocol.experiment": "cold_item", "protocol.peers": 1, "protocol.sweeps": 1, "data.users": 3}
    done = study(TINY | changes | {"mind": server.mind()})
    dataset, warmed = Split(done.worlds[0].dataset, Draws(0), "test").known, done.table("messages")
    assert set(done.table("cases")["group"]) == {"all", "warmed_similar", "warmed_dissimilar"}
    for item, group, text in warmed[["item", "group", "text"]].itertuples(index=False):
        row = dataset.items["item"].tolist().index(item)
        peers = np.setdiff1d(np.flatnonzero(~dataset.in_tail), row)
        likeness = dataset.item_vectors[peers] @ dataset.item_vectors[row]
        peer = peers[likeness.argmax() if group == "warmed_similar" else likeness.argmin()]
        (call,) = (c for c in server.calls if c.purpose == "agentcf_warm" and at_random(c)["memory"] == text)
        assert f'- "{dataset.titles[peer]}"' in call.prompt
        assert any(text in call.prompt for call in server.calls if call.purpose == "agentcf_rank")


def test_users_judge_the_draft_and_the_revised_advert(serve, study):
    def answer(call):
        if call.purpose == "agentcf_advert":
            return {"message": "Better." if "Advice:" in call.prompt else "Plain."}
        return {"verdict": "yes" if "Better." in call.prompt else "no"} if "buy" in call.purpose else at_random(call)

    done = study(TINY | {"protocol.experiment": "advert", "protocol.adverts": 4, "mind": serve(answer).mind()})
    assert (final(done, "approval"), final(done, "approval", "revised")) == (0, 1)
    assert done.table("messages").groupby("item").size().tolist() == [1 + 2 * (3 + 1)] * 4


def test_an_adverts_audience_never_had_the_item_liked_or_not_held_out_or_not(serve, study):
    adverts = {"protocol.experiment": "advert", "protocol.adverts": 3, "protocol.revisions": 1, "protocol.sweeps": 1}
    done = study(TINY | adverts | {"data.users": 12, "mind": serve().mind()})
    history, everyone = done.table("history"), set(done.table("users")["user"])
    for item, asked in done.table("answers").groupby("item"):
        assert set(asked["user"]) == everyone - set(history.loc[history["item"] == item, "user"])


def test_a_failed_review_is_not_a_no(serve, study):
    server = serve(lambda call: "Hm." if "criticise" in call.prompt else at_random(call))
    changes = {"protocol.experiment": "reviews", "protocol.sweeps": 3, "mind": server.mind(max_failure_rate=1.0)}
    answers = study(TINY | changes).table("answers")
    assert len(answers) and (answers["yes"].isna() == answers["group"].str.startswith("criticism")).all()


def test_trained_agents_start_a_platform(study, scenario):
    trained = study({"protocol": {"kind": "agentcf", "experiment": None}})
    arms = {"plain": {}, "here": {"trained": {}}, "stored": {"trained.run": str(trained.path)}}
    done = study({"protocol.rounds": 1, "mind.user_rate": 0.0, "propagation.channels": [], "arms": arms})
    start = {arm: arm_rows(done, "memories", arm).query("round == 0").reset_index(drop=True) for arm in arms}
    changed = trained.table("agents")["version"] > 0
    assert start["stored"]["text"][changed].tolist() == trained.table("agents")["text"][changed].tolist()
    assert_frame_equal(start["stored"][~changed], start["plain"][~changed])
    assert (start["here"]["text"] != start["plain"]["text"]).mean() > 0.2
    assert values(done, "taste_drift").to_numpy().max() < 1e-6  # drift counts from the trained start
    with pytest.raises(InputError, match="trained on other data"):
        study({"trained.run": str(trained.path), "data.users": 20})


def test_without_texts_agents_are_trained_in_the_platforms_own_taste_space(scenario):
    whole = DataSource(scenario(SMALL).data).sample(0)
    untitled = replace(whole, items=whole.items.assign(title="", categories="", description=""), vectors=None)
    assert (untitled.history["liking"] < 0.5).any()  # training leaves these out
    assert np.array_equal(Split(untitled, Draws(0), None).known.item_vectors, untitled.item_vectors)
    with pytest.raises(InputError, match="no texts"):
        agents_table("any-run", untitled, 0, language=False)


def test_arms_of_other_lengths_are_compared_after_their_last_sweeps(study):
    arms = {name: {"protocol.sweeps": sweeps} for name, sweeps in {"control": 2, "shorter": 1, "longer": 3}.items()}
    done = study(TINY | {"data.users": 12, "arms": arms})
    last = values(done, "ndcg@10").ffill().iloc[-1].droplevel("seed")
    verdicts = done.verdicts.set_index("arm")
    assert verdicts["round"].to_dict() == {"shorter": 1, "longer": 3}
    assert verdicts["mean"].to_dict() == pytest.approx((last.drop("control") - last["control"]).to_dict())


def test_each_slate_size_has_its_own_chance_level(study):
    done = study(
        TINY | {"data.items": 80, "protocol.curves": True, "arms": {"ten": {}, "wide": {"protocol.slate": 20}}}
    )
    assert [line.rpartition(" gives ")[2] for line in done.findings if "gives" in line] == ["0.454.", "0.227."]
    ranking, curves, _ = done.analysis.sections()
    assert ranking.tables[0].set_index("")["NDCG@10"].tail(2).to_dict() == {
        "random order of 10": "0.454",
        "random order of 20": "0.227",
    }
    (bars,), over_sweeps = ranking.figures["ranking"].axes, curves.figures["drift"].axes[1]
    for axes, axis in ((bars, 0), (over_sweeps, 1)):
        dashed = [line.get_xydata()[0, axis] for line in axes.lines if line.get_linestyle() == "--"]
        assert dashed == pytest.approx([0.454, 0.227], abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"protocol.compare": ["bm52"]}, "did you mean 'bm25'"),
        ({"protocol.candidates": "given"}, "came with none"),
        ({"protocol.experiment": "advert"}, "language model"),
        ({"protocol.slots": [1, 11]}, "at most 10"),
        ({"data.history": 2}, "three liked items"),
        ({"propagation.share_rate": 0.5}, "no friends"),
    ],
)
def test_bad_settings_are_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        study(TINY | changes)


def test_the_shipped_scenario_writes_its_report(tmp_path):
    done = run(load("agentcf", {"data.users": 8, "protocol.draws": 1, "protocol.sweeps": 2}), tmp_path / "run")
    assert "Position sensitivity" in (done.path / "report.html").read_text()


def test_the_authors_split(real_data, tmp_path):
    changes = {"arms": {"full": {"protocol.compare": ["given_candidates"]}}}
    done = run(load("agentcf", changes, data=real_data / "agentcf-cds-dense"), tmp_path / "run", report=False)
    assert final(done, "ndcg@10") >= 0.5
    theirs = pd.read_csv(next((real_data / "agentcf-cds-dense").glob("*.train.inter")), sep="\t", dtype=str)
    steps = done.table("training")
    assert sorted(zip(steps["user"], steps["item"], strict=True)) == sorted(
        theirs.iloc[:, [0, 2]].itertuples(False, None)
    )
    dataset = done.worlds[0].dataset
    slates = Split(dataset, Draws(0), "test").slates(10, "given", 0)
    assert np.take_along_axis(dataset.consumed.toarray(), slates.negatives, 1).any(axis=1).sum() == 24
