from types import SimpleNamespace

import networkx as nx
import pandas as pd
import pytest
from checks import recdrift
from recdrift.analysis.propagation import influence_graph, write_graphml
from recdrift.analysis.propagation.trace import SOURCE, TARGET, Lineage
from recdrift.cli.commands.trace import command
from recdrift.environments.errors import InputError

MEMORIES = [
    ("user", "1", 0, 0, "Jazz (live)."),
    ("item", "1", 0, 0, "A record."),
    ("user", "2", 0, 0, "Folk."),
    ("user", "3", 0, 0, "Pop."),
    ("user", "1", 1, 1, "More jazz (live)."),
    ("item", "1", 1, 2, "For fans of JAZZ (LIVE)."),
    ("user", "2", 1, 3, "Folk, and a record."),
    ("user", "2", 2, 4, "Folk, jazz (live)."),
]
INFLUENCES = [
    ("user", "3", 0, "item", "1", 1, "item_memory", 2),
    ("user", "1", 1, "item", "1", 1, "item_memory", 2),
    ("item", "1", 1, "user", "2", 1, "item_memory", 3),
    ("user", "3", 0, "user", "2", 2, "friend", 4),
]


def world(memories=MEMORIES, influences=INFLUENCES, protocol="platform"):
    tables = {
        "memories": pd.DataFrame(memories, columns=["kind", "agent", "version", "round", "text"]),
        "influences": pd.DataFrame(influences, columns=[*SOURCE, *TARGET, "channel", "round"]),
    }
    settings = {"protocol": {"kind": protocol}}
    return SimpleNamespace(table=lambda name, columns: tables[name][columns], settings=settings, arm="a", seed=0)


def names(chain):
    return [(version.kind, version.agent, version.version) for version in chain]


def test_a_phrase_is_followed_through_the_versions_that_carry_it():
    chain = Lineage(world()).chain("user", "2", "jazz (live)")
    assert names(chain) == [("user", "1", 0), ("user", "1", 1), ("item", "1", 1), ("user", "2", 2)]
    assert [link.channel for links in chain.values() for link in links] == [None, "item_memory", "item_memory"]
    assert not Lineage(world()).chain("user", "3", "jazz")


def test_a_user_and_an_item_may_share_an_id():
    lineage = Lineage(world())
    assert lineage.kinds_of("1") == ["user", "item"]
    assert [len(links) for links in lineage.history("item", "1").values()] == [0, 2]
    assert [len(links) for links in lineage.history("user", "1").values()] == [0, 0]


def test_separate_notes_are_followed_along_every_edge():
    memories = [("user", "u", 0, 0, "vegan"), ("item", "a", 1, 1, "vegan"), ("item", "b", 1, 2, "vegan")]
    memories.append(("recommender", "recommender", 1, 1, "vegan"))
    edges = [
        ("user", "u", 0, "item", "a", 1, "item_memory", 1),
        ("item", "a", 1, "recommender", "recommender", 1, "recommender", 1),
        ("item", "a", 1, "item", "b", 1, "agent", 2),
        ("recommender", "recommender", 1, "item", "b", 1, "recommender", 2),
    ]
    chain = Lineage(world(memories, edges, "agentverse")).chain("item", "b", "vegan")
    assert [version.agent for version in chain] == ["u", "a", "recommender", "b"]
    assert sum(map(len, chain.values())) == 4


def test_graphml_holds_any_id(tmp_path):
    edges = [*INFLUENCES, ("user", '<a&"b">:\x01', 0, "user", "2", 1, "friend", 1)]
    write_graphml(influence_graph(world(influences=edges)), tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml")
    assert {"user:1", "item:1", 'user:<a&"b">:\ufffd'} < set(graph) and graph.size() == 5


def test_the_command_traces_an_adopter_to_a_planted_user(study):
    changes = {"mind.friend_rate": 1.0, "mind.decline": -5.0, "propagation.channels": ["friend"]}
    changes |= {"propagation": {"share_rate": 1.0, "audience": "all", "plant": {"users": 5, "threshold": 0.55}}}
    done = study(changes)
    spread = done.analysis.propagation.spread("base")
    adopter = min(spread.adopted, key=spread.adopted.get).removeprefix("user:")
    printed = recdrift("trace", done.path, adopter, "--about", f"the taste for {spread.taste}").stdout
    assert "arm 'base'," in printed and "<- by friend from" in printed
    assert any(f"goes back to {name.replace(':', ' ')}, version 1" in printed for name in spread.planted)


def test_bad_input_and_a_run_without_influences(study, capsys, tmp_path):
    folder = study({"propagation.channels": [], "protocol.rounds": 1}).path
    command(folder, "u1", graphml=tmp_path / "empty.graphml")
    assert "user u1, version 0 (round 0): Drawn to" in capsys.readouterr().out
    command(folder, "u1", about="Drawn")
    assert "goes back to user u1, version 0" in capsys.readouterr().out
    for options, message in (({"kind": "item"}, "no memories"), ({"arm": "bsae"}, "'base'"), ({"seed": 9}, "no seed")):
        with pytest.raises(InputError, match=message):
            command(folder, "u1", **options)
