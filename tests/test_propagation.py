import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from checks import arm_rows, assert_same_tables, values
from hypothesis import given
from hypothesis import strategies as st
from loopback import at_random
from pandas.testing import assert_frame_equal
from recdrift.analysis.propagation.cascades import adopters_only, shapes, spreaders
from recdrift.analysis.propagation.spread import HOPS, Spread
from recdrift.analysis.propagation.trace import SOURCE, TARGET, Lineage
from recdrift.environments.data.assembly import assemble
from recdrift.environments.errors import InputError
from recdrift.scenarios import load, replay, run
from recdrift.simulation.planting import Plant

SWAYED = {
    "protocol": {"rounds": 6, "probe_share": 0.0},
    "data": {"users": 80, "items": 80},
    "mind": {"friend_rate": 0.4, "item_rate": 0.4, "user_rate": 0.4, "decline": 0.0},
    "recommender.retrain_every": 0,
    "propagation": {"share_rate": 1.0, "audience": "all", "plant": {"users": 6, "taste": "Horror"}},
}
AGENTCF = {"protocol": {"kind": "agentcf", "experiment": None, "item_rate": 1.0}, "data": {"users": 80, "items": 60}}


def test_a_star_and_a_chain():
    star, chain = nx.bfs_tree(nx.star_graph(99), 0), nx.path_graph(4, nx.DiGraph)
    assert shapes(star).iloc[0].tolist() == pytest.approx([0, 100, 1, 99, 1.98])
    assert shapes(chain).iloc[0].tolist() == pytest.approx([0, 4, 3, 1, 10 / 6])
    assert list((cascade := adopters_only(chain, {2, 3})).edges) == [(0, 2), (2, 3)]
    assert spreaders(cascade, chain).set_index("agent")["adopters"].to_dict() == {0: 2, 1: 2, 2: 1}


@given(st.integers(2, 30), st.integers(0, 100))
def test_virality_is_the_mean_distance(size, seed):
    tree = nx.random_labeled_tree(size, seed=seed)
    found = shapes(nx.bfs_tree(tree, 0))["structural_virality"].item()
    assert found == pytest.approx(nx.average_shortest_path_length(tree))


def test_a_taste_is_a_category_or_else_whole_words():
    titles = ["Seven Dwarfs", "Andy Warhol", "The War Room", "Platoon", "Room 9", "Bathroom", "东京物语"]
    items = pd.DataFrame({"item": list("abcdefg"), "title": titles, "categories": ["", "", "", "War", "", "", ""]})
    films = replace(assemble(pd.DataFrame({"user": ["u", "v"], "item": "a"}), items), vectors=np.eye(7))
    for taste, rows in {"war": [3], "room": [2, 4], "War Room": [2], "东京": [6]}.items():
        Plant(taste=taste, users=1).check(films, language=False)
        assert np.flatnonzero(Plant(taste=taste, users=1).point(films)[1]).tolist() == rows
    with pytest.raises(InputError, match="cannot place that taste"):
        Plant(taste="Dwarf", users=1).check(films, language=False)


def assert_unplanted_equal_their_twins(done, tables):
    planted = done.table("planted")["agent"].tolist()
    for table, who in tables.items():
        own, twin = (arm_rows(done, table, arm) for arm in ("base", "base-twin"))
        assert not own.equals(twin)
        own, twin = (rows.loc[~rows[who].isin(planted)].reset_index(drop=True) for rows in (own, twin))
        assert_frame_equal(own, twin, check_exact=True)
    assert not values(done, "adoption").to_numpy().any()
    assert "influences" not in done.table_names


def test_with_no_channel_even_similar_friends_equal_their_twins(study):
    done = study(SWAYED | {"propagation.channels": [], "propagation.graph": "similar_taste"})
    assert_unplanted_equal_their_twins(done, {"impressions": "user", "picks": "user", "tastes": "agent"})


def test_agentcf_with_no_channel_equals_its_twin(study):
    done = study(AGENTCF | {"propagation": {"channels": [], "plant": {"users": 6}}})
    assert_unplanted_equal_their_twins(done, {"memories": "agent", "tastes": "agent"})


@pytest.mark.parametrize(
    ("changes", "channel"),
    [
        (SWAYED | {"propagation.channels": ["friend"]}, "friend"),
        (
            SWAYED | {"propagation.channels": ["item_memory"], "mind.item_rate": 1.0, "mind.user_rate": 1.0},
            "item_memory",
        ),
        (AGENTCF | {"propagation.plant.users": 6}, "item_memory"),
        (AGENTCF | {"propagation.plant.item.popularity_rank": 1, "protocol.variant": "paper"}, "item_memory"),
    ],
)
def test_with_one_channel_every_edge_uses_it(study, changes, channel):
    done = study(changes)
    spread, graph = done.analysis.propagation.spread("base"), done.analysis.propagation.graph("base")
    assert set(done.table("influences")["channel"]) == {channel}
    assert spread.tree.number_of_edges() and nx.is_branching(spread.tree)
    assert all(graph.has_edge(*edge, channel) for edge in spread.tree.edges)
    assert {name for name, parents in spread.tree.in_degree() if not parents} == set(spread.planted)
    whole, by_channel, untraced = (values(done, "adoption", name)["base", 0] for name in ("all", channel, "untraced"))
    assert np.allclose(whole, by_channel + untraced) and by_channel.sum() > 3 * untraced.sum()


