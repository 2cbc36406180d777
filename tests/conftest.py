import itertools
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import settings
from loopback import Loopback
from recdrift.scenarios import load, run

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder_and_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL"))]:
        monkeypatch.delenv(name)


_DATA = Path(os.environ["RECDRIFT_DATA"]).resolve() if os.environ.get("RECDRIFT_DATA") else None


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets that RECDRIFT_DATA names."""
    return _DATA or pytest.skip("RECDRIFT_DATA is not set")


@pytest.fixture
def serve():
    """`serve(answer)` starts a mock model server."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Loopback(*arguments, **options))


@pytest.fixture
def scenario(tmp_path):
    """`scenario({"protocol.rounds": 2})`: a small platform on the demo world, with these changes."""
    file = tmp_path / "small.yaml"
    file.write_text("protocol: {kind: platform, rounds: 4, slate: 4}\ndata: {users: 30, items: 80}\n")
    return lambda changes=(): load(file, changes)


@pytest.fixture
def study(scenario, tmp_path):
    """`study(changes)` runs that scenario in a new folder, with no report, and opens it."""
    folders = (tmp_path / f"run-{number}" for number in itertools.count())
    return lambda changes=(), out=None, **options: run(
        scenario(changes), out or next(folders), **{"report": False} | options
    )


@pytest.fixture(scope="session")
def llama_server():
    """The `mind` block for a real llama.cpp server of the model file that RECDRIFT_GGUF names."""
    model = os.environ.get("RECDRIFT_GGUF") or pytest.skip("RECDRIFT_GGUF is not set")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", model, "--host", "127.0.0.1", "--port", str(port), "-c", "16384", "-np", "2"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield {"kind": "llm", "model": "openai/smol", "api_base": f"http://127.0.0.1:{port}/v1", "concurrency": 2}
        finally:
            server.terminate()
