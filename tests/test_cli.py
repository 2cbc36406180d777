"""The installed command."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from checks import recdrift

ROOT = Path(__file__).parent.parent
LAYERS = ["cli", "scenarios", "analysis", "simulation", "agents", "environments"]


def test_new_then_run_then_report():
    assert "quickstart" in recdrift("list").stdout
    assert recdrift("new", "mine").returncode == 0
    assert recdrift("new", "mine").returncode == 2
    done = recdrift("run", "mine.yaml", "--set", "seeds=3", "--set", "protocol.rounds=4", "--set", "data.users=100")
    assert done.returncode == 0, done.stderr
    assert "most-popular: exposure Gini higher, +" in done.stdout
    assert "Running" in done.stderr
    (folder,) = Path("runs").glob("mine-*")
    assert json.loads((folder / "manifest.json").read_text())["status"] == "done"
    assert list(pd.read_csv(folder / "metrics.csv")) == ["arm", "seed", "round", "metric", "group", "value"]
    for name in ("summary", "effects"):
        assert list(pd.read_csv(folder / f"{name}.csv")) == ["arm", "round", "metric", "group", "mean", "low", "high"]
    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    assert recdrift("report", folder).stdout == done.stdout
    assert (folder / "report.html").read_bytes() == page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quickstart", "--set", "protocol.ronuds=3"], "did you mean 'rounds'"),
        (["run", "absent.yaml"], "no scenario file absent.yaml"),
        (["run", "quickstart", "--data", "absent"], "does not exist"),
        (["run", "quickstart", "--set", "data.items=5"], "catalogue has only 5 items"),
        (["run", "quickstart", "--model", "gpt-4o-mini"], "OPENAI_API_KEY"),
        (["run", "quickstart", "--model", "local/any/model"], "pip install '.[local]'"),
        (["run", "quickstart", "--set", "data.users=2000000000"], "GB of memory"),
        (["report", "."], "not a recdrift run folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(arguments, message):
    Path("blocked").mkdir()
    Path("blocked/torch.py").write_text("raise ImportError")
    done = recdrift(*arguments, env=os.environ | {"PYTHONPATH": "blocked"})
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("Error") == 1
    assert not Path("runs").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["run", "quickstart", "--model", "local/x", "--set", "seed=1"]])
def test_help_and_scenario_errors_import_nothing_heavy(arguments):
    code = "from recdrift.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-X", "importtime", "-c", code, *arguments], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"litellm", "torch", "matplotlib", "onnxruntime"}


def test_imports_run_one_way():
    for place, layer in enumerate(LAYERS):
        for file in (ROOT / layer).rglob("*.py"):
            depth = len(file.relative_to(ROOT).parts)
            imports = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
            crossing = {(node.module or "").partition(".")[0] for node in imports if node.level == depth}
            assert crossing <= set(LAYERS[place:]), file
            assert not [node for node in imports if not node.level and node.module.startswith("recdrift")], file
