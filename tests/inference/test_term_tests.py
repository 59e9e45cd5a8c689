"""Tests of terms and of hypotheses, where they reduce to something known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import analysis
from analysis import AnalysisError
from analysis.inference.hypotheses import score_test


def g_test(rows, columns):
    result = stats.chi2_contingency(pd.crosstab(rows, columns), correction=False, lambda_="log-likelihood")
    return [result.statistic, result.dof, result.pvalue]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log", "identity"])
def test_one_factor_is_the_g_test_under_every_link_even_with_an_empty_level(row_block, link):
    row_block.loc[row_block["a"] == "north", "ill"] = 0
    table = analysis.anova(analysis.fit("ill ~ a", row_block, link=link))
    assert_allclose(table.loc["a"], g_test(row_block["a"], row_block["ill"]), rtol=1e-6)


def test_separated_multinomial_is_the_g_test(row_block):
    data = row_block.query("not (a == 'east' and grade == 0)")
    table = analysis.anova(analysis.fit("grade ~ a", data, family="multinomial"))
    assert_allclose(table.loc["a"], g_test(data["a"], data["grade"]), rtol=1e-6)


def test_wald_test_of_a_diverging_term_is_missing_and_the_others_stand(row_block):
    row_block.loc[row_block["a"] == "north", "ill"] = 0
    model = analysis.fit("ill ~ a + x", row_block, cov="HC0")
    table, rest = analysis.anova(model), analysis.fit("ill ~ a + x", row_block.query("a != 'north'"), cov="HC0")
    assert table.loc["a", ["statistic", "p_value"]].isna().all()
    assert_allclose(table.loc["x"], analysis.anova(rest).loc["x"], rtol=1e-6)
    with pytest.raises(AnalysisError, match="separated"):
        analysis.wald_test(model, "a[T.north] = 0")
    assert analysis.contrast(model, "a[T.north]")["estimate"].item() == -np.inf


def test_terms_that_repeat_each_other_add_nothing(row_block, kind):
    outcome, options = kind
    data = row_block.assign(twin=row_block["a"].str.upper())
    table = analysis.anova(analysis.fit(f"{outcome} ~ a + twin + x", data, **options))
    assert table.loc[["a", "twin"], "df"].tolist() == [0, 0]
    assert table.loc[["a", "twin"], ["statistic", "p_value"]].isna().all(axis=None)
    expected = analysis.anova(analysis.fit(f"{outcome} ~ a + x", data, **options))
    assert_allclose(table.loc["x"], expected.loc["x"], rtol=1e-5)


def test_empty_cell_costs_a_degree_of_freedom_under_any_coding(row_block, kind):
    outcome, options = kind
    data = row_block.query("not (a == 'east' and b == 'no')")
    table = analysis.anova(analysis.fit(f"{outcome} ~ a * b + x", data, **options))
    assert (table["df"] / table.loc["x", "df"]).tolist() == [2, 1, 1, 1]
    recoded = analysis.anova(analysis.fit(f"{outcome} ~ C(a, Sum) * C(b, Helmert) + x", data, **options))
    assert_allclose(recoded, table, rtol=1e-5, equal_nan=False)


def test_factor_nested_in_another_by_its_values(row_block):
    data = row_block.assign(ward=row_block["a"] + row_block["b"])
    table = analysis.anova(analysis.fit("ill ~ a + ward", data))
    assert table["df"].tolist() == [0, 3]
    assert_allclose(table.loc["ward"], analysis.anova(analysis.fit("ill ~ a / b", data)).loc["a:b"])


def test_only_term_of_a_model_without_an_intercept(row_block):
    found = analysis.anova(analysis.fit("score ~ 0 + x", row_block)).loc["x", "statistic"]
    assert_allclose(found, analysis.coefficients(analysis.fit("score ~ 0 + x", row_block))["statistic"].item() ** 2)
    model = analysis.fit("ill ~ 0 + x", row_block)
    assert_allclose(analysis.anova(model)["statistic"], 2 * (model.llf - len(row_block) * np.log(0.5)))
    assert_allclose(analysis.fit_statistics(model)["llnull"], len(row_block) * np.log(0.5))


def test_model_without_predictors_has_no_terms(row_block, kind):
    model = analysis.fit(f"{kind[0]} ~ 1", row_block, **kind[1])
    assert analysis.anova(model).shape == (0, 3)
    found = analysis.fit_statistics(model)
    if "penalty" not in kind[1]:
        assert_allclose(found["llnull"], found["llf"])


def test_ridge_gives_no_tests(row_block):
    model = analysis.fit("ill ~ a + x", row_block, ridge=2.0)
    for test in (analysis.anova(model).loc["a"], analysis.wald_test(model, "a[T.north] = 0, a[T.west] = 0")):
        assert_allclose(test, [np.nan, 2, np.nan])
    assert analysis.fit_statistics(model)[["aic", "lr_statistic"]].isna().all()


def test_one_vs_rest_of_two_outcomes_is_the_binomial_wald_test(row_block):
    model = analysis.fit("ill ~ a + x", row_block, family="one-vs-rest")
    expected = analysis.wald_test(analysis.fit("ill ~ a + x", row_block), "a[T.north] = 0, a[T.west] = 0")
    assert_allclose(analysis.anova(model).loc["a"], expected, rtol=1e-6)
    assert_allclose(analysis.wald_test(model, "a[T.north] = 0, a[T.west] = 0"), expected, rtol=1e-6)


@pytest.mark.slow
def test_one_vs_rest_test_has_its_nominal_size(simulate):
    tables = (
        analysis.anova(analysis.fit("grade ~ x + C(step)", simulate(seed, 600), family="one-vs-rest"))
        for seed in range(1000)
    )
    assert 0.03 < np.mean([table.loc["C(step)", "p_value"] < 0.05 for table in tables]) < 0.07


def test_terms_picks_rows_by_term_or_variable(row_block):
    model = analysis.fit("ill ~ C(a, Sum) * b + x", row_block)
    expected = analysis.anova(model).loc[["x", "C(a, Sum)", "C(a, Sum):b"]]
    pd.testing.assert_frame_equal(analysis.anova(model, terms=["x", "a", "a:b"]), expected)
    with pytest.raises(AnalysisError, match=r"'xx' is not a term.*Did you mean 'x'.*C\(a, Sum\)"):
        analysis.anova(model, terms="xx")


def test_joint_test_drops_the_terms_together(row_block):
    model = analysis.fit("ill ~ a * b + x", row_block)
    assert_allclose(
        analysis.joint_test(model, ["a", "a:b"]), analysis.lr_test(analysis.fit("ill ~ b + x", row_block), model)
    )


def test_redundant_constraints_count_once_and_contradictions_are_refused(row_block):
    model = analysis.fit("ill ~ x + step", row_block)
    assert_allclose(analysis.wald_test(model, "x = 0, step = 0, x = step"), analysis.wald_test(model, ["x", "step"]))
    with pytest.raises(AnalysisError, match="contradict"):
        analysis.wald_test(model, "x = 0, x = 1")


def test_names_may_be_spaced_as_in_the_formula(row_block):
    model = analysis.fit("ill ~ C(a,Treatment('west')) + I(x**2)", row_block)
    table = analysis.contrast(model, ["I(x**2)", 'C(a,Treatment("west"))[T.east]'])
    assert_allclose(table["estimate"], model.params.iloc[[3, 1]])
    assert list(analysis.anova(model, "I(x**2)").index) == ["I(x ** 2)"]


def test_contrast_subtracts_its_constant(row_block):
    model = analysis.fit("ill ~ x + step", row_block)
    table = analysis.contrast(model, "x - 2 * step = 1, x")
    assert list(table.index) == ["x - 2 * step = 1", "x"]
    assert_allclose(table["estimate"], [model.params["x"] - 2 * model.params["step"] - 1, model.params["x"]])
    assert_allclose(table["p_value"].iloc[0], analysis.wald_test(model, "x - 2 * step = 1")["p_value"])


def test_multinomial_coefficients_are_named_by_outcome(row_block):
    data = row_block.assign(travel=np.array(["bike", "bus", "car"])[row_block["grade"]])
    model, other = analysis.fit("travel ~ x", data), analysis.fit("travel ~ x", data, baseline="bus")
    assert_allclose(analysis.contrast(model, "car:x - bus:x"), analysis.coefficients(other).loc[[("car", "x")]])
    assert list(analysis.contrast(model, "x").index) == [("bus", "x"), ("car", "x")]
    assert_allclose(analysis.wald_test(model, "x = 0"), analysis.wald_test(other, "bike:x = 0, car:x = 0"))


@pytest.mark.parametrize("text", ["", "z = 0", "x * x", "x = ", "1 = 0", "x / 0", "x - x", None, 3, [], [1]])
def test_unreadable_constraint_is_one_error(row_block, text):
    model = analysis.fit("ill ~ x", row_block)
    for question in (analysis.wald_test, analysis.contrast):
        with pytest.raises(AnalysisError):
            question(model, text)


@pytest.mark.parametrize("options", [{"level": 95}, {"level": 1.0}, {"interval": "exact"}, {"exponentiate": 0.9}])
def test_bad_option_of_coefficients_is_named(row_block, options):
    with pytest.raises(AnalysisError, match=next(iter(options))):
        analysis.coefficients(analysis.fit("ill ~ x", row_block), **options)


def test_crossing_thresholds_do_not_inflate_the_proportional_odds_test():
    """With one factor the larger model is saturated, so its likelihood is that of the observed shares."""
    table = pd.DataFrame({"arm": list("aaabbb"), "pain": [1, 2, 3] * 2, "n": [10, 20, 10, 12, 0, 15]})
    model = analysis.fit("pain ~ arm", table, family="ordinal", counts="n")
    saturated = analysis.fit("pain ~ arm", table, family="multinomial", counts="n")
    found = analysis.proportional_odds_test(model)
    assert_allclose(found["statistic"], 2 * (saturated.llf - model.llf), rtol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_proportional_odds_in_sparse_tables_is_against_the_saturated_model(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"arm": np.arange(24) % 4, "pain": np.append(range(4), rng.integers(0, 4, 20))})
    data.loc[(data["arm"] == 0) & (seed % 2 == 1), "pain"] = 0
    model = analysis.fit("pain ~ C(arm)", data, family="ordinal")
    observed = pd.crosstab(data["arm"], data["pain"]).to_numpy()
    expected = 6 * model.predict(data.head(4)).to_numpy()
    pearson = ((observed - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()
    found = analysis.proportional_odds_test(model)
    assert found.attrs["test"] == "score"
    assert_allclose(found.loc["overall", ["statistic", "df"]], [pearson, 4 if seed % 2 else 6], atol=1e-5)

    monkeypatch.setattr(score_test, "FEW_EXPECTED", 0)
    shares = data.groupby(["arm", "pain"])["arm"].transform("size") / 6
    found = analysis.proportional_odds_test(model).loc["overall"]
    assert_allclose(found[["statistic", "df"]], [2 * (np.log(shares).sum() - model.llf), 6], atol=1e-5)


def test_proportional_odds_needs_an_ordinal_model_with_slopes(row_block):
    with pytest.raises(AnalysisError, match="ordinal"):
        analysis.proportional_odds_test(analysis.fit("ill ~ x", row_block))
    with pytest.raises(AnalysisError, match="no predictors"):
        analysis.proportional_odds_test(analysis.fit("grade ~ 1", row_block, family="ordinal"))
