import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis
from analysis import AnalysisError, fit
from tests.inside import inner


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("step", "C(step)", 2),
        ("I(a == 'west')", "a", 1),
        ("western", "C(a, Sum) + x", 2),
        ("standardize(x)", "bs(x, df=4)", 3),
        ("I(x + step)", "x + step", 1),
        ("0 + a", "a * b", 3),
        ("b:a", "a * b + x + I(2 * x)", 1),
    ],
)
def test_nesting_is_judged_by_the_span_of_the_columns(row_block, smaller, larger, df):
    data = row_block.assign(western=row_block["a"] == "west")
    small, large = fit(f"ill ~ {smaller}", data), fit(f"ill ~ {larger}", data)
    assert_allclose(analysis.lr_test(small, large)[["statistic", "df"]], [2 * (large.llf - small.llf), df])
    small, large = fit(f"score ~ {smaller}", data), fit(f"score ~ {larger}", data)
    statistic = (inner(small).rss - inner(large).rss) / df / (inner(large).rss / large.df_resid)
    assert_allclose(analysis.lr_test(small, large)[["statistic", "df"]], [statistic, df])


@pytest.mark.parametrize(
    ("smaller", "larger", "message"),
    [
        ("x", "a + b", "not nested"),
        ("a + x", "a", "smaller model first"),
        ("np.log(step)", "step + x", "not nested"),
        ("1", "0 + x + step", "not nested"),
        ("a", "C(a, Sum)", "same model"),
    ],
)
def test_models_that_are_not_nested_are_refused(row_block, smaller, larger, message):
    with pytest.raises(AnalysisError, match=message):
        analysis.lr_test(fit(f"ill ~ {smaller}", row_block), fit(f"ill ~ {larger}", row_block))


def test_column_of_the_same_name_with_other_values_is_not_nested(row_block):
    with pytest.raises(AnalysisError, match="not nested"):
        analysis.lr_test(fit("ill ~ x", row_block.assign(x=row_block["w"])), fit("ill ~ x + a", row_block))


@pytest.mark.parametrize(
    "options", [{"link": "probit"}, {"offset": "shift"}, {"counts": "copies"}, {"penalty": "firth"}, {"cov": "HC0"}]
)
def test_models_fitted_differently_are_refused(row_block, options):
    with pytest.raises(AnalysisError):
        analysis.lr_test(fit("ill ~ x", row_block, **options), fit("ill ~ x + a", row_block))


def test_as_many_rows_with_the_same_outcomes_are_not_the_same_rows(row_block):
    data = row_block.sort_values("ill", ignore_index=True)
    data.loc[0, "x"] = data.loc[1, "w"] = np.nan
    with pytest.raises(AnalysisError, match="239 observations each, but not the same"):
        analysis.compare_models({"x": fit("ill ~ x", data), "w": fit("ill ~ w", data)})
    with pytest.raises(AnalysisError, match="same rows"):
        analysis.lr_test(fit("ill ~ 1", data.drop(5)), fit("ill ~ x", data))


@pytest.mark.parametrize("ordered", [False, True])
def test_shuffled_or_renumbered_rows_are_the_same_rows(row_block, ordered):
    data = row_block.sort_values("ill", ignore_index=True) if ordered else row_block
    data.loc[::9, "x"] = np.nan
    larger, kept = fit("ill ~ a + x", data), data.dropna()
    expected = analysis.lr_test(fit("ill ~ a", kept), larger)
    for rows in (kept.sample(frac=1, random_state=0), kept.reset_index(drop=True), kept.sort_values(["ill", "w"])):
        assert_allclose(analysis.lr_test(fit("ill ~ a", rows), larger), expected)


def test_different_outcomes_are_refused(row_block):
    with pytest.raises(AnalysisError, match="different outcomes"):
        analysis.compare_models([fit("w ~ x", row_block), fit("np.log(w) ~ x", row_block)])


