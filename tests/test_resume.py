"""Interrupting, extending and protecting a run folder."""

import errno
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from checks import COMMAND, assert_same_tables
from loopback import Fault, at_random
from recdrift.agents.gateway.store import ReplyStore
from recdrift.analysis import open_run
from recdrift.environments.errors import InputError, RunStopped
from recdrift.environments.machine import on_one_core
from recdrift.simulation import Simulation
from recdrift.simulation.folder import RunFolder, world

BUSY = {
    "memory": {"user_notes": 2, "item_notes": 2},
    "recommender.cooldown": 2,
    "display.counts": True,
    "protocol.activity": 0.8,
    "interventions": [
        {"round": 2, "shills": {"popularity_rank": 40, "accounts": 5}},
        {"round": 3, "set": {"recommender.kind": "bpr", "recommender.retrain_every": 2}},
    ],
}

# Forks once the imports are done, so that twenty starts cost little more than one.
LAUNCHER = """
import json, os, sys
from recdrift.agents.gateway.hosted import litellm
from recdrift.scenarios import load, run
import recdrift.analysis.platform, implicit.cpu.als, openai.resources
litellm()
scenario = load("small.yaml", json.loads(sys.argv[1]))
for _ in sys.stdin:
    if not (child := os.fork()):
        run(scenario, "killed", report=False)
        os._exit(0)
    print(child, flush=True)
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.slow
def test_killed_at_twenty_random_moments(study, serve):
    design = BUSY | {"seeds": 2, "data.users": 20, "protocol.rounds": 8, "record.checkpoint_seconds": 0.3}
    clean = serve()
    expected = study(design | {"mind": clean.mind()})
    luck, due, reached = random.Random(0), [0], threading.Event()

    def answer(call):
        if len(server.calls) >= due[0]:
            reached.set()
        return at_random(call)

    server = serve(answer, delay=lambda call: 0.01)
    design["mind"] = server.mind(concurrency=4, price={"input": 0.1, "output": 0.1})
    command = [sys.executable, "-c", LAUNCHER, json.dumps(design)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as launcher:
        for moment in sorted(luck.sample(range(1, len(clean.calls) - 60), 20)):
            due[0] = moment
            reached.clear()
            launcher.stdin.write("go\n")
            child = int(launcher.stdout.readline())
            assert reached.wait(120)
            time.sleep(luck.random() / 100)
            os.kill(child, signal.SIGKILL)
            assert int(launcher.stdout.readline()) == signal.SIGKILL
        launcher.stdin.close()
    assert_same_tables(expected, study(design, "killed"))
    sent = Counter(call.identity for call in server.calls)
    assert set(sent) == {call.identity for call in clean.calls}
    assert sent.total() - len(sent) <= 20 * 4


def test_ctrl_c_keeps_the_replies_in_flight(study, serve):
    server = serve(delay=lambda call: 0.05)
    design = {"mind": server.mind(concurrency=4)}
    command = [COMMAND, "run", "small.yaml", "--out", "run", "--set", f"mind={json.dumps(design['mind'])}"]
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeding) as process:
        while len(server.calls) < 45 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 3
    assert "the same command resumes" in message
    assert "Traceback" not in message
    assert open_run("run").worlds[0].rounds >= 1
    study(design, "run")
    assert max(Counter(call.identity for call in server.calls).values()) == 1


def test_a_full_disk_stops_the_run_and_it_resumes(study, monkeypatch):
    design, written, write = BUSY | {"record.checkpoint_seconds": 0}, [], world.write_table

    def filling(table, file):
        written.append(file)
        if len(written) > 25:
            file.write_bytes(b"PAR1")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, file)

    with monkeypatch.context() as patch, pytest.raises(RunStopped, match="No space left"):
        patch.setattr(world, "write_table", filling)
        study(design, "run")
    assert_same_tables(study(design, "run"), study(design))


def test_a_reply_that_cannot_be_stored_is_not_used(study, serve, monkeypatch):
    design, start = {"mind": serve().mind()}, ReplyStore.__init__

    def small(store, path):
        start(store, path)
        store._db.execute("PRAGMA max_page_count = 30")

    with monkeypatch.context() as patch, pytest.raises(RunStopped, match="disk is full"):
        patch.setattr(ReplyStore, "__init__", small)
        study(design, "run")
    (kept,) = sqlite3.connect("run/calls.sqlite").execute("SELECT count(*) FROM calls").fetchone()
    assert sum(len(world.table("decisions")) for world in open_run("run").worlds) <= kept
    assert_same_tables(study(design, "run"), study(design))


@pytest.mark.parametrize("checkpoint_seconds", [0, 60])
@pytest.mark.parametrize("llm", [False, True])
def test_more_rounds_seeds_and_arms_extend_a_run(study, serve, checkpoint_seconds, llm):
    server = serve()
    design = BUSY | {"record.checkpoint_seconds": checkpoint_seconds, "arms": {"a": {}}, "data.users": 12}
    design["mind"] = server.mind() if llm else {"trust": 1.0}
    larger = design | {"protocol.rounds": 6, "seeds": 2, "arms": {"a": {}, "b": {"recommender.kind": "item_knn"}}}
    for rounds in (2, 3):
        study(design | {"protocol.rounds": rounds}, "run")
    extended = study(larger, "run")
    assert len(server.calls) == len({call.identity for call in server.calls})
    assert_same_tables(extended, study(larger))


def test_a_large_world_is_extended_without_redoing_a_round(study, monkeypatch):
    design, stepped, recommend = {"data.users": 7000}, [], Simulation.recommend
    study(design | {"protocol.rounds": 3}, "run")
    monkeypatch.setattr(
        Simulation, "recommend", lambda self, users: stepped.append(self.round) or recommend(self, users)
    )
    extended = study(design | {"protocol.rounds": 4}, "run")
    assert stepped == [4]
    with on_one_core():  # which must change nothing either
        assert_same_tables(extended, study(design | {"protocol.rounds": 4}))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"protocol.slate": 3}, "protocol.slate was 4, and is now 3"),
        ({"protocol.rounds": 2}, "protocol.rounds was 4"),
        ({"seeds": [1]}, "seeds: the run has 0 too"),
        ({"arms": {"other": {}}}, "arms: the run has 'base' too"),
        ({"data.users": 31}, "data.users was 30"),
    ],
)
def test_another_study_is_refused_with_the_difference(study, change, named):
    study({}, "run")
    before = Path("run/manifest.json").read_bytes()
    with pytest.raises(InputError, match=named):
        study(change, "run")
    assert Path("run/manifest.json").read_bytes() == before


def test_changed_data_and_changed_prompts_are_refused(study, serve):
    log, prompt = Path("log.csv"), Path("choose.jinja")
    log.write_text("user,item\n" + "".join(f"u{n % 5},i{n % 23}\n" for n in range(40)))
    prompt.write_text("Pick one {{ noun }} of {{ decision.options | length }}.")
    server = serve()
    design = {"data": {"source": "log.csv", "users": None, "items": None}, "protocol.rounds": 1}
    design["mind"] = server.mind(prompts={"choose": "choose.jinja"})
    study(design, "run")
    assert server.calls[0].prompt == "Pick one item of 4."
    prompt.write_text("Choose.")
    log.write_text(log.read_text() + "u0,i1\n")
    with pytest.raises(InputError, match=r"mind\.prompts\.choose was.*the data has changed"):
        study(design, "run")


def test_a_run_that_comes_out_differently_is_not_continued(study, monkeypatch):
    study({}, "run")
    monkeypatch.setattr("recdrift.environments.ranking.als.ALS.CONFIDENCE", 40.0)
    with pytest.raises(InputError, match="comes out differently"):
        study({"protocol.rounds": 6}, "run")
    assert open_run("run").worlds[0].rounds == 4


def test_two_writers_are_refused(study):
    with RunFolder(Path("run")).locked(), pytest.raises(InputError, match="Another recdrift process"):
        study({}, "run")


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json"])
def test_a_folder_that_is_not_a_run_is_left_alone(study, name):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"format": 1}')
    with pytest.raises(InputError, match="not a recdrift run folder"):
        study({}, "mine")
    assert [file.name for file in Path("mine").iterdir()] == [name]


def test_an_extension_that_failed_can_be_taken_back(study, serve):
    server = serve()
    design = {"mind": server.mind(), "data.users": 3, "arms": {"a": {}}}
    before = study(design, "run").table("picks")
    server.answer = lambda call: Fault(401)
    with pytest.raises(RunStopped):
        study(design | {"seeds": 9, "protocol.rounds": 200, "arms.b": {"luck": 1}}, "run")
    assert study(design, "run").table("picks").equals(before)
