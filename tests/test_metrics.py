from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from checks import values
from hypothesis import given
from hypothesis import strategies as st
from known_truth import InMemory
from recdrift.agents.offers import DECLINED, FAILED, Choices, Offer, Picks, picked_cells
from recdrift.analysis import open_run, write_results
from recdrift.analysis.intervals import across_cases
from recdrift.analysis.platform import PlatformAnalysis, figures
from recdrift.analysis.platform.popularity import concentration, gini, slates, uniform_gini
from recdrift.analysis.platform.position import position
from recdrift.analysis.platform.tastes import tastes
from recdrift.analysis.platform.unpredictability import pseudo_values
from recdrift.environments.dataset import Dataset
from recdrift.environments.draws import Draws
from recdrift.simulation.platform.rows import Answers, record_probes, record_visits
from recdrift.simulation.recorder import RecordConfig, Recorder

NAN = np.nan
# Slates, and the slot picked from each. Item 0 is the head; the items' popularity is 3, 2, 1, 0, 0, 0.
VISITS = [
    ([[1, 3], [3, 4], [3, 5]], [1, 0, FAILED]),
    ([[1, 4], [2, 4], [3, -1]], [1, DECLINED, 0]),
]
PROBES = [[0, 0, 1], [0, FAILED, 0]]


def answers(round, items, slots, probe=False):
    items, slots = np.array(items), np.array(slots)
    users, picked = picked_cells(slots)
    liked = (users + 1) / 4
    picks = Picks(users, items[users, picked], picked, np.full(len(users), 3), liked, liked)
    return Answers(Offer(round, np.arange(3), items, probe=probe), Choices(slots, picks))


@pytest.fixture(scope="module")
def worked():
    """Every metric of a world of three users and six items, by name and group."""
    dataset = Dataset(
        pd.DataFrame({"user": list("abc"), "profile": ""}),
        pd.DataFrame({"item": list("012345"), "title": "", "categories": ["x", "x", "x", "x", "x|y", ""]}),
        pd.DataFrame({"user": [0, 1, 1, 2, 2, 2], "item": [0, 0, 1, 0, 1, 2], "liking": 1.0}),
    )
    recorder, last = Recorder(RecordConfig(), dataset, Draws(0)), np.full((3, 2), -1)
    drifts = [([0, 1], [0.3, 0.6]), ([0], [0.9])]
    for round, ((items, slots), probed, (users, drift)) in enumerate(zip(VISITS, PROBES, drifts, strict=True), 1):
        recorder.round = round
        record_visits(recorder, dataset, np.arange(3), answers(round, items, slots), last)
        record_probes(recorder, answers(round, items, probed, probe=True))
        recorder.add("drift", user=np.array(users), drift=np.array(drift))
        last = np.array(items)
    world = InMemory(recorder, dataset, {"protocol": {"slate": 2}})
    measured = [*concentration(world), *slates(world), *tastes(world), *position(world, [range(1, 2), range(2, 3)])]
    return {(each.metric, each.group): list(each.values) for each in measured}


