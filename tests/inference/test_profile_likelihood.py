"""Profile limits where the likelihood is far from quadratic, against closed forms and scipy's optimisers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import analysis

DROP = stats.chi2.ppf(0.95, 1) / 2
LIMITS = ["conf_low", "conf_high"]


def profiled(model, **options):
    return analysis.coefficients(model, interval="profile", **options)


def held_maximum(loglik, size, place, at, start=None, constraints=()):
    """The greatest likelihood with one coefficient held."""
    start = np.zeros(size - 1) if start is None else np.delete(start, place)
    rules = [{"type": "ineq", "fun": lambda rest, rule=rule: rule(np.insert(rest, place, at))} for rule in constraints]
    found = optimize.minimize(
        lambda rest: -loglik(np.insert(rest, place, at)),
        start,
        method="SLSQP",
        constraints=rules,
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return -found.fun


def logistic(x, y):
    return lambda beta: special.log_expit((2 * np.asarray(y) - 1) * (x @ beta)).sum()


def test_group_without_events_has_the_closed_form_upper_limit():
    table = pd.DataFrame({"arm": list("aabb"), "ill": [0, 1, 0, 1], "n": [12, 0, 5, 7]})
    model = analysis.fit("ill ~ 0 + arm", table, counts="n")
    row = profiled(model).loc["arm[a]"]
    assert_allclose(row[LIMITS], [-np.inf, special.logit(-np.expm1(-DROP / 12))])  # 12·log(1 − p) = −DROP
    assert row[["std_error", "statistic", "p_value"]].isna().all()
    assert profiled(model, exponentiate=True).loc["arm[a]", ["estimate", "conf_low"]].tolist() == [0, 0]


def test_poisson_level_without_events():
    data = pd.DataFrame({"site": list("aaabbb"), "falls": [0, 0, 0, 2, 5, 3]})
    row = profiled(analysis.fit("falls ~ 0 + site", data, family="poisson")).loc["site[a]"]
    assert_allclose(row[LIMITS], [-np.inf, np.log(DROP / 3)])


def test_complete_separation_bounds_the_slope_below_and_leaves_the_intercept_open():
    data = pd.DataFrame({"x": [-3, -2, -1, 1, 2, 3.0], "y": [0, 0, 0, 1, 1, 1]})
    table = profiled(analysis.fit("y ~ x", data))
    slope = optimize.brentq(lambda b: 2 * special.log_expit(b * np.array([1, 2, 3])).sum() + DROP, 0, 5)
    assert_allclose(table[LIMITS], [[-np.inf, np.inf], [slope, np.inf]], rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_likelihood_falls_by_the_right_amount_at_each_limit_of_a_small_sample(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(8, 25))
    x = np.column_stack([np.ones(size), np.arange(size) < 3, rng.normal(size=size)])
    y = np.append(rng.logistic(size=size - 2) < x[2:] @ [-0.5, 1, 2.5], [0, 1]).astype(int)
    model = analysis.fit("y ~ u + v", pd.DataFrame({"u": x[:, 1], "v": x[:, 2], "y": y}))
    table = profiled(model)
    assert not table[LIMITS].isna().any(axis=None)
    assert np.isfinite(table[LIMITS]).any(axis=None)  # even the separated samples have a limit to check
    for place, (_, row) in enumerate(table.iterrows()):
        assert np.isfinite(row[LIMITS]).sum() == (2 if np.isfinite(row["estimate"]) else np.isinf(row["estimate"]))
        for limit in row[LIMITS][np.isfinite(row[LIMITS])]:
            assert_allclose(model.llf - held_maximum(logistic(x, y), 3, place, limit), DROP, atol=1e-4)
        if np.isfinite(row["estimate"]):
            ratio = 2 * (model.llf - held_maximum(logistic(x, y), 3, place, 0))
            assert_allclose(row["statistic"] ** 2, ratio, atol=1e-4)


@pytest.mark.parametrize("link", ["log", pytest.param("identity", marks=pytest.mark.slow)])
def test_limits_of_a_fit_on_the_boundary_stay_in_the_feasible_region(link):
    data = pd.DataFrame({"dose": [0, 1, 2, 3] * 2, "group": [0] * 4 + [1] * 4, "ill": [1, 4, 8, 10, 3, 10, 9, 10]})
    model = analysis.fit("ill ~ dose + group", data.assign(n=10), trials="n", link=link)
    assert "boundary" in [finding.code for finding in model.findings]
    x = np.column_stack([np.ones(8), data["dose"], data["group"]])
    mean, ill = np.exp if link == "log" else np.array, data["ill"].to_numpy()

    def loglik(beta):
        risk = np.clip(mean(x @ beta), 1e-12, 1 - 1e-12)
        return (special.xlogy(ill, risk) + special.xlogy(10 - ill, 1 - risk)).sum()

    rules = [lambda beta: 1 - mean(x @ beta), lambda beta: mean(x @ beta)]
    for place, limits in enumerate(profiled(model)[LIMITS].to_numpy()):
        for limit in limits:
            starts = np.outer([0.6, 0.8, 1], model.params) - [0.05, 0, 0]  # SLSQP can stop early at a constraint
            best = max(held_maximum(loglik, 3, place, limit, start, rules) for start in starts)
            assert_allclose(model.llf - best, DROP, atol=1e-4)


def test_limit_of_a_risk_stops_at_one():
    model = analysis.fit(
        "ill ~ 0 + arm", pd.DataFrame({"arm": ["a", "b"], "ill": [8, 3], "n": 8}), trials="n", link="identity"
    )
    assert_allclose(profiled(model).loc["arm[a]", LIMITS], [np.exp(-DROP / 8), 1], atol=1e-6)


def test_difference_of_two_diverging_levels_has_the_limits_of_their_own_table():
    table = pd.DataFrame({"arm": list("abc"), "ill": [0, 4, 9], "n": [9, 10, 12]})
    found = analysis.contrast(analysis.fit("ill ~ arm", table, trials="n"), "arm[T.c] - arm[T.b]", interval="profile")
    assert_allclose(found, profiled(analysis.fit("ill ~ arm", table.tail(2), trials="n")).tail(1), rtol=1e-5)


def test_aliased_coefficient_has_no_limits_and_leaves_the_rest(row_block):
    table = profiled(analysis.fit("ill ~ x + I(2 * x) + step", row_block))
    assert table.loc["I(2 * x)"].isna().all()
    assert_allclose(table.drop("I(2 * x)"), profiled(analysis.fit("ill ~ x + step", row_block)), rtol=1e-6)


def test_limits_scale_with_the_column(row_block):
    table = profiled(analysis.fit("ill ~ a + I(1e9 * x + 1e13)", row_block)).iloc[-1]
    assert_allclose(1e9 * table[LIMITS], profiled(analysis.fit("ill ~ a + x", row_block)).loc["x", LIMITS], rtol=1e-5)


def test_p_value_is_the_level_at_which_a_limit_reaches_zero(row_block):
    model = analysis.fit("ill ~ a + b", row_block, penalty="firth", link="cloglog")
    p_value = analysis.coefficients(model).loc["b[T.yes]", "p_value"]
    assert np.abs(analysis.coefficients(model, level=1 - p_value).loc["b[T.yes]", LIMITS]).min() < 1e-5


def test_firth_falls_back_on_wald_limits_under_a_robust_covariance(row_block):
    model = analysis.fit("ill ~ x", row_block, penalty="firth", cov="HC0")
    assert analysis.coefficients(model).attrs["interval"] == "wald"
    with pytest.raises(analysis.AnalysisError, match="robust"):
        profiled(model)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_two_outcomes_give_the_binomial_limits_under_separation(row_block, family):
    row_block.loc[row_block["a"] == "north", "ill"] = 0
    expected = profiled(analysis.fit("ill ~ a + x", row_block)).iloc[1:]
    found = profiled(analysis.fit("ill ~ a + x", row_block, family=family))
    assert_allclose(found.iloc[1:] if family == "multinomial" else found.iloc[:-1], expected, rtol=1e-5)


def test_top_threshold_is_tested_against_zero_without_crossing_the_others():
    table = pd.DataFrame({"pain": [0, 1, 2, 3], "n": [190, 80, 20, 10]})
    found = profiled(analysis.fit("pain ~ 1", table, family="ordinal", counts="n")).loc["2|3"]
    ratio = 2 * (290 * np.log(290 / 150) + 10 * np.log(10 / 150))  # the lower three keep their shares of one half
    assert_allclose(found["statistic"], np.sqrt(ratio), rtol=1e-6)


@pytest.mark.parametrize("level", [0.05, 0.95, 1 - 1e-15])
def test_firth_limits_of_one_group_add_half_an_event_even_where_the_curvature_vanishes(level):
    table = pd.DataFrame({"arm": ["a", "b"], "ill": [0, 7], "n": 12})
    found = analysis.coefficients(analysis.fit("ill ~ 0 + arm", table, trials="n", penalty="firth"), level=level)
    limits = found.loc["arm[a]", ["estimate", *LIMITS]].to_numpy(float)
    heights = 0.5 * special.log_expit(limits) + 12.5 * special.log_expit(-limits)
    assert_allclose(heights[0] - heights[1:], stats.chi2.isf(1 - level, 1) / 2, rtol=1e-5)
