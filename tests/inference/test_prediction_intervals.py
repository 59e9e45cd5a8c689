import dataclasses

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from tests.inside import altered, inner

UNCERTAINTY = ["std_error", "statistic", "p_value", "conf_low", "conf_high"]


def test_errors_are_the_delta_method_of_predict(row_block, kind):
    model, new = analysis.fit(f"{kind[0]} ~ a * b + x", row_block, **kind[1]), row_block.query("abs(x) < 0.5").head(4)

    def predicted(theta):
        moved = altered(model, solution=dataclasses.replace(inner(model).solution, theta=theta))
        return moved.predict(new).to_numpy().T.ravel()

    theta = inner(model).solution.theta
    jacobian = (
        np.array([predicted(theta + step) - predicted(theta - step) for step in 1e-6 * np.eye(len(theta))]) / 2e-6
    )
    table = analysis.predictions(model, new)
    assert_allclose(table["estimate"], predicted(theta))
    covariance = inner(model).for_predictions.covariance.matrix
    assert_allclose(table["std_error"] ** 2, np.diag(jacobian.T @ covariance @ jacobian), rtol=1e-6)


def test_limits_of_a_probability_stay_in_range_far_from_the_data(row_block, kind):
    model = analysis.fit(f"{kind[0]} ~ x", row_block, **kind[1])
    table = analysis.predictions(model, pd.DataFrame({"x": np.linspace(-90, 90, 721), "shift": 0.0}), level=0.999)
    if inner(model).outcome.levels:
        table = table[table["estimate"].between(0, 1)]
        assert table[["conf_low", "conf_high"]].stack().between(0, 1).all()
    assert ((table["conf_low"] <= table["estimate"] + 1e-15) & (table["estimate"] <= table["conf_high"] + 1e-15)).all()


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial", "ordinal", "one-vs-rest"])
def test_risk_at_its_limit_has_no_error_and_the_others_keep_theirs(row_block, family):
    row_block.loc[row_block["a"] == "east", "ill"] = 0
    new = pd.DataFrame({"a": ["east", "west"], "x": 0.2})
    table = analysis.predictions(analysis.fit("ill ~ a + x", row_block, family=family), new)
    rest = analysis.predictions(analysis.fit("ill ~ a + x", row_block.query("a != 'east'"), family=family), new.tail(1))
    assert table["estimate"].iloc[::2].isin([0, 1]).all()
    missing = ["std_error", "statistic", "p_value"] if family == "binomial" else UNCERTAINTY
    assert table[missing].iloc[::2].isna().all(axis=None)
    assert_allclose(table.iloc[1::2], rest, rtol=1e-5)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_risk_on_the_boundary_has_no_error(link):
    table = pd.DataFrame({"arm": ["a", "b"], "ill": [8, 3], "n": 8})
    found = analysis.predictions(analysis.fit("ill ~ arm", table, trials="n", link=link))
    assert_allclose(found[["estimate", "std_error"]], [[1, np.nan], [3 / 8, np.sqrt(15 / 512)]], rtol=1e-6)


def test_level_of_one_row_has_no_hc3_error(row_block):
    row_block.loc[0, "a"] = "south"
    errors = analysis.predictions(analysis.fit("score ~ a + x", row_block, cov="HC3"))["std_error"]
    assert errors.isna().tolist() == [True] + [False] * (len(row_block) - 1)


def test_empty_cell_and_missing_rows_stay_in_place(row_block):
    model = analysis.fit("ill ~ a * b", row_block.query("not (a == 'west' and b == 'no')"))
    new = pd.DataFrame({"a": ["west", None, "east"], "b": "no"}, index=["q", "q", "p"])
    table = analysis.predictions(model, new)
    assert list(table.index) == ["q", "q", "p"]
    assert table.isna().sum(axis=1).tolist() == [6, 6, 0]
    assert analysis.predictions(model, new.head(0)).shape == (0, 6)


