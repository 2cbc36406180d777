"""Worlds on a Dask cluster on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from checks import assert_same_tables

distributed = pytest.importorskip("distributed")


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