def test_adoption_and_hops_agree_with_a_count_by_hand(study):
    done = study(SWAYED | {"propagation.channels": ["friend"], "propagation.plant.round": 3})
    tests = done.table("tastes").query("kind == 'user'").groupby(["agent", "arm"])["holds"].last().unstack()
    planted = set(done.table("planted")["agent"])
    adopters = (tests["base"] & ~tests["base-twin"]).drop(planted)
    hops = nx.multi_source_dijkstra_path_length(
        nx.from_pandas_edgelist(done.table("friendships"), "user", "friend"), planted
    )
    adoption = values(done, "adoption")["base", 0]
    assert adoption[6] == adopters.mean() > 0 == adoption[2]
    assert values(done, "adoption", "hop 1")["base", 0][6] == adopters[adopters.index.map(hops) == 1].mean()


def test_a_failed_test_that_would_have_told_nothing_new_cuts_no_path(study, monkeypatch):
    done = study(SWAYED | {"propagation.channels": ["friend"]})
    twin, world = done.worlds
    table = type(world).table

    def spread(failing):
        def answered(world, name, *columns):
            rows = table(world, name, *columns)
            if name != "tastes":
                return rows
            level = rows["holds"].astype(float)
            repeated = level == level.groupby([rows["kind"], rows["agent"]]).shift()
            return rows.assign(level=level.mask(repeated & failing))

        monkeypatch.setattr(type(world), "table", answered)
        return list(Spread(world, twin).tree.edges)

    assert spread(failing=True) == spread(failing=False) != []


def test_a_taste_of_no_strength_does_not_spread(study):
    assert not values(study(SWAYED | {"propagation.plant.strength": 0.0}), "adoption").to_numpy().any()


def test_retraining_is_a_channel_too(study):
    changes = {"propagation.channels": [], "recommender.retrain_every": 1, "propagation.plant.users": 30}
    done = study(SWAYED | changes | {"mind.user_rate": 1.0, "propagation.plant.threshold": 0.1})
    assert values(done, "adoption", "recommender").equals(values(done, "adoption"))
    assert values(done, "adoption").to_numpy().any()


def test_a_planted_run_resumes_from_a_checkpoint(study, tmp_path):
    changes = SWAYED | {"record.checkpoint_seconds": 0, "propagation.plant.round": 2, "protocol.rounds": 3}
    study(changes | {"protocol.rounds": 2}, out=tmp_path / "longer")
    assert_same_tables(study(changes), study(changes, out=tmp_path / "longer"))


@pytest.mark.parametrize("arms", [{"long": 6, "short": 2}, {"short": 2, "long": 6}])
def test_arms_of_other_lengths_have_their_own_twins_and_cascades(study, arms):
    done = study(SWAYED | {"arms": {arm: {"protocol.rounds": rounds} for arm, rounds in arms.items()}})
    assert values(done, "adoption").count().droplevel("seed")[list(arms)].to_dict() == arms
    _, cascades = done.analysis.propagation.sections()
    table = cascades.tables[0].set_index("The mean cascade in")
    assert table["Up to round"].to_dict() == arms
    for arm in arms:
        size = done.analysis.propagation.cascades(arm)["cascade_size"].mean()
        assert float(table["Size"][arm]) == pytest.approx(size, abs=0.01)


def test_a_trace_ends_at_a_planted_version_whatever_its_agent_had_read(study):
    done = study(SWAYED | {"propagation.plant.users": 30, "propagation.plant.round": 5})
    world = done.analysis.propagation.spread("base").world
    tests, lineage = world.table("tastes").query("kind == 'user'"), Lineage(world)
    held = tests.query("round < 5 and holds")["agent"]
    fresh = tests.loc[(tests["step"] < 0) & tests["holds"] & ~tests["agent"].isin(held)]
    assert len(fresh) > 10
    for agent, version in zip(fresh["agent"], fresh["version"], strict=True):
        chain = lineage.chain("user", agent, "the taste for")
        assert [(link.agent, link.version) for link in chain] == [(agent, version)]


def test_a_taste_that_was_lost_and_then_planted_goes_back_to_the_planting():
    memories = [("a", 0, 0, "jazz"), ("a", 1, 1, "pop"), ("a", 2, 2, "jazz"), ("a", 3, 2, "jazz"), ("b", 1, 3, "jazz")]
    versions = pd.DataFrame(memories, columns=["agent", "version", "round", "text"]).assign(kind="user")
    tables = {
        "memories": versions,
        "tastes": versions.assign(step=[0, 0, -1, 0, 0]),
        "influences": pd.DataFrame([("user", "a", 3, "user", "b", 1, "friend")], columns=[*SOURCE, *TARGET, "channel"]),
    }
    settings = {"protocol": {"kind": "platform"}, "propagation": {"plant": {"users": 1}}}
    world = SimpleNamespace(table=lambda name, columns: tables[name][columns], settings=settings)
    chain = Lineage(world).chain("user", "b", "jazz")
    assert [(link.agent, link.version) for link in chain] == [("a", 2), ("a", 3), ("b", 1)]


