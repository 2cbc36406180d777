import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recdrift.analysis.intervals import across_cases, across_seeds, bootstrap, holm, over_rounds, paired
from recdrift.analysis.wording import number, with_interval
from scipy import stats


def frame(**arms):
    """Each arm's values, seeds by rounds."""
    return pd.DataFrame(
        {"arm": arm, "seed": seed, "round": round, "metric": "m", "group": "all", "value": float(value)}
        for arm, seeds in arms.items()
        for seed, values in enumerate(seeds)
        for round, value in enumerate(values, 1)
    )


def test_the_t_interval_by_hand():
    (row,) = across_seeds(frame(a=[[1], [2], [3]])).to_dict("records")
    half = 4.302653 / np.sqrt(3)
    assert [row["mean"], row["low"], row["high"], row["seeds"]] == pytest.approx([2, 2 - half, 2 + half, 3])


def test_a_paired_effect_is_the_paired_t_test():
    control, other = np.random.default_rng(0).normal(size=(2, 6, 1))
    shuffled = frame(control=control, other=other).sample(frac=1, random_state=0)
    (row,) = across_seeds(paired(shuffled, "control")).to_dict("records")
    test = stats.ttest_rel(other.ravel(), control.ravel())
    assert [row["low"], row["high"], row["p"]] == pytest.approx([*test.confidence_interval(), test.pvalue])


def test_a_seed_that_the_control_lacks_is_left_out():
    assert paired(frame(control=[[1], [2]], other=[[2], [4], [100]]), "control")["value"].tolist() == [1, 2]


def test_one_seed_gives_no_interval_and_no_difference_is_no_finding():
    assert across_seeds(frame(a=[[1]]))[["low", "high", "p"]].isna().all(axis=None)
    assert across_seeds(frame(a=[[0], [0]]))[["low", "high", "p"]].to_numpy().tolist() == [[0, 0, 1]]


def test_two_seeds_that_happen_to_agree_prove_nothing():
    assert across_seeds(frame(a=[[0.3 - 0.2], [0.1]], b=[[0.1]] * 5))["p"].tolist() == pytest.approx([0.5, 0])


@settings(max_examples=10)
@given(st.lists(st.floats(-100, 100), min_size=2, max_size=12))
def test_slope_and_late_mean(values):
    metrics, last = frame(a=[[*values, 1e6]]), len(values)
    derived = over_rounds(metrics, metrics["round"], 2, last).set_index("metric")["value"]
    assert derived["m_slope"] == pytest.approx(np.polyfit(range(last), values, 1)[0], abs=1e-9)
    assert derived["m_late"] == pytest.approx(np.mean(values[1:]), abs=1e-9)


def test_one_time_gives_no_slope():
    metrics = frame(a=[[1, 1]])
    assert over_rounds(metrics, [1.5, 1.5], 2, 2)["metric"].tolist() == ["m_late"]


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert holm([np.nan, 0.01]) == pytest.approx([np.nan, 0.02], nan_ok=True)
    assert len(holm([])) == 0


def test_the_bootstrap_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=700)
    theirs = stats.bootstrap([values], np.mean, n_resamples=2000, method="percentile", rng=0).confidence_interval
    assert bootstrap(values) == pytest.approx(tuple(theirs), abs=0.01)
    assert np.isnan(bootstrap([1])).all()


def test_a_case_counts_once_however_many_seeds_share_it():
    scores = frame(a=[[0], [1], [1], [np.nan]]).assign(case=list("wxyz"))
    again = pd.concat([scores, scores.assign(seed=9)])
    assert across_cases(scores)[["mean", "seeds"]].to_numpy().tolist() == [[2 / 3, 3]]
    pd.testing.assert_frame_equal(across_cases(again), across_cases(scores))


def test_cases_that_all_score_alike_give_no_interval():
    table = across_cases(frame(a=[[0]] * 3, b=[[0], [0], [1]]).assign(case=list("xyz") * 2))
    assert [with_interval(row) for row in table.to_dict("records")] == ["0", "0.33 (0.00 to 1.00)"]


def test_numbers_in_words():
    assert [number(0.012345), number(1234.5), number(0.5, True), number(-1e-9, like=1)] == [
        *("0.0123", "1,234", "+0.500", "0.00")
    ]
    assert with_interval({"mean": 0.0123, "low": -0.1, "high": 0.125}, True) == "+0.012 (-0.100 to +0.125)"
