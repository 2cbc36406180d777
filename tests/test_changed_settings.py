"""A changed setting takes effect where and when it says, moves nothing else, and is reported for what it is."""

import json
from pathlib import Path

import pytest
from loopback import at_random
from recdrift.agents.gateway.config import ModelConfig
from recdrift.agents.gateway.local import LocalSender
from recdrift.analysis.provenance import Provenance
from recdrift.environments.errors import InputError
from recdrift.simulation import Simulation

OWN_SERVER = {
    "kind": "llm",
    "model": "openai/mine",
    "api_base": "http://127.0.0.1:1/v1",
    "price": {"input": 0, "output": 0},
}
FROZEN = {"recommender.retrain_every": 0}
THREE_SEEDS = {"seeds": 3, "data": {"users": 80, "items": 200}}


def timed(round, changes):
    return {"interventions": [{"round": round, "set": changes}]}


def users_model(scenario, mind, changes):
    """After the same changes in an arm, and in an intervention."""
    arms = scenario({"mind": mind, "arms": {"arm": changes, "timed": timed(2, changes), "same": {}}}).arm_settings
    assert arms["same"].mind == arms["timed"].mind == scenario({"mind": mind}).mind
    assert arms["arm"].mind.models["user"].identity == arms["timed"].at(2).mind.models["user"].identity
    return arms["arm"].mind.models["user"]


def test_a_change_to_the_mind_reaches_its_roles(scenario):
    mind = OWN_SERVER | {"temperature": 0, "roles": {"users": {"max_tokens": 200, "price": {"input": 1, "output": 1}}}}
    model = users_model(scenario, mind, {"mind.temperature": 1.5, "mind.model": "gpt-4o"})
    assert (model.model, model.temperature, model.max_tokens, model.price) == ("gpt-4o", 1.5, 200, None)


@pytest.mark.parametrize("role", [{"max_tokens": 200}, {k: v for k, v in OWN_SERVER.items() if k != "kind"}])
def test_a_role_with_another_model_keeps_no_old_price_or_server(scenario, role):
    model = users_model(scenario, OWN_SERVER | {"roles": {"users": role}}, {"mind.roles.users.model": "claude-x"})
    assert (model.model, model.price, model.api_base) == ("claude-x", None, [])


def test_a_role_given_by_name_keeps_its_model_under_a_new_setting(scenario):
    model = users_model(scenario, OWN_SERVER | {"roles": {"users": "gpt-4o"}}, {"mind.roles.users.temperature": 0})
    assert (model.model, model.temperature) == ("gpt-4o", 0)


def test_a_role_is_named_and_set_in_one_layer(scenario):
    model = users_model(scenario, OWN_SERVER, {"mind.roles.users": "gpt-4o", "mind.roles.users.temperature": 0})
    assert (model.model, model.temperature) == ("gpt-4o", 0)


def test_a_file_without_a_model_serves_the_model_beside_it(scenario):
    Path("server.yaml").write_text(json.dumps({"kind": "llm", "api_base": OWN_SERVER["api_base"]}))
    arms = {"own": {"mind": {"file": "server.yaml", "model": "openai/mine"}}}
    mind = scenario({"mind": {"kind": "llm", "model": "gpt-4o"}, "arms": arms}).arm_settings["own"].mind
    assert mind.api_base == [OWN_SERVER["api_base"]]


def test_a_role_that_is_renamed_keeps_its_other_settings(scenario):
    mind = OWN_SERVER | {"roles": {"users": {"model": "gpt-4o", "temperature": 0}}}
    model = users_model(scenario, mind, {"mind.roles.users": "gpt-4.1"})
    assert (model.model, model.temperature) == ("gpt-4.1", 0)


def test_a_mind_file_has_its_prompts_beside_it_and_lends_no_server_to_another_model(scenario):
    Path("minds").mkdir()
    Path("minds/choose.jinja").write_text("Choose.")
    Path("minds/own.yaml").write_text(json.dumps(OWN_SERVER | {"prompts": {"choose": "choose.jinja"}}))
    mind = scenario({"mind.file": "minds/own.yaml", "mind.model": "claude-x"}).mind
    assert (mind.api_base, mind.price, mind.prompts) == (
        [],
        None,
        {"choose": str(Path("minds/choose.jinja").resolve())},
    )


@pytest.mark.parametrize("written", ["taste: much", "tastes: 2", "slots: [1, much]", "taste:"])
@pytest.mark.parametrize("changes", [{"mind.file": "own.yaml"}, {"arms": {"own": {"mind.file": "own.yaml"}}}])
def test_a_bad_value_in_a_mind_file_is_traced_to_its_line(scenario, written, changes):
    Path("own.yaml").write_text(f"kind: embedding\n{written}\n")
    with pytest.raises(InputError, match=r"own\.yaml, line 2: mind\."):
        scenario(changes)


