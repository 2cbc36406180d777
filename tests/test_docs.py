"""The manual is true: its examples run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from recdrift.scenarios import load

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def follow_tutorial(wanted):
    text = (DOCS / "tutorial.md").read_text()
    for name, content in re.findall(r"Save \w+ as `(.*?)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in filter(wanted, "".join(blocks("tutorial.md", "sh")).splitlines()):
        done = subprocess.run(command, shell=True, capture_output=True, text=True, env=os.environ | path)
        assert done.returncode == 0, (command, done.stderr)


@pytest.mark.slow
def test_the_tutorial_word_for_word():
    follow_tutorial(lambda command: "local/" not in command)
    assert len(list(Path("runs").glob("*/report.html"))) == 4


@pytest.mark.real_model
def test_the_tutorials_local_model():
    follow_tutorial(lambda command: "local/" in command or "make_data" in command)
    assert len(list(Path("runs").glob("readers-*/report.html"))) == 1


def test_the_examples_of_scenarios_and_of_python():
    Path("example.yaml").write_text(blocks("scenarios.md", "yaml")[0])
    assert list(load("example.yaml").arm_settings) == ["retrained", "frozen", "fixed-late"]
    exec(blocks("scenarios.md", "python")[0], names := {})
    assert len(names["picks"]) > 100


def test_the_settings_page_is_current():
    assert runpy.run_path(str(DOCS / "make_settings.py"))["page"]() == (DOCS / "settings.md").read_text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings]
