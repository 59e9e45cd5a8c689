"""Limits where a risk is 0 or 1, or rests on few events."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import analysis

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

LIMITS = ["conf_low", "conf_high"]
Z = stats.norm.isf(0.025)


def cross_table(events, size, other_events, other_size):
    """Arm 1 has the first two numbers, and arm 0 the others."""
    counts = [other_size - other_events, other_events, size - events, events]
    return pd.DataFrame({"arm": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": counts})


def fitted(*cells, **options):
    return analysis.fit("y ~ arm", cross_table(*cells), counts="n", **options)


@pytest.mark.parametrize("events", [0, 111])
@pytest.mark.parametrize("options", [{}, {"link": "probit"}, {"cov": "HC0"}, {"covariates": "fixed"}])
def test_risk_at_an_end_has_wilsons_limits(events, options):
    row = analysis.level_means(fitted(events, 111, 46, 89, **options), "arm").loc[1]
    assert row.estimate == events / 111
    assert_allclose(row[LIMITS], proportion_confint(events, 111, method="wilson"), atol=1e-9)


@pytest.mark.parametrize("cells", [(0, 111, 46, 89), (30, 30, 12, 40), (0, 20, 25, 25), (3, 40, 20, 50)])
def test_difference_has_newcombes_limits_in_every_table(cells):
    model = fitted(*cells)
    expected = confint_proportions_2indep(*cells, method="newcomb")
    for table in (
        analysis.risk_effects(model, "arm"),
        analysis.level_contrasts(model, "arm"),
        analysis.marginal_effects(model),
        analysis.two_by_two(cross_table(*cells), "y", "arm", counts="n"),
    ):
        assert_allclose(table[LIMITS].iloc[0], expected, 1e-6)


def test_ratio_with_no_events_has_donner_and_zous_upper_limit():
    table = analysis.risk_effects(fitted(0, 111, 46, 89), "arm").loc["1 - 0"]
    high = proportion_confint(0, 111, method="wilson")[1]
    low = proportion_confint(46, 89, method="wilson")[0]
    assert_allclose(table.loc["risk_ratio", LIMITS], [0, high / np.sqrt(low * (2 * 46 / 89 - low))], 1e-6)
    turned = analysis.risk_effects(fitted(46, 89, 0, 111), "arm").loc["1 - 0"]
    assert_allclose(turned["conf_low"].iloc[1:], 1 / table["conf_high"].iloc[1:], 1e-6)
    assert np.isposinf(turned[["estimate", "conf_high"]].iloc[1:]).all(axis=None)


@pytest.mark.parametrize("other", [(46, 89), (300, 1000), (2, 3)])
def test_none_of_three_is_no_evidence(other):
    assert (analysis.risk_effects(fitted(0, 3, *other), "arm")["p_value"] > 0.05).all()


@settings(max_examples=25)
@given(st.integers(0, 12), st.integers(0, 30), st.integers(1, 20), st.integers(1, 40))
def test_limit_touches_the_null_at_the_level_of_the_p_value(events, others, other_events, other_others):
    data = cross_table(events, max(events + others, 1), other_events, other_events + other_others)
    (p_value,) = analysis.two_by_two(data, "y", "arm", counts="n")["p_value"].unique()
    if 1e-6 < p_value < 0.99:
        table = analysis.two_by_two(data, "y", "arm", counts="n", level=1 - p_value)
        assert_allclose(table[LIMITS].sub([0, 1, 1], axis=0).abs().min(axis=1), 0, atol=1e-5)


def test_odds_ratio_is_the_same_from_the_other_outcome():
    data = cross_table(1, 15, 9, 60)
    one, other = (analysis.two_by_two(data, "y", "arm", counts="n", event=each).loc["odds_ratio"] for each in (1, 0))
    assert_allclose(one[LIMITS], 1 / other[LIMITS].to_numpy()[::-1], 1e-6)


def test_many_events_keep_walds_limits():
    row = analysis.risk_effects(fitted(30, 50, 10, 50), "arm").iloc[0]
    assert_allclose(row[LIMITS], confint_proportions_2indep(30, 50, 10, 50, method="wald"), 1e-6)


def test_weights_leave_kishs_effective_size():
    data = cross_table(0, 40, 20, 50)
    data = data.loc[data.index.repeat(data.n)].assign(w=np.tile([1.0, 3.0], 45))
    size = 80**2 / (20 * 1 + 20 * 9)
    row = analysis.level_means(analysis.fit("y ~ arm", data, weights="w"), "arm").loc[1]
    assert_allclose(row.conf_high, Z**2 / (size + Z**2))


def test_copies_within_clusters_add_no_evidence():
    data = cross_table(0, 40, 20, 50)
    data = data.loc[data.index.repeat(data.n)].assign(n=10, family=np.arange(90))
    row = analysis.level_means(analysis.fit("y ~ arm", data, counts="n", cluster="family"), "arm").loc[1]
    assert_allclose(row.conf_high, proportion_confint(0, 40, method="wilson")[1], rtol=0.06)


def test_no_counts_in_a_short_time_say_little():
    data = pd.DataFrame(
        {"arm": [0] * 20 + [1] * 20, "y": [2, 3, 4, 3] * 5 + [0] * 20, "years": [3.0] * 20 + [1.0] * 20}
    )
    data.loc[::2, "years"] *= 2
    model = analysis.fit(
        "y ~ arm", data.eval("log_years = log(years)"), family="poisson", offset="log_years", cov="model"
    )
    row = analysis.level_means(model, "arm").loc[1]
    assert_allclose(row[["estimate", *LIMITS]], [0, 0, Z**2 / 30 * data.years.mean()], 1e-6)


def test_subgroup_of_an_interaction_speaks_for_itself():
    data = pd.concat([cross_table(0, 100, 30, 60).assign(site="a"), cross_table(0, 10, 20, 60).assign(site="b")])
    table = analysis.level_means(analysis.fit("y ~ arm * site", data, counts="n"), "arm", by="site")
    assert_allclose(
        table.xs(1, level="level")["conf_high"], proportion_confint(0, np.array([100, 10]), method="wilson")[1]
    )


def test_category_that_a_level_never_has_gets_limits():
    cells = pd.DataFrame({"ward": list("aaabb"), "y": list("pqrpq"), "n": [15, 16, 17, 20, 30]})
    row = analysis.level_means(analysis.fit("y ~ ward", cells, counts="n"), "ward").loc["r", "b"]
    assert_allclose(row[LIMITS], proportion_confint(0, 50, method="wilson"), atol=1e-9)


def test_partitions_give_the_limits_of_one_table(simulated):
    dd = pytest.importorskip("dask.dataframe")
    data = simulated(2, 400)
    data.loc[data.g == "c", "y"] = 0
    whole, parts = (analysis.fit("y ~ g + x", each) for each in (data, dd.from_pandas(data, 3)))
    assert_allclose(analysis.risk_effects(whole, "g"), analysis.risk_effects(parts, "g"), 1e-6)


def test_ratio_that_other_outcomes_settle_is_not_widened_by_a_rare_one():
    cells = pd.DataFrame({"arm": [0, 0, 0, 1, 1, 1], "y": [0, 1, 2] * 2, "n": [700, 299, 1, 400, 597, 3]})
    model = analysis.fit("y ~ arm", cells, counts="n", family="ordinal")
    row = analysis.risk_effects(model, "arm").loc[2, "1 - 0", "risk_ratio"]
    assert_allclose(
        np.log(row[LIMITS].to_numpy(float)), model.params["arm"] + np.array([-Z, Z]) * model.bse["arm"], 0.01
    )


def test_grouping_in_the_formula_has_limits_at_zero():
    data = cross_table(0, 111, 46, 89).assign(age=[30, 35, 60, 70])
    table = analysis.level_means(analysis.fit("y ~ I(age > 50)", data, counts="n"), "I(age > 50)")
    assert_allclose(table[LIMITS].iloc[1], proportion_confint(0, 111, method="wilson"), atol=1e-9)
