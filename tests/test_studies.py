import pytest
from checks import values
from recdrift.agents.minds import LLMConfig
from recdrift.scenarios import load, run

STUDIES = ("popularity-feedback", "homogenisation", "musiclab", "position-feedback", "mitigations")


@pytest.mark.parametrize("name", STUDIES)
def test_every_arm_can_be_played_by_a_model(name):
    scenario = load(name, model="gpt-4o-mini")
    assert scenario.question.endswith("?") and len(scenario.arm_settings) > 1
    assert all(isinstance(arm.mind, LLMConfig) and arm.data.users <= 100 for arm in scenario.arm_settings.values())


@pytest.mark.parametrize("name", sorted(set(STUDIES) - {"musiclab"}))
def test_a_small_copy_measures_its_headline_in_arms_that_differ(name, tmp_path):
    small = {"data.users": 30, "data.items": 400, "protocol.rounds": 7 if name == "mitigations" else 3, "seeds": 1}
    found = run(load(name, small | {"recommender.factors": 4, "record.users": 0}), tmp_path / "run", report=False)
    assert len(found.verdicts) == (len(found.arms) - 1) * len(found.analysis.headline)
    assert set(found.effects.query("mean != 0")["arm"]) == set(found.arms[1:])


def test_musiclab_is_more_unequal_and_less_predictable_with_social_influence(tmp_path):
    quick = {"seeds": 3, "protocol": {"rounds": 5, "batch": 140, "probe_share": 0.0}, "record.users": 0}
    found = run(load("musiclab", quick), tmp_path / "run", report=False)
    gini, gap = (values(found, name).loc[5].groupby("arm").mean() for name in found.analysis.headline)
    assert gini["independent"] < gini["grid"] < gini["sorted-list"]
    assert gap["independent"] < gap["grid"] < gap["sorted-list"]
    assert gini["grid-no-conformity"] == gini["independent"] < gini["sorted-no-conformity"]