@pytest.mark.parametrize(
    ("metric", "group", "expected"),
    [
        ("exposure_gini", "all", [18 / 36, 13 / 30]),  # of 0 0 1 1 1 3, then 0 0 1 1 1 2
        ("exposure_gini_cumulative", "all", [18 / 36, 27 / 66]),  # then of 0 1 1 2 3 4
        ("pick_gini", "all", [5 / 6, 4 / 6]),
        ("pick_gini_cumulative", "all", [5 / 6, 18 / 24]),
        ("coverage", "all", [4 / 6, 4 / 6]),
        ("tail_share", "all", [1, 1]),
        ("mean_popularity", "all", [2 / 6, 3 / 5]),
        ("popularity_lift", "all", [1 / 7.5 - 1, 1.5 / 7.5 - 1]),  # the histories' means are 3, 2.5 and 2
        ("popularity_lift", "mainstream", [1 / 3 - 1, 1 / 3 - 1]),
        ("popularity_lift", "middle", [-1, 0.5 / 2.5 - 1]),
        ("popularity_lift", "niche", [-1, -1]),
        ("repeat_share", "all", [NAN, 3 / 5]),
        ("pick_rate", "all", [2 / 2, 2 / 3]),
        ("pick_rate", "niche", [NAN, 1]),
        ("satisfaction", "all", [0.375, 0.5]),
        ("taste_drift", "all", [0.9 / 3, 1.5 / 3]),
        ("taste_drift", "middle", [0.6, 0.6]),
        ("homogenisation", "all", [1 / 3, (1 / 2 + 1 / 2 + 1) / 3]),
        ("taste_entropy", "all", [0, 0.811278 / 3]),  # the first user ends at 3/4 x and 1/4 y
        ("probe_picks", "all", [3, 1]),  # neither the failed probe nor the short slate
        ("slot_share", "1", [2 / 3, 1]),
        ("top_slot_lift", "all", [4 / 3, 2]),
        ("slot_effect", "2", [np.log(1 / 2), NAN]),
        ("naive_slot_share", "1", [1 / 2, 0]),
        ("conformity", "all", [NAN, NAN]),
    ],
)
def test_worked_by_hand(worked, metric, group, expected):
    assert worked[metric, group] == pytest.approx(expected, nan_ok=True, abs=1e-6)


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=30).filter(any), st.integers(1, 9))
def test_gini_is_half_the_relative_mean_difference(counts, scale):
    x = np.array(counts)
    assert gini(x) == pytest.approx(np.abs(x[:, None] - x).mean() / (2 * x.mean()))
    assert gini(scale * x[::-1]) == pytest.approx(gini(x))
    assert 0 <= gini(x) <= 1 - 1 / len(x) + 1e-12


@pytest.mark.parametrize(("draws", "items"), [(20, 1000), (500, 1000), (5000, 1000), (700, 48)])
def test_the_uniform_gini_is_that_of_uniform_draws(draws, items):
    drawn = np.random.default_rng(0).multinomial(draws, np.full(items, 1 / items), 200)
    assert uniform_gini(draws, items) == pytest.approx(np.mean([gini(row) for row in drawn]), abs=0.004)


@given(st.integers(3, 7), st.integers(0, 99))
def test_unpredictability_is_jackknifed(worlds, seed):
    shares = np.random.default_rng(seed).integers(0, 4, (worlds, 5)) / 10

    def measure(rows):
        return np.mean([np.abs(one - other).mean() for one, other in combinations(rows, 2)])

    expected = [worlds * measure(shares) - (worlds - 1) * measure(np.delete(shares, i, 0)) for i in range(worlds)]
    assert pseudo_values(shares) == pytest.approx(expected)
    assert np.mean(expected) == pytest.approx(measure(shares))


def test_a_runs_metrics_follow_from_its_impressions_and_never_from_probes(study):
    run = study(
        {"data.arrivals": {"total": 20, "per_round": 4}, "protocol.activity": 0.7, "recommender.kind": "random"}
    )
    items = run.table("items").set_index("item")
    for round, shown in run.table("impressions").query("not probe").groupby("round"):
        counts = shown["item"].value_counts().reindex(items.index[items["arrival"] <= round], fill_value=0)
        assert counts.sum() == len(shown)
        expected = {
            "exposure_gini": gini(counts.to_numpy()),
            "coverage": (counts > 0).mean(),
            "tail_share": items.loc[shown["item"], "in_tail"].mean(),
            "mean_popularity": items.loc[shown["item"], "popularity"].mean(),
            "pick_rate": shown.groupby("user")["picked"].any().mean(),
        }
        assert {metric: values(run, metric).loc[round].item() for metric in expected} == pytest.approx(expected)