def test_baseline_does_not_matter_but_the_order_of_an_ordinal_outcome_does(row_block):
    larger = fit("grade ~ a + x", row_block, baseline=2)
    found = analysis.lr_test(fit("grade ~ a", row_block, baseline=1), larger)
    assert_allclose(found, analysis.anova(larger).loc["x"])
    with pytest.raises(AnalysisError, match="order="):
        analysis.lr_test(fit("grade ~ a", row_block, order=[1, 0, 2]), fit("grade ~ a + x", row_block, order=[0, 1, 2]))


def test_compare_models_sets_families_of_one_outcome_side_by_side(row_block):
    models = {"ordered": fit("grade ~ x", row_block, order=[2, 1, 0]), "free": fit("grade ~ x", row_block, baseline=0)}
    table = analysis.compare_models(models)
    aic = np.array([6 - 2 * models["ordered"].llf, 8 - 2 * models["free"].llf])
    assert list(table.index) == ["ordered", "free"]
    assert_allclose(table[["aic", "delta_aic"]].T, [aic, aic - aic.min()])


def test_density_is_not_ranked_against_a_probability(row_block):
    with pytest.warns(analysis.AnalysisWarning, match="density"):
        table = analysis.compare_models([fit("visits ~ x", row_block), fit("visits ~ x", row_block, family="poisson")])
    assert table["delta_aic"].isna().all()


@pytest.mark.parametrize("models", [{}, [], "model", {"a": 1}, None])
def test_anything_but_models_is_refused(models):
    for question in (analysis.compare_models, analysis.compare_estimates):
        with pytest.raises(AnalysisError):
            question(models)


def test_estimates_side_by_side(births):
    """The odds ratios are those of R's glm."""
    models = {"crude": fit("low ~ smoke", births), "adjusted": fit("low ~ smoke + race + age", births)}
    table = analysis.compare_estimates(models, exponentiate=True)
    assert table.loc["smoke"].tolist() == ["2.02 (1.08 to 3.78)", "3.01 (1.45 to 6.23)"]
    assert table.loc["race[T.black]"].tolist() == ["", "2.75 (1.05 to 7.23)"]
    assert table.loc[["Observations", "Events"], "crude"].tolist() == ["189", "59"]


def test_side_by_side_has_words_for_what_cannot_be_estimated(row_block):
    row_block.loc[row_block["a"] == "north", "ill"] = 0
    for exponentiate in (False, True):
        column = analysis.compare_estimates([fit("ill ~ a + x + I(2 * x)", row_block)], exponentiate).iloc[:, 0]
        assert column[["a[T.north]", "I(2 * x)"]].tolist() == ["not estimable"] * 2


def test_case_control_sample_gives_nothing_that_needs_absolute_risk(row_block):
    model = fit("ill ~ x", row_block, design="case-control")
    assert np.isnan(analysis.fit_statistics(model)["tjur_r2"])
    with pytest.raises(AnalysisError, match="prevalence"):
        analysis.predictions(model)
    corrected = analysis.correct_for_prevalence(model, 0.05)
    assert analysis.fit_statistics(corrected)[["llf", "aic", "lr_statistic"]].isna().all()
    assert_allclose(analysis.predictions(corrected)["estimate"], corrected.predict())
    pd.testing.assert_series_equal(analysis.coefficients(corrected).loc["x"], analysis.coefficients(model).loc["x"])
    with pytest.raises(AnalysisError, match="corrected"):
        analysis.anova(corrected)


def test_recalibrated_fit_predicts_and_has_no_likelihood(row_block, simulate):
    model = analysis.recalibrate(fit("ill ~ a + x", row_block), simulate(1))
    assert_allclose(analysis.predictions(model, row_block)["estimate"], model.predict(row_block))
    assert analysis.fit_statistics(model)[["llf", "llnull", "aic", "tjur_r2"]].isna().all()
    with pytest.raises(AnalysisError, match="corrected"):
        analysis.coefficients(model, interval="profile")