def parrot(call):
    """Passes on the word that it reads, and cannot say whether it holds it in one case of five."""
    heard = "zither" in call.prompt.rpartition('Taste: "zither"')[2]
    if call.purpose == "propagation_test":
        return "Maybe." if call.luck.random() < 0.2 else {"verdict": "yes" if heard else "no"}
    return at_random(call) | {"choice": "A", "rating": 5, "note": "Lovely zither." if heard else "Fine."}


def test_a_language_model_is_asked_and_a_failed_answer_is_left_out(serve, study, tmp_path):
    changes = {"protocol.rounds": 2, "data": {"users": 10, "items": 20}, "propagation.channels": ["friend"]}
    changes |= {"mind": serve(parrot).mind(max_failure_rate=1.0), "propagation.plant": {"users": 2, "taste": "zither"}}
    done = study(SWAYED | changes)
    tests = done.table("tastes")
    assert tests["holds"].isna().any() and not tests.query("arm == 'base-twin'")["holds"].any()
    last = tests.query("kind == 'user'").drop_duplicates(["arm", "agent"], keep="last")
    last = last.pivot(index="agent", columns="arm", values="holds").drop(done.table("planted")["agent"]).dropna()
    assert values(done, "adoption")["base", 0][2] == last["base"].mean() > 0
    assert (done.table("decisions")["purpose"] == "propagation_test").sum() == len(tests)
    assert_same_tables(done, replay(done.path, tmp_path / "again", report=False))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"propagation.plant.taste": "zither"}, "No item's text has 'zither'"),
        ({"propagation.plant.users": 80}, "fewer than the 80"),
        ({"propagation.plant.users": ["u1", "nobody"]}, "'nobody'"),
        ({"propagation.plant.item": {"item": "f1"}}, "either `users` or `item`"),
        ({"propagation.plant.round": 7}, "6 rounds"),
        ({"record.users": 5}, "keep them all"),
        ({"arms": {"a": {}, "a-twin": {"mind.taste": 2.0}}}, "not the twin"),
    ],
)
def test_bad_settings_are_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        study(SWAYED | changes)


def test_the_shipped_scenario_draws_and_exports_the_spread(tmp_path):
    changes = {"data.users": 60, "data.items": 60, "protocol.rounds": 3, "seeds": 1, "arms": {"both": {}}}
    changes |= {"mind.decline": 0.0, "propagation.plant.threshold": 0.1}
    done = run(load("propagation", changes), tmp_path / "run")
    assert done.arms == ["both-twin", "both"] and (done.path / "figures/spread.svg").exists()
    graph = nx.read_graphml(done.path / "influence-both.graphml", force_multigraph=True)
    assert graph.size("weight") == len(arm_rows(done, "influences", "both"))
    assert sum(planted for _, planted in graph.nodes(data="planted")) == 20


def test_the_report_names_every_taste_and_hop_and_shows_whole_bands(study):
    arms = {name: {"propagation.channels": [name]} for name in ("friend", "item_memory")}
    done = study(SWAYED | {"propagation.plant.taste": None, "seeds": 3, "arms": arms})
    spread, cascades = done.analysis.propagation.sections()
    words, planted = " ".join(spread.paragraphs), done.table("planted")
    assert planted["taste"].nunique() > 1 and all(f"'{taste}' (seed" in words for taste in planted["taste"])
    assert f"{planted['threshold'].min():.2f} to {planted['threshold'].max():.2f}" in words
    assert "a friendship in 'friend', and an item picked in common in 'item_memory'" in words
    assert "cascades with an adopter" in cascades.paragraphs[0]
    highest = min(1, done.summary.query("metric == 'adoption'")["high"].max())
    assert all(axes.get_ylim()[1] >= highest for axes in spread.figures["adoption"].axes)


def test_the_documented_trace_leads_to_a_planted_user(tmp_path):
    page = (Path(__file__).parents[1] / "docs/propagation.md").read_text()
    agent, about = re.search(r'recdrift trace runs/spread (\S+) --arm both --about "(.*)"', page).groups()
    done = run(load("propagation", {"seeds": 1, "arms": {"both": {}}}), tmp_path / "run", report=False)
    spread = done.analysis.propagation.spread("both")
    origin, *_, last = Lineage(spread.world).chain("user", agent, about)
    assert f"user:{origin.agent}" in spread.planted and f"user:{last.agent}" in spread.adopted


def test_adoption_falls_with_distance_on_real_friendships(real_data, tmp_path):
    changes = {"arms": {"friends": {"propagation.channels": ["friend"]}}, "data.items": 2000, "protocol.rounds": 8}
    done = run(load("propagation", changes, data=real_data / "hetrec-lastfm-2k"), tmp_path / "run", report=False)
    near, _, far = (values(done, "adoption", hop)["friends"].iloc[-1] for hop in HOPS)
    assert len(near) == 5 and near.mean() > far.mean()