def test_a_bad_value_beside_a_mind_file_is_not_blamed_on_it(scenario):
    Path("own.yaml").write_text("kind: embedding\ntaste: 2\n")
    with pytest.raises(InputError, match=r"^--set: mind\.taste"):
        scenario({"mind.file": "own.yaml", "mind.taste": "much"})


def test_provenance_names_the_models_that_decided_and_the_worst_failures(study, serve):
    server = serve(lambda call: "nonsense" if call.purpose == "probe" else at_random(call))
    steps = [{"round": round, "set": {"mind.model": f"openai/round{round}"}} for round in (2, 9)]
    spoken = {"mind": server.mind(max_failure_rate=1), "interventions": steps, "protocol.probe_share": 1}
    said = Provenance(study({"data.users": 3, "arms": {"plain": {}, "spoken": spoken}}))
    assert said.minds == "embedding (no LLM) and llm (openai/mock), later llm (openai/round2)"
    assert said.failures.endswith("at worst 12 of 12 for probe in 'spoken')")


def slates(run, round):
    return run.table("impressions").query("round == @round and not probe").groupby("user")["item"].agg(tuple)


@pytest.mark.parametrize(
    "step",
    [
        {"round": 3, "set": {"recommender.options": {"x": 1}, "recommender.neighbours": 5}},
        {"round": 1, "shills": {"popularity_rank": 60, "accounts": 30}},
    ],
)
def test_a_frozen_model_stays_frozen(study, step):
    assert slates(study(FROZEN | {"interventions": [step]}), 4).equals(slates(study(FROZEN), 4))


def test_a_new_frozen_model_never_sees_the_shills_of_its_round(study):
    new = {"round": 3, "set": {"recommender.kind": "popularity"}}
    shills = {"round": 3, "shills": {"popularity_rank": 60, "accounts": 30}}
    assert slates(study(FROZEN | {"interventions": [shills, new]}), 4).equals(
        slates(study(FROZEN | {"interventions": [new]}), 4)
    )


def test_a_model_is_refitted_for_a_setting_that_it_reads(study):
    assert not slates(study(FROZEN | timed(3, {"recommender.factors": 4})), 3).equals(slates(study(FROZEN), 3))


def test_a_cooldown_counts_the_rounds_before_it_began(study):
    run = study(timed(3, {"recommender.cooldown": 2}))
    rounds = zip(*(slates(run, round) for round in (1, 2, 3)), strict=True)
    assert not any(set(third) & {*first, *second} for first, second, third in rounds)


def test_the_late_window_starts_once_every_arm_has_changed(study):
    boost = {"recommender.rerank": "tail_boost", "recommender.strength": 1}
    design = THREE_SEEDS | {"recommender.kind": "popularity", "protocol.rounds": 8, "headline": ["tail_share"]}
    run = study(design | {"arms": {"control": {}, "early": timed(2, boost), "late": timed(8, boost)}})
    assert run.verdicts["mean"].tolist() == [1, 1]
    assert "late: tail share +1.00 in every seed, with too few seeds to test." in run.findings


def test_findings_name_an_inert_arm_and_a_gini_that_is_only_volume(study):
    arms = {"control": {}, "too-late": timed(9, {"recommender.cooldown": 2}), "quiet": {"protocol.activity": 0.3}}
    findings = "\n".join(study(THREE_SEEDS | {"recommender.kind": "random", "arms": arms}).findings)
    assert "Every value in 'too-late' is exactly the control's" in findings
    assert "exposure Gini of 'quiet' may reflect its volume, not a bias: it has fewer impressions" in findings


def test_a_headline_that_the_control_lacks_is_not_blamed_on_the_rounds(study):
    run = study({"headline": ["conformity"], "arms": {"hidden": {}, "shown": {"display.counts": True}}})
    assert run.findings[0].startswith("No headline metric has a late value both in 'hidden' and in another arm")


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"interventions": [{"round": 3, "promote": {"popularity_rank": 1, "until": 2}}]}, "before it starts"),
        ({"trained": {"run": "other", "ablation": "no_user"}}, "trained.ablation: .* trained already"),
    ],
)
def test_settings_that_could_do_nothing_are_refused(scenario, changes, problem):
    with pytest.raises(InputError, match=problem):
        scenario(changes)


def test_a_local_model_refuses_sampling_settings_that_it_would_ignore():
    with pytest.raises(InputError, match="does not take: top_p"):
        LocalSender(ModelConfig(model="local/any", top_p=0.5))


@pytest.mark.parametrize("graph", ["small_world", "scale_free", "similar_taste"])
def test_every_graph_has_the_stated_degree(scenario, graph):
    world = Simulation(scenario({"propagation": {"graph": graph, "degree": 6}, "data.users": 400}))
    assert 2 * world.graph.number_of_edges() / 400 == pytest.approx(6, abs=0.05)
