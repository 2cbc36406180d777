"""A user's own parts: the examples run, and wrong output is refused by name."""

import importlib.util
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from checks import assert_same_tables
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import contracts, load, replay, run

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"
HEADER = """
import numpy as np
from recdrift.agents.minds import EmbeddingMind
from recdrift.analysis import Metric, Values
from recdrift.environments.ranking import Ranker
from recdrift.environments.ranking.lists import ListRanker
from recdrift.environments.ranking.rerankers import Reranker
"""
ALLOWED = "[i for i in self.dataset.items['item'] if i not in v.exclude]"
LISTS = "class Mine(ListRanker):\n def recommend(self, visits, count): return "
SCORES = "class Mine(Ranker):\n def fit(self, log, round): pass\n def scores(self, users, round): return "
SLATES = "class Mine(Reranker):\n def rerank(self, candidates, slate, strength): return "
VALUES = "class Mine(Metric):\n def measure(self, world): yield "


class TestALS(contracts.RankerContract):
    plugin = "als"


def test_the_examples_run_from_beside_their_scenario_in_workers():
    shutil.copytree(EXAMPLES, "elsewhere")
    ended = run(load("elsewhere/own-parts.yaml", {"seeds": 2, "protocol.rounds": 2}), "run", jobs=2)
    assert set(ended.verdicts["metric"]) == {"exposure_gini", "tail_share", "mean_rating"}
    assert ended.verdicts.query("arm == 'my-reranker' and metric == 'tail_share'")["mean"].item() > 0


@pytest.mark.parametrize(
    ("key", "code", "message"),
    [
        (
            "recommender.kind",
            LISTS + "[['nope'] * count for v in visits]",
            "Mine gave user 'u1' the unknown item 'nope'",
        ),
        ("recommender.kind", LISTS + "[[1, 2, 3, 4] for v in visits]", "ids are text"),
        ("recommender.kind", LISTS + f"[{ALLOWED}[:1] * count for v in visits]", "an item twice"),
        ("recommender.kind", LISTS + f"[{ALLOWED}[:9] for v in visits]", "9 items, not 4"),
        ("recommender.kind", LISTS + f"[{ALLOWED}[:2] for v in visits]", "2 items, not 4"),
        ("recommender.kind", LISTS + "[v.history[:count] for v in visits]", "the excluded item"),
        ("recommender.kind", LISTS + "None", "one list for each"),
        ("recommender.kind", LISTS + "1 / 0", r"mine\.py, line 9, in recommend: ZeroDivisionError"),
        ("recommender.kind", SCORES + "np.full((len(users), 80), np.nan)", "Mine gave NaN"),
        ("recommender.kind", SCORES + "np.zeros(80)", r"shape \(80,\)"),
        ("recommender.kind", "class Mine: pass", "must be a subclass of"),
        ("recommender.kind", "class Mine(Ranker): pass", r"lacks the method fit\(\)"),
        ("recommender.kind", "import absent", r"Cannot load the plug-in .*mine\.py:Mine"),
        ("recommender.rerank", SLATES + "candidates.items[:, [0, 0, 1, 2]]", r"mine\.py:Mine gave .* an item twice"),
        ("recommender.rerank", SLATES + "candidates.items[:, :4] + 80", "not among"),
        ("recommender.rerank", SLATES + "candidates.items[:, :3]", "shape"),
        (
            "mind.kind",
            "class Mine(EmbeddingMind):\n def choose(self, offers):\n  all = super().choose(offers)\n"
            "  all[0].slots[:] = 7\n  return all",
            r"mine\.py:Mine must give each user a slot",
        ),
        ("metrics", VALUES + "Values('m', [1, 2], [0.5])", "one number for each"),
        ("metrics", VALUES + "Values('coverage', [1], [0.5])", "built-in"),
    ],
    ids=lambda value: value[-25:],
)
def test_wrong_output_is_refused_by_name(study, key, code, message):
    Path("mine.py").write_text(HEADER + code)
    with pytest.raises(InputError, match=message):
        study({key: ["mine:Mine"] if key == "metrics" else "mine:Mine", "protocol.rounds": 2})


def test_the_contract_catches_a_ranker_that_draws_its_own_luck(tmp_path):
    Path("mine.py").write_text(HEADER + SCORES + "np.random.random((len(users), len(self.dataset.items)))")

    class Suite(contracts.RankerContract):
        plugin = "mine:Mine"

    with pytest.raises(AssertionError):
        Suite().test_the_same_seed_gives_the_same_run(tmp_path)


def test_a_black_box_is_asked_once_and_replayed(study, monkeypatch):
    spec = importlib.util.spec_from_file_location("ranker_server", EXAMPLES / "ranker_server.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    asked = []
    example.Handler.log_message = lambda self, *_: asked.append((self.path, self.headers["authorization"]))
    monkeypatch.setenv("RECDRIFT_RANKER_TOKEN", "open sesame")
    with ThreadingHTTPServer(("127.0.0.1", 0), example.Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        design = {"recommender": {"kind": "http", "url": f"{url}/rank", "train_url": f"{url}/train"}}
        study(design | {"protocol.rounds": 2}, "run")
        ended = study(design, "run")
        server.shutdown()
    assert asked == [("/train", "Bearer open sesame"), ("/rank", "Bearer open sesame")] * 4
    assert ended.table("impressions")["item"].nunique() < 40
    assert_same_tables(ended, replay("run", "again", report=False))
    monkeypatch.setattr("recdrift.agents.black_box._RETRIES", False)
    with pytest.raises(RunStopped, match="gave no answer"):
        study(design | {"protocol.rounds": 5}, "run")