def test_outcome_comes_before_the_callers_own_levels(row_block):
    model = analysis.fit("grade ~ x", row_block, family="ordinal")
    new = row_block.set_index(["a", "site"]).head(5)
    table = analysis.predictions(model, new)
    assert table.index.names == ["outcome", "a", "site"]
    assert_allclose(table["estimate"].xs(2), model.predict(new)[2])
    assert analysis.predictions(model, row_block.head(0)).shape == (0, 6)


def test_many_levels_give_the_errors_of_their_means():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 300, 40_000), "y": rng.normal(size=40_000)})
    model = analysis.fit("y ~ C(g, Sum)", data, cov="model")
    expected = np.sqrt(inner(model).rss / model.df_resid / data.groupby("g")["y"].transform("size"))
    assert_allclose(analysis.predictions(model)["std_error"], expected)


def test_level_with_a_constant_outcome_has_no_robust_error(row_block):
    row_block.loc[row_block["a"] == "east", "ill"] = 1
    table = analysis.predictions(analysis.fit("ill ~ a", row_block, family="gaussian"))
    assert table["std_error"].isna().tolist() == (row_block["a"] == "east").tolist()


def test_level_that_is_one_cluster_has_no_clustered_error(row_block):
    row_block.loc[row_block["a"] == "east", "site"] = -1
    table = analysis.predictions(analysis.fit("grade ~ a", row_block, family="multinomial", cluster="site"))
    assert table["std_error"].isna().tolist() == 3 * (row_block["a"] == "east").tolist()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("parts", [None, 2])
def test_level_without_events_or_with_nothing_else_has_clopper_and_pearsons_limit(link, parts):
    table = pd.DataFrame({"arm": [*"abbcd"], "ill": [0, 1, 0, 1, 0], "n": [111, 46, 43, 7, 3]})
    data = table if parts is None else dd.from_pandas(table.loc[table.index.repeat(table["n"])].assign(n=1), parts)
    found = analysis.predictions(
        analysis.fit("ill ~ arm", data, counts="n", link=link), pd.DataFrame({"arm": [*"acd"]})
    )
    expected = [stats.binomtest(events, n).proportion_ci(0.95) for events, n in [(0, 111), (7, 7), (0, 3)]]
    assert_allclose(found[["conf_low", "conf_high"]], expected, atol=1e-9)


def test_level_without_counts_has_the_exact_limit_for_its_exposure():
    data = pd.DataFrame({"arm": [*"aabb"], "cases": [0, 0, 4, 9], "years": np.log([10, 30, 10, 20])})
    found = analysis.predictions(analysis.fit("cases ~ arm", data, family="poisson", offset="years"), level=0.9)
    assert_allclose(found["conf_high"][:2], stats.chi2.ppf(0.95, 2) / 2 * np.array([10, 30]) / 40)


def test_limit_of_a_zero_risk_follows_the_covariates_and_ignores_the_coding(row_block):
    row_block.loc[row_block["a"] == "east", "ill"] = 0
    new = pd.DataFrame({"a": "east", "x": [-1.0, 0.0, 1.0]})
    models = [analysis.fit(f"ill ~ {right}", row_block) for right in ("a + x", "C(a, Sum) + I(3 * x + 50)")]
    first, second = (analysis.predictions(model, new)["conf_high"] for model in models)
    assert_allclose(first, second, rtol=1e-6)
    assert (np.diff(first) * models[0].params["x"] > 0).all()


def test_limit_of_a_negative_binomial_level_without_counts_allows_for_the_dispersion():
    data = pd.DataFrame({"arm": ["a"] * 5 + ["b"] * 8, "cases": [0] * 5 + [0, 1, 0, 14, 3, 25, 2, 7]})
    model = analysis.fit("cases ~ arm", data, family="negative-binomial")
    theta = analysis.fit_statistics(model)["theta"]
    limit = analysis.predictions(model)["conf_high"][0]
    assert stats.nbinom.pmf(0, theta, theta / (theta + limit)) ** 5 == pytest.approx(0.025)
