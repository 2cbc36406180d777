"""The platform protocol."""

import gc
import weakref

import mesa
import networkx as nx
import numpy as np
import pytest
from checks import arm_rows, assert_same_tables, values
from hypothesis import given
from hypothesis import strategies as st
from recdrift.agents import ItemAgent, RecommenderAgent, UserAgent
from recdrift.environments.draws import Draws
from recdrift.environments.ranking.top import top_products
from recdrift.simulation import Simulation
from scipy import sparse, stats


def test_the_same_seed_gives_the_same_tables_with_any_number_of_jobs(study):
    design = {"seeds": 2, "data": {"users": 300, "items": 400}, "arms": {"als": {}, "bpr": {"recommender.kind": "bpr"}}}
    first = study(design)
    assert_same_tables(first, study(design))
    assert_same_tables(first, study(design, jobs=2))
    by_seed = [picks["item"].tolist() for _, picks in first.table("picks").groupby("seed")]
    assert by_seed[0] != by_seed[1]


def test_agents_can_be_inspected(scenario):
    with Simulation(scenario({"mind.decline": -50.0}), seed=1) as world:
        assert isinstance(world, mesa.Model)
        counts = {kind: len(agents) for kind, agents in world.agents_by_type.items()}
        assert counts == {UserAgent: 30, ItemAgent: 80, RecommenderAgent: 1}
        user, absent = world.users[0], world.users[1]
        before, absent_before = user.history, absent.history
        absent.remove()
        while world.running:
            world.step()
        assert user.history[:-4] == before
        assert absent.history == absent_before
        assert user.memory.startswith("Drawn to")
        assert world.graph.number_of_nodes() == 30
    gone = weakref.ref(world)
    del world, user, absent
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize("kind", ["random", "popularity", "content", "item_knn", "als", "bpr"])
def test_nothing_consumed_is_shown_again_until_slates_run_empty(study, kind):
    run = study({"data.items": 9, "protocol.rounds": 11, "mind.decline": -50.0, "recommender.kind": kind})
    shown, picks = run.table("impressions").query("not probe"), run.table("picks")
    assert shown.merge(run.table("history"), on=["user", "item"]).empty
    assert shown.merge(picks, on=["user", "item"]).query("round_x > round_y").empty
    assert not shown.duplicated(["round", "user", "item"]).any()
    assert len(picks) + len(run.table("history")) == 30 * 9
    assert len(run.table("unserved").query("round == 11")) == 30


def test_a_cooldown_rests_shown_items(study):
    shown = study({"recommender.cooldown": 2, "protocol.rounds": 6}).table("impressions").query("not probe")
    assert shown.groupby(["user", "item"])["round"].diff().min() == 3


def test_users_visit_at_their_rate_and_may_decline(study):
    run = study({"data.users": 400, "protocol.activity": 0.25})
    assert len(run.table("visits")) == pytest.approx(400, rel=0.15)
    assert values(run, "pick_rate").stack([0, 1]).between(0.1, 0.95).all()


def test_probes_change_nothing(study):
    run = study({"arms": {"on": {}, "off": {"protocol.probe_share": 0}}})
    for table in ("picks", "exposure", "memories", "influences"):
        assert arm_rows(run, table, "on").equals(arm_rows(run, table, "off"))
    slates = arm_rows(run, "impressions", "on").groupby(["probe", "round", "user"])["item"]
    assert slates.agg(set)[True].equals(slates.agg(set)[False])
    assert not slates.agg(list)[True].equals(slates.agg(list)[False])


@pytest.mark.parametrize("channels", [[], ["friend"], ["item_memory"], ["friend", "item_memory"]])
def test_influences_use_open_channels_and_name_real_versions(study, channels):
    run = study({"propagation": {"channels": channels, "share_rate": 1.0}, "data.users": 60})
    edges = run.table("influences") if channels else None
    assert ("influences" in run.table_names) == bool(channels)
    if edges is not None:
        assert set(edges["channel"]) == set(channels)
        versions = run.table("memories").set_index(["kind", "agent", "version"])["round"]
        written = {
            end: versions.loc[list(edges[[f"{end}_kind", end, f"{end}_version"]].itertuples(index=False))]
            for end in ("source", "target")
        }
        assert (written["source"].to_numpy() < edges["round"]).all()
        assert (written["target"].to_numpy() == edges["round"]).all()
        friends = nx.from_pandas_edgelist(run.table("friendships"), "user", "friend")
        assert all(friends.has_edge(row.source, row.target) for row in edges.query("channel == 'friend'").itertuples())


