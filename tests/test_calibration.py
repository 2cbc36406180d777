"""Calibration recovers a planted chooser."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from checks import recdrift
from loopback import at_random
from recdrift.analysis.calibration import cases_of, fit_mind, fit_ratings
from recdrift.environments.data import DataSource
from recdrift.environments.errors import InputError
from recdrift.scenarios import load
from recdrift.scenarios.calibration import calibrate

PLANTED = {"taste": 1.1, "appeal": 0.6, "conformity": 0.5, "decline": 3.5}
SLOTS = [0.0, -0.9, -1.2, -0.3]


def assert_recovered(terms, planted):
    found = terms.set_index("term")
    for name, value in (planted | {f"slot {slot + 1}": SLOTS[slot] for slot in (1, 2, 3)}).items():
        assert abs(found.loc[name, "estimate"] - value) < 4 * found.loc[name, "error"], name


def test_a_planted_embedding_mind_is_recovered_closely(study):
    mind = PLANTED | {"slots": SLOTS, "private": 0, "user_rate": 0}
    design = {"mind": mind, "propagation.channels": [], "display.counts": True, "data": {"users": 1500, "items": 300}}
    twins = study(design | {"arms": {"a": {}, "b": {}}})
    terms = fit_mind(cases_of(twins.worlds)).table
    assert_recovered(terms, PLANTED | {"rank": 0})
    assert terms["error"].max() < 0.2
    assert terms.equals(fit_mind(cases_of(twins.worlds[:1])).table)


def test_a_calibrated_mind_keeps_its_pick_rate_at_any_size_and_with_counts_hidden(study):
    design = {"data": {"users": 50, "items": 300}, "protocol.rounds": 10, "display.counts": True}
    cases, luck = cases_of(study(design).worlds), np.random.default_rng(0)
    follows_counts = (cases.terms["conformity"] + luck.gumbel(size=cases.terms["conformity"].shape))[:, :-1].argmax(1)
    chosen = np.where(luck.random(len(follows_counts)) < 0.3, cases.options - 1, follows_counts)
    mind = fit_mind(replace(cases, chosen=chosen)).settings
    assert mind["conformity"] > 0.7
    for counts in (True, False):
        run = study(design | {"mind": mind, "data.users": 3000, "protocol.rounds": 2, "display.counts": counts})
        assert run.metrics.query("metric == 'pick_rate'")["value"].mean() == pytest.approx(0.7, abs=0.07)


def test_with_counts_hidden_a_calibrated_minds_conformity_does_nothing(study):
    mind = fit_mind(cases_of(study({"data.users": 200, "display.counts": True}).worlds)).settings
    run = study({"mind": mind, "arms": {"fitted": {}, "none": {"mind.conformity": 0}}})
    assert mind["conformity"] and not run.effects["mean"].any()


def test_ratings_are_fitted_and_noise_gives_no_satisfaction_effect(study):
    line = {"mean": 2.8, "taste": 0.3, "appeal": 0.0, "noise": 0.6}
    still = {"data.users": 1000, "mind": {"ratings": line, "user_rate": 0}, "propagation.channels": []}
    cases = cases_of(study(still).worlds)
    assert fit_ratings(cases) == pytest.approx(line | {"noise": 0.66}, abs=0.05)  # with rounding
    at_random = fit_ratings(replace(cases, ratings=np.random.default_rng(0).permutation(cases.ratings)))
    assert at_random["taste"] == at_random["appeal"] == 0
    run = study({"mind.ratings": at_random, "arms": {"als": {}, "random": {"recommender.kind": "random"}}})
    assert run.verdicts.query("metric == 'satisfaction'")["mean"].item() == pytest.approx(0, abs=1e-6)


def test_calibration_names_the_users_model_and_keeps_an_edited_file(study, serve):
    run = study({"data.users": 10, "mind": serve().mind(roles={"users": "openai/big"})})
    file = calibrate(run.path).folder / "mind.yaml"
    edited = file.read_text().partition("ratings:")[0]
    assert "calibrated_to: openai/big" in edited
    file.write_text(edited)
    with pytest.raises(InputError, match="has been edited"):
        calibrate(run.path)
    assert file.read_text() == edited


def test_a_mind_file_overrides_earlier_layers_and_yields_to_later_ones():
    Path("mind.yaml").write_text("{kind: embedding, taste: 2, position: 0.1, slots: [0, -1], calibrated_to: m}")
    arms = {
        "fitted": {},
        "flat": {"mind.position": 0},
        "late": {"interventions": [{"round": 2, "set": {"mind.position": 0}}]},
    }
    loaded = load("position-feedback", {"mind.file": "mind.yaml", "mind.taste": 3, "arms": arms}).arm_settings
    fitted = loaded["fitted"].mind
    assert (fitted.position, fitted.slots, fitted.taste, fitted.trust) == (0.1, [0, -1], 3, 2)
    assert fitted.calibrated_to == "m, then changed"
    assert load("position-feedback", {"mind.file": "mind.yaml", "mind.trust": 1}).mind.calibrated_to == "m"
    with pytest.raises(InputError, match="--model asks for an LLM"):
        load("quickstart", {"mind.file": "mind.yaml"}, model="gpt-4o")
    beside = load("quickstart", {"mind": {"file": "mind.yaml", "position": 0}}).mind
    for mind in (loaded["flat"].mind, loaded["late"].at(2).mind, beside):
        assert not mind.slot_curve(10).any()
    Path("spoken.yaml").write_text("mind: {kind: llm, model: gpt-4o-mini}")
    assert load("spoken.yaml", {"mind.file": "mind.yaml"}).mind.taste == 2


@pytest.mark.slow
def test_a_loopback_chooser_becomes_a_mind_file_that_a_scenario_can_use(study, scenario, serve):
    design = {"data.users": 60, "display.counts": True, "protocol.probe_share": 1.0}
    dataset = DataSource(scenario(design).data).sample(0)
    appeal = dict(zip(dataset.titles, dataset.appeal, strict=True))

    def chooser(call):
        options = re.findall(r'^[A-D]\. (".*?") \(chosen by (\d+)', call.prompt, re.MULTILINE)
        worth = [0.6 * appeal[json.loads(title)] + 0.5 * np.log1p(int(count)) for title, count in options]
        odds = np.exp([*np.add(worth, SLOTS[: len(worth)]), 2.0])
        return at_random(call) | ({"choice": call.luck.choices([*"ABCD", "none"], odds)[0]} if options else {})

    run = study(design | {"mind": serve(chooser).mind()})
    done = calibrate(run.path)
    assert_recovered(done.terms, PLANTED | {"taste": 0, "decline": 2.0})
    losses = done.held_out.set_index("model")["log_loss"]
    assert losses["calibrated mind"] == losses.min()
    again = recdrift("calibrate", run.path)
    assert again.returncode == 0, again.stderr
    larger = study({"mind.file": str(done.folder / "mind.yaml"), "protocol.slate": 6}, report=True)
    assert larger.manifest.arms["base"].settings["mind"]["slots"] == done.mind["slots"]
    assert "calibrated to openai/mock" in (larger.path / "report.html").read_text()


def test_too_few_choices_and_a_used_folder_are_refused(study):
    with pytest.raises(InputError, match="needs 30"):
        calibrate(study({"data.users": 2}).path)
    Path("mine").mkdir()
    Path("mine/report.html").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        calibrate(study().path, "mine")
