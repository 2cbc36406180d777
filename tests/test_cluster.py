"""Worlds on a Dask cluster on loopback."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
from checks import assert_same_tables
from recdrift.environments.errors import InputError
from recdrift.simulation import Simulation, executors

distributed = pytest.importorskip("distributed")


def test_a_worker_that_outlives_its_command_writes_nothing_into_the_next_run(study, monkeypatch):
    stepping, go_on, step = threading.Event(), threading.Event(), Simulation.step

    def held(world):
        if threading.current_thread() is not threading.main_thread():
            stepping.set()
            go_on.wait(60)
        step(world)

    def interrupt(progress):
        if stepping.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(Simulation, "step", held)
    with ThreadPoolExecutor(1) as workers:
        monkeypatch.setattr(executors, "cluster", lambda address: nullcontext(workers))
        with pytest.raises(KeyboardInterrupt):
            study({}, "run", cluster="any", watch=interrupt)
        threading.Timer(0.3, go_on.set).start()
        changed = study({"recommender.kind": "random"}, "run")
    assert_same_tables(changed, study({"recommender.kind": "random"}))


def test_a_cluster_is_refused_where_it_would_do_nothing(study):
    with pytest.raises(InputError, match="this study has none"):
        study({"mind": {"kind": "llm", "model": "gpt-4o"}}, cluster="tcp://127.0.0.1:1")


@pytest.mark.slow
def test_tables_equal_the_local_runs_though_a_worker_is_killed(study):
    design = {"seeds": 4, "data.users": 200, "protocol.rounds": 30, "record.checkpoint_seconds": 0}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--port", str(port), *quiet]]
    commands += [[*dask, "worker", address, "--nthreads", "1", "--no-nanny", *quiet]] * 2
    with ExitStack() as stack:
        started = [stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)) for command in commands]
        for process in started:
            stack.callback(process.kill)
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            assert set(client.run(os.getpid).values()) == {process.pid for process in started[1:]}

        def kill_one(progress):
            if sum(0 < rounds < 30 for rounds in progress.rounds.values()) == 2:  # each is in mid-world
                started[1].kill()

        remote = study(design, cluster=address, watch=kill_one)
        assert started[1].wait(5) != 0
    assert_same_tables(remote, study(design))
