"""Scenario files, overrides and their errors."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from recdrift.environments.errors import InputError
from recdrift.scenarios import load
from recdrift.scenarios.plan import default_folder
from recdrift.scenarios.shipped import SHIPPED

CLEAN = "name: café\nprotocol:\n  rounds: 3\narms:\n  no: {}\n  2027-01-02: {mind.taste: 1e-1}\n"


def written(content, name="s.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_scenarios_load_and_ask_a_question(name):
    with contextlib.suppress(InputError):
        assert load(name).name == name
    assert "?" in load(name, model="gpt-4o-mini").question


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        f"---\n# note\n\n{CLEAN}\n\n",
        CLEAN.strip(),
    ],
)
def test_files_as_people_save_them(content):
    scenario = load(written(content))
    assert scenario.model_dump() == load(written(CLEAN)).model_dump()
    assert list(scenario.arm_settings) == ["no", "2027-01-02"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "seeds: 2\nprotocol:\n  slate: 3\n  ronuds: 3",
            r"s.yaml, line 4: protocol.ronuds: unknown key; did you mean 'rounds'",
        ),
        ("recomender: {kind: als}", r"line 1: recomender: .*did you mean 'recommender'"),
        ("arms:\n  a: {}\n  b:\n    mind.tast: 1", r"line 4, arm 'b': mind.tast: .*did you mean 'taste'"),
        ("\nrecommender: {kind: asl}", r"line 2: recommender.kind: 'asl' is unknown; did you mean 'als'"),
        ("recommender: {kind: afl, rerank: diversity}", r"takes no `rerank`"),
        ("protocol:\n  rounds:\n", r"line 2: protocol.rounds: has no value"),
        ("protocol: {kind: platfrom}", r"did you mean 'platform'"),
        ("mind: {kind: llm}", r"mind.model"),
        ("mind: {model: gpt-4o-mini}", r"mind.model: .*kind: llm"),
        ("mind: {kind: llm, model: m, api_key: sk-1}", r"mind.api_key: .*environment"),
        ("mind: {kind: llm, model: m, api_base: 'http://me:sk-1@127.0.0.1/v1'}", r"credentials"),
        ("protocol: {rounds: '3'}", r"protocol.rounds: should be a valid integer, not '3'"),
        ("protocol: {rounds: true}", r"valid integer"),
        ("protocol: {rounds: 0}", r"greater than or equal to 1"),
        ("protocol: {activity: 2}", r"protocol.activity: should be less than or equal to 1"),
        ("protocol: platform", r"protocol: .*\{kind: platform\}"),
        ("mind: {taste: .nan}", r"finite"),
        ("mind:\n  taste: 0,5", r"line 2: mind.taste: should be a valid number, not '0,5'"),
        ("seeds: [1, 1]", r"listed twice"),
        ("seeds: 1\nseeds: 2", r"line 2: .*duplicate key"),
        ("protocol:\n\trounds: 3", r"line 2: not valid YAML"),
        ("arms: {a: {seeds: 3}}", r"arm 'a': seeds"),
        ("interventions:\n- round: 2\n  set: {recommender.rerank: tail}", r"line 3: .*did you mean 'tail_boost'"),
        ("interventions: [{round: 2, set: {data.users: 3}}]", r"cannot change during a run"),
        ("name: !!python/object/apply:os.getcwd []", r"not valid YAML"),
        ("name: café".encode("cp1252"), r"save it as UTF-8"),
        ("", r"holds no settings"),
        ("#" * 300_000, r"too large"),
        ("a: " + "[" * 5000, r"too large"),
        ("a: &a [*a]", r"too large"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), r"too large"),
        ("a" + ".a" * 400 + ": 1", r"too many parts"),
        ("sweep: {" + ", ".join(f"k{n}: [1, 2, 3, 4]" for n in range(30)) + "}", r"at most 1,000 arms"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors_name_the_place_and_the_cause(content, message):
    with pytest.raises(InputError, match=message) as error:
        load(written(content))
    assert "sk-1" not in str(error.value)


def test_set_wins_over_with_model_and_data_drops_the_demos_size():
    cheap = load("quickstart", ["data.users=7"], model="gpt-4o-mini")
    assert (cheap.data.users, cheap.seeds, cheap.mind.model) == (7, [0, 1, 2], "gpt-4o-mini")
    assert load("quickstart", data="movielens-100k").data.users is None
    assert load("quickstart", data="movielens-100k", model="gpt-4o-mini").data.users == 50
    with pytest.raises(InputError, match=r"--set: protocol\.round: unknown key"):
        load("quickstart", ["protocol.round=2"])


def test_an_arms_block_merges_and_set_replaces_the_arms():
    file = written("recommender: {kind: als, cooldown: 2}\narms: {a: {recommender: {kind: random}}, b: }")
    assert load(file).arm_settings["a"].recommender.cooldown == 2
    assert list(load(file, ["arms={}"]).arm_settings) == ["base"]
    assert list(load(file, ["arms.c={luck: 1}"]).arm_settings) == ["a", "b", "c"]


def test_paths_start_beside_the_file_unless_typed():
    file = written("data: {source: logs}", "study/s.yaml")
    assert load(file).data.source == str(Path("study/logs").resolve())
    assert load(file, data="mine").data.source == str(Path("mine").resolve())
    assert load(file, ["data.source=mine"]).data.source == str(Path("mine").resolve())


def test_the_default_folder_moves_with_the_project(tmp_path, monkeypatch):
    def named(project, data):
        (tmp_path / project).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / project)
        return default_folder(load("quickstart", data=data))

    assert named("here", "a/log.csv") == named("there", "a/log.csv") != named("there", "b/log.csv")


def test_the_default_folder_ignores_what_can_be_extended():
    def folder(*changes, model="gpt-4o-mini", **options):
        return default_folder(load("quickstart", changes, model=model, **options))

    assert folder() == folder("seeds=9", "protocol.rounds=99", "mind.budget_usd=50", "mind.concurrency=2", "arms.x={}")
    assert len({folder(), folder(model="gpt-4o"), folder(data="movielens-100k"), folder("protocol.slate=3")}) == 4


keys = st.sampled_from(["protocol", "mind", "data", "arms", "seeds", "sweep", "kind", "set", "interventions", "a.b", 1])
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.dictionaries(keys, anything, max_size=2))
def test_any_values_load_or_are_refused(values):
    with contextlib.suppress(InputError):
        assert load(written("seeds: 1"), values).arm_settings
