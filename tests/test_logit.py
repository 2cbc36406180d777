import numpy as np
import pytest
from recdrift.analysis.logit import conditional_logit


def choices(seed, cases=200, slots=(0, -0.5, -1, 0.3)):
    generator = np.random.default_rng(seed)
    terms = {"taste": generator.normal(size=(cases, len(slots))), "count": generator.gamma(2, size=(cases, len(slots)))}
    worth = np.array(slots) + 1.2 * terms["taste"] + 0.4 * terms["count"]
    return (worth + generator.gumbel(size=worth.shape)).argmax(axis=1), terms


def test_it_agrees_with_statsmodels():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    picked, terms = choices(0, cases=80)
    design = np.column_stack([np.tile(np.eye(4)[:, 1:], (80, 1)), *(term.ravel() for term in terms.values())])
    model = ConditionalLogit(np.eye(4)[picked].ravel(), design, groups=np.repeat(np.arange(80), 4))
    theirs, ours = model.fit(method="newton"), conditional_logit(picked, 4, terms)
    assert [*ours.slots[1:], *ours.weights.values()] == pytest.approx(theirs.params, abs=1e-5)
    assert [*ours.slot_errors[1:], *ours.errors.values()] == pytest.approx(theirs.bse, rel=1e-3)


def test_without_covariates_it_is_the_log_of_the_counts_ratio():
    fit = conditional_logit(np.repeat([0, 1, 3], [8, 2, 4]), 4, {})
    assert fit.slots == pytest.approx([0, np.log(2 / 8), np.nan, np.log(4 / 8)], nan_ok=True)
    assert fit.slot_errors[1] == pytest.approx(np.sqrt(1 / 8 + 1 / 2))


def test_it_recovers_a_planted_curve_from_many_cases():
    picked, terms = choices(1, cases=20_000)
    fit = conditional_logit(picked, 4, terms)
    assert [*fit.slots, *fit.weights.values()] == pytest.approx([0, -0.5, -1, 0.3, 1.2, 0.4], abs=0.06)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_slates_items_share_changes_nothing(seed):
    picked, terms = choices(seed)
    level = np.random.default_rng(seed).normal(0, 20, (len(picked), 1))
    moved = conditional_logit(
        picked, 4, {"taste": terms["taste"] + level, "count": 10 * terms["count"], "same": level + np.zeros(4)}
    )
    fit = conditional_logit(picked, 4, terms)
    assert moved.slots == pytest.approx(fit.slots, abs=1e-4)
    assert moved.weights == pytest.approx(fit.weights | {"count": fit.weights["count"] / 10}, abs=1e-4)


def test_no_number_is_given_where_none_is_finite():
    picked, terms = choices(0)
    assert conditional_logit(picked[:0], 4, {}) is None
    assert conditional_logit(np.zeros(9, int), 4, {}) is None
    assert conditional_logit(terms["taste"].argmax(axis=1), 4, terms) is None
    assert conditional_logit(picked, 4, {"one": terms["taste"], "twin": terms["taste"]}) is None
    assert np.isnan(conditional_logit(np.array([1, 2, 2]), 3, {}).slots).all()
