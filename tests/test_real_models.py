"""The platform with a real small model: in process, and through LiteLLM and llama.cpp."""

import json
import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from checks import assert_same_tables
from recdrift.agents.memory import Memory
from recdrift.agents.offers import Offer
from recdrift.scenarios import replay
from recdrift.simulation import Simulation

pytestmark = pytest.mark.real_model
LOCAL = {"kind": "llm", "model": "local/HuggingFaceTB/SmolLM2-135M-Instruct"}
TINY = {"data.users": 3, "protocol.rounds": 2, "memory.user_notes": 2}


def test_order_and_memory_move_a_local_models_choice(scenario):
    offer = Offer(1, np.array([0]), np.array([[3, 14, 15, 9]]))
    with Simulation(scenario({"mind": LOCAL})) as world:
        world.mind.choose([offer])
        world.mind.choose([replace(offer, items=offer.items[:, ::-1])])
        world.mind.implant("user", 0, Memory(f"I long to see {world.dataset.titles[15]}, and nothing else."))
        world.mind.choose([offer])
    rows = sqlite3.connect("runs/calls.sqlite").execute("SELECT sent FROM calls ORDER BY rowid")
    first, reversed_order, longing = (json.loads(sent)["chances"][0] for (sent,) in rows)
    assert sum(first.values()) == pytest.approx(1, abs=1e-4)
    assert abs(first["A"] - reversed_order["D"]) > 0.05
    assert longing["C"] > 1.5 * first["C"]


def test_a_local_run_is_the_same_twice(study):
    one, other = study(TINY | {"mind": LOCAL}), study(TINY | {"mind": LOCAL})
    assert set(one.table("decisions")["status"]) == {"ok"}
    assert_same_tables(one, other)


def test_a_run_against_a_llama_server_replays(study, llama_server):
    run = study(TINY | {"mind": llama_server})
    assert run.table("decisions").query("purpose == 'choose'")["status"].tolist() == ["ok"] * 6
    assert_same_tables(run, replay(run.path, "again", report=False))