def test_sampled_pairs_estimate_homogenisation(study):
    run = study({"data.users": 120, "recommender.kind": "popularity"})
    picks = run.table("picks").groupby("user")["item"].agg(set).reindex(run.table("users")["user"])
    sets = [own if isinstance(own, set) else set() for own in picks]
    exact = np.mean([len(a & b) / len(a | b) for a, b in combinations(sets, 2) if a | b])
    assert values(run, "homogenisation").iloc[-1].item() == pytest.approx(exact, rel=0.06)


def test_every_metric_has_a_meaning(study):
    run = study({"seeds": 3, "data.seed": 0, "data.users": 60, "display.counts": True, "protocol.rounds": 2})
    found = {name for name in run.metrics["metric"] if not name.endswith("_uniform")}
    assert found == {*PlatformAnalysis.meanings, "failure_rate"}


TWO_ARMS = {"arms": {"a": {}, "b": {"recommender.kind": "random"}}, "recommender.kind": "popularity"}
EDGES = {
    "no picks": ({"mind.decline": 99.0, "seeds": 2}, ["satisfaction", "pick_gini", "top_slot_lift"]),
    "nobody comes": ({"protocol.activity": 0.0}, ["exposure_gini", "pick_rate", "failure_rate"]),
    "slates run out": ({"data.items": 4, "mind.decline": -99.0, "protocol.rounds": 6}, []),
    "one round": ({"protocol.rounds": 1}, ["repeat_share"]),
    "one slot": ({"protocol.slate": 1}, ["slot_effect"]),
    "one user": ({"data.users": 1}, ["homogenisation"]),
    "no probes": ({"protocol.probe_share": 0.0}, ["top_slot_lift", "slot_share"]),
    "no history": ({"data.history": 0}, ["tail_share", "popularity_lift"]),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("edge", EDGES)
def test_what_cannot_be_measured_is_absent_and_not_zero(study, edge):
    changes, absent = EDGES[edge]
    run = study(TWO_ARMS | changes)
    assert len(run.metrics) and not set(absent) & set(run.metrics["metric"])
    assert "nan" not in " ".join(run.findings).split()
    if "top_slot_lift" in absent:
        assert any("no overall value of top-slot lift" in line for line in run.findings)


def test_a_report_of_one_seed_with_no_picks_gives_no_verdict(study):
    run = study(TWO_ARMS | {"mind.decline": 99.0, "protocol.rounds": 1})
    sections = {section.title: section for section in run.analysis.sections()}
    assert set(sections["Effects"].tables[0]["Verdict"]) == {"none from one seed"}
    assert "position bias is not measured" in " ".join(sections["Position"].paragraphs)


def test_an_unfinished_run_is_judged_on_the_rounds_that_all_worlds_reached(study):
    changes = TWO_ARMS | {"seeds": 2, "record.checkpoint_seconds": 0}
    run, shorter = study(changes), study(changes | {"protocol.rounds": 2})
    for part in run.worlds[-1].folder.parts[2:]:
        part.rename(part.with_name(f"lost-{part.name}"))
    write_results(cut := open_run(run.path), report=False)
    pd.testing.assert_frame_equal(cut.verdicts, shorter.verdicts)


def test_the_trade_off_tells_many_arms_apart(study):
    sweep = {"sweep": {"mind.position": [step / 10 for step in range(10)]}, "recommender.kind": "random"}
    figure = figures.trade_off(study(sweep | {"protocol.rounds": 1}))
    keys = [(line.get_color(), line.get_marker()) for line in figure.legends[0].get_lines()]
    assert len(set(keys)) == 10
    assert keys == [(line.get_color(), line.get_marker()) for line in figure.axes[0].lines]


@pytest.mark.parametrize("cases", [2, 4, 5, 12])
def test_cases_that_all_differ_alike_get_the_sign_test(cases):
    same = pd.DataFrame({"arm": "a", "round": 1, "metric": "hit@5", "group": "all", "case": range(cases), "value": 0.1})
    assert across_cases(same)["p"].item() == 2 * 0.5**cases
    assert across_cases(same.assign(value=0.0))["p"].item() == 1
