"""The report, in a real browser where there is one, with text that tries to be something else."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from loopback import at_random
from recdrift.analysis import open_run, plots
from recdrift.analysis.report import explorer

HOSTILE = ["</script><script>document.title='run'</script>", "$x^2$ $\\oops$", "{{x}}", "=1+1", "千与千寻", "_under"]
CLICK_EVERYTHING = """<script>
const [arms, agents] = document.querySelectorAll("#explorer select"), seen = [];
for (const arm of arms.options) {
  arm.selected = true; arms.onchange();
  for (const agent of agents.options) {
    agent.selected = true; agents.onchange();
    seen.push(document.querySelector("#explorer-rounds").innerText);
    document.querySelector("#explorer button")?.click();
  }
}
onload = () => {
  const state = {seen: seen.join(), title: document.title, requests: performance.getEntriesByType("resource").length,
    drawn: [...document.images].map((image) => image.naturalWidth > 0)};
  document.body.textContent = "STATE" + encodeURIComponent(JSON.stringify(state));
};
</script>"""


@pytest.fixture
def hostile(study, serve):
    Path("data").mkdir()
    pd.DataFrame({"item": range(12), "title": HOSTILE * 2}).to_csv("data/items.csv", index=False)
    pd.DataFrame({"user": [n % 4 for n in range(12)], "item": range(12)}).to_csv("data/interactions.csv", index=False)
    server = serve(lambda call: at_random(call) | {"note": "<img src=x onerror=alert(1)>"})
    design = {"data": {"source": "data", "users": None, "items": None}, "question": HOSTILE[0], "protocol.rounds": 2}
    return study(design | {"mind": server.mind(), "arms": dict.fromkeys(HOSTILE)}, report=True), server


def test_titles_stay_text_in_prompts_figures_and_csv_files(hostile):
    run, server = hostile
    prompts = "".join(call.prompt for call in server.calls)
    assert all(json.dumps(title, ensure_ascii=False) in prompts for title in HOSTILE)
    figure = (run.path / "figures" / "drift.svg").read_text()
    assert all(f">{name}<" in figure for name in HOSTILE[1:])
    assert "<script>" not in figure
    assert set(pd.read_csv(run.path / "metrics.csv")["arm"]) == {*HOSTILE, "'=1+1"} - {"=1+1"}
    assert set(open_run(run.path).table("metrics")["arm"]) == set(HOSTILE)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_there_are_no_errors_and_no_requests(hostile, tmp_path):
    from urllib.parse import unquote

    page = tmp_path / "page.html"
    page.write_text((hostile[0].path / "report.html").read_text() + CLICK_EVERYTHING)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-logging=stderr dump-dom" + " no-sandbox" * (
        hasattr(os, "geteuid") and os.geteuid() == 0
    )
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=200)
    state = json.loads(unquote(re.search(r"STATE(%[^<\s]+)", done.stdout)[1]))
    assert "CONSOLE" not in done.stderr
    assert (state["requests"], state["title"]) == (0, "small · recdrift")
    assert state["drawn"] and all(state["drawn"])
    assert all(text in state["seen"] for text in [*HOSTILE, "<img src=x", "Influenced by", "Memory, version 1"])


def test_the_explorer_keeps_to_its_size(study, monkeypatch):
    monkeypatch.setattr(explorer, "MAX_BYTES", 20_000)
    (section,) = explorer.explorer(study({"protocol.rounds": 8}))
    content = re.search(r'id="explorer-data">(.*?)</script>', section.html)[1]
    assert 15_000 < len(content) <= 20_000
    assert {key.partition(":")[0] for key in json.loads(content)[0]["agents"]} == {"user", "item"}


def test_a_figure_shows_in_a_notebook_without_pyplot(study):
    figure = plots.drift(study(), ["coverage"])
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "Mind: embedding" in figure.texts[0].get_text()