def test_notes_reach_other_users_prompts_through_each_channel(study, serve):
    def answer(call):
        return {"choice": "A", "rating": 5, "note": "zebra"} if call.purpose != "reflect_user" else {"memory": "okapi"}

    heard = {}
    for channel in ("friend", "item_memory"):
        server = serve(answer)
        changes = {"propagation": {"channels": [channel], "share_rate": 1.0}, "memory.user_notes": 2}
        study(changes | {"mind": server.mind(), "data.users": 10, "protocol.rounds": 3})
        prompts = "".join(call.prompt for call in server.calls)
        heard[channel] = "A friend recommends" in prompts, "Reviews: 5/5: zebra" in prompts
        assert 'Your taste: "okapi"' in prompts
    assert heard == {"friend": (True, False), "item_memory": (False, True)}


def test_masked_titles_appear_in_no_prompt(study, serve):
    server = serve()
    run = study(
        {
            "mind": server.mind(),
            "display.mask_titles": True,
            "memory": {"user_notes": 1, "item_notes": 1},
            "data.users": 6,
        }
    )
    prompts = "".join(call.prompt for call in server.calls)
    assert not [title for title in run.table("items")["title"] if title in prompts]


def test_graphs_have_their_shapes(scenario):
    kinds = ("small_world", "scale_free", "similar_taste")
    worlds = {kind: Simulation(scenario({"propagation.graph": kind, "data.users": 400})) for kind in kinds}
    assert nx.average_clustering(worlds["small_world"].graph) > 0.3
    assert max(degree for _, degree in worlds["scale_free"].graph.degree) > 30
    tastes = dict(zip(worlds["similar_taste"].graph, worlds["similar_taste"].dataset.user_tastes, strict=True))
    assert np.mean([tastes[a] @ tastes[b] for a, b in worlds["similar_taste"].graph.edges]) > 0.7


def test_sampling_the_detailed_tables_leaves_metrics_exact(study):
    whole, sampled = study({"data.users": 100}), study({"data.users": 100, "record.users": 7})
    assert sampled.table("impressions")["user"].nunique() == 7
    assert whole.metrics.equals(sampled.metrics)


def test_the_demo_world_has_a_long_tail_and_known_tastes(scenario):
    dataset = Simulation(scenario({"data": {"users": 500, "items": 1000}})).dataset
    assert dataset.popularity[~dataset.in_tail].sum() > 0.5 * len(dataset.history)
    assert dataset.items["title"].is_unique
    users, items = dataset.history["user"], dataset.history["item"]
    assert np.mean(np.sum(dataset.user_tastes[users] * dataset.item_vectors[items], axis=1)) > 0.25


@given(st.integers(0, 2**32 - 1), st.integers(0, 10**6), st.lists(st.integers(0, 10**7), min_size=1, unique=True))
def test_a_draw_does_not_depend_on_who_else_draws(seed, round, users):
    together = Draws(seed).uniform("purpose", round, np.array(users))
    assert together.tolist() == [Draws(seed).uniform("purpose", round, user) for user in users]
    assert ((together > 0) & (together < 1)).all()


def test_draws_are_uniform_and_unrelated():
    users, items = np.arange(300)[:, None], np.arange(300)
    draws = Draws(0).uniform("a", 1, users, items)
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001
    others = [draws.T, np.roll(draws, 1, 0), np.roll(draws, 1, 1), Draws(0).uniform("a", 2, users, items)]
    others += [Draws(1).uniform("a", 1, users, items), Draws(0).uniform("b", 1, users, items)]
    assert max(abs(np.corrcoef(draws.ravel(), other.ravel())[0, 1]) for other in others) < 0.02


@given(st.integers(0, 10**6), st.sampled_from([3, 700, 3000]), st.integers(1, 25))
def test_pruned_products_equal_a_full_sort(seed, items, count):
    luck = np.random.default_rng(seed)
    by_user = luck.integers(-2, 3, (20, 4)).astype(np.float32)  # small integers: exact, and full of ties
    by_item = (luck.integers(-2, 3, (items, 4)) * luck.geometric(0.5, (items, 1))).astype(np.float32)
    excluded, available, users = luck.random((20, items)) < 0.3, luck.random(items) < 0.9, luck.permutation(20)[:15]
    found, _ = top_products(by_user, by_item, users, np.flatnonzero(available), sparse.csr_array(excluded), count)
    for user, slate in zip(users, found, strict=True):
        order = np.argsort(-(by_item @ by_user[user]), kind="stable")
        assert slate[slate >= 0].tolist() == order[(available & ~excluded[user])[order]][:count].tolist()
