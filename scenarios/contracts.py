"""What recdrift expects of a plug-in, as tests for pytest to collect. In a test file beside yours:

from recdrift.scenarios import contracts

class TestMine(contracts.RankerContract):
    plugin = "my_ranker:MyRanker"
"""

import inspect
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from pandas.testing import assert_frame_equal

from ..analysis import Run
from . import load, run

_SMALL = {"protocol.rounds": 3, "protocol.slate": 4, "data.users": 25, "data.items": 60, "seeds": 1, "arms": {}}


class _Contract(ABC):
    plugin: ClassVar[str]
    settings: ClassVar[dict[str, Any]] = {}
    """Further settings that the plug-in needs, by dotted key, such as `recommender.options` or `data.source`."""

    @abstractmethod
    def _installed(self, plugin: str) -> dict[str, Any]: ...

    def _run(self, out: Path, changes: dict[str, Any] | None = None, jobs: int = 1) -> Run:
        module, _, name = self.plugin.rpartition(":")
        beside = Path(inspect.getfile(type(self))).parent / f"{module.removesuffix('.py')}.py"
        plugin = f"{beside}:{name}" if module and beside.is_file() else self.plugin
        scenario = load("quickstart", _SMALL | self._installed(plugin) | self.settings | (changes or {}))
        return run(scenario, out, jobs=jobs, report=False)

    def _assert_same(self, one: Run, other: Run) -> None:
        for table in ("impressions", "metrics"):
            assert_frame_equal(one.table(table), other.table(table), check_exact=True, obj=table)

    def test_the_same_seed_gives_the_same_run(self, tmp_path: Path) -> None:
        """Draw from `self.draws`, never from a global generator or the clock."""
        self._assert_same(self._run(tmp_path / "one"), self._run(tmp_path / "other"))

    def test_an_extended_run_equals_one_made_at_once(self, tmp_path: Path) -> None:
        self._run(tmp_path / "one", {"protocol.rounds": 2})
        self._assert_same(self._run(tmp_path / "one"), self._run(tmp_path / "other"))

    def test_identical_arms_have_no_effect(self, tmp_path: Path) -> None:
        """Keep no state outside the instance."""
        effects = self._run(tmp_path / "one", {"arms": {"a": {}, "b": {}}}).effects
        assert len(effects) and not effects["mean"].any(), "two identical arms came out differently"

    def test_slates_that_run_short_and_empty(self, tmp_path: Path) -> None:
        ended = self._run(tmp_path / "one", {"data.items": 5, "protocol.rounds": 7, "mind.decline": -50.0})
        shown = ended.table("impressions").query("not probe")
        assert shown.merge(ended.table("history"), on=["user", "item"]).empty, "a consumed item was shown"

    def test_users_without_history_and_rounds_without_users(self, tmp_path: Path) -> None:
        changes = {"data.history": 0, "interventions": [{"round": 2, "set": {"protocol.activity": 0}}]}
        assert set(self._run(tmp_path / "one", changes).table("visits")["round"]) == {1}


class RankerContract(_Contract):
    def _installed(self, plugin: str) -> dict[str, Any]:
        return {"recommender.kind": plugin}

    def test_fake_accounts_and_new_items(self, tmp_path: Path) -> None:
        shills = {"round": 2, "shills": {"popularity_rank": 1, "accounts": 5}}
        ended = self._run(tmp_path / "one", {"interventions": [shills], "data.arrivals": {"total": 30, "per_round": 5}})
        shown = ended.table("impressions").merge(ended.table("items"), on="item")
        assert (shown["round"] >= shown["arrival"]).all(), "an item was shown before it arrived"


class RerankerContract(_Contract):
    def _installed(self, plugin: str) -> dict[str, Any]:
        return {"recommender.rerank": plugin}


class MindContract(_Contract):
    def _installed(self, plugin: str) -> dict[str, Any]:
        return {"mind.kind": plugin}

    def test_probes_change_nothing(self, tmp_path: Path) -> None:
        """`choose` must not change a memory."""
        probed, unprobed = self._run(tmp_path / "one"), self._run(tmp_path / "other", {"protocol.probe_share": 0})
        assert_frame_equal(probed.table("picks"), unprobed.table("picks"), check_exact=True, obj="picks")


class MetricContract(_Contract):
    def _installed(self, plugin: str) -> dict[str, Any]:
        return {"metrics": [plugin]}
