"""Values that r_values.R computed with car, sandwich, logistf, ordinal, nnet, VGAM and rms."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis

R = json.loads(Path(__file__).with_name("r_values.json").read_text(encoding="utf-8"))
LIMITS, SHOWN = ["conf_low", "conf_high"], ["estimate", "std_error", "conf_low", "conf_high"]
SATISFACTION = ["Low", "Medium", "High"]


def assert_tests(table, expected):
    rows = table.loc[expected["terms"]]
    assert len(rows) == len(table)
    assert_allclose(rows["statistic"], expected["statistic"], rtol=2e-6)
    assert rows["df"].tolist() == expected["df"]


def profiled(model):
    return analysis.coefficients(model, interval="profile")[LIMITS]


@pytest.fixture
def housing(dataset):
    return dataset("MASS", "housing")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_binomial_tests_limits_and_predictions(births, link):
    model, expected = analysis.fit("low ~ race * smoke + age", births, link=link), R[link]
    assert_tests(analysis.anova(model), expected["anova"])
    assert_tests(analysis.anova(analysis.fit(model.formula, births, link=link, cov="HC3")), expected["wald"])
    assert_allclose(profiled(model).iloc[[0, 1, 2, 3, 6, 4, 5]], expected["limits"], rtol=1e-5, atol=1e-6)
    assert_allclose(analysis.predictions(model, births.head(3))[SHOWN], expected["predictions"], rtol=1e-6)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_bounded_links(dataset, link):
    model = analysis.fit("volunteer ~ sex + extraversion", dataset("carData", "Cowles"), link=link)
    assert_tests(analysis.anova(model), R[link]["anova"])
    assert_allclose(profiled(model), R[link]["limits"], rtol=1e-5)


def test_poisson_profile_keeps_the_offset(dataset):
    data = dataset("MASS", "Insurance").assign(exposure=lambda frame: np.log(frame["Holders"]))
    model = analysis.fit("Claims ~ C(District)", data, family="poisson", offset="exposure")
    assert_allclose(profiled(model), R["poisson"]["limits"], atol=1e-7)


def test_gaussian_tests_and_predictions(births):
    model, expected = analysis.fit("bwt ~ race * smoke + race * age + ui", births), R["gaussian"]
    assert_tests(analysis.anova(model), expected["anova"])
    assert_tests(analysis.anova(analysis.fit(model.formula, births, cov="HC3")), expected["wald"])
    assert_allclose(analysis.predictions(model).head(3)[SHOWN], expected["predictions"], rtol=1e-8)
    assert_allclose(analysis.lr_test(analysis.fit("bwt ~ race + age", births), model), expected["against_smaller"])
    nested = analysis.anova(analysis.fit("bwt ~ race / C(smoke) + age", births))
    assert_tests(nested.rename({"race:C(smoke)": "race:factor(smoke)"}), expected["nested"])


def test_explained_variation_without_an_intercept_and_with_weights(births):
    found = analysis.fit_statistics(analysis.fit("bwt ~ 0 + age + lwt", births))
    assert_allclose(found[["r2", "adjusted_r2", "f_statistic"]], R["gaussian"]["no_intercept"])
    found = analysis.fit_statistics(analysis.fit("bwt ~ race + lwt", births, weights="age"))
    assert_allclose(found[["r2", "adjusted_r2"]], R["gaussian"]["weighted"])
    assert found[["llf", "llnull", "aic", "bic"]].isna().all()


def test_weights_and_clusters_give_wald_tests(births):
    table = analysis.anova(analysis.fit("low ~ race * smoke + lwt", births, weights="age"))
    assert_tests(table, R["weights"])
    assert table.attrs["test"] == "Wald"
    assert_tests(analysis.anova(analysis.fit("low ~ race + smoke + lwt", births, cluster="age")), R["cluster"])


def test_line_against_a_restricted_cubic_spline(births):
    found = analysis.linearity_test(analysis.fit("low ~ race + smoke + lwt", births), "lwt")
    assert_allclose(found[["statistic", "df"]], R["spline"], rtol=1e-6)


def test_firth_keeps_the_full_models_penalty(births):
    model, expected = analysis.fit("low ~ race + C(ptl) + lwt", births, penalty="firth"), R["firth"]
    table = analysis.coefficients(model)
    assert_allclose(table[LIMITS], expected["limits"], rtol=1e-5)
    assert_allclose(table["p_value"], expected["p_value"], rtol=1e-5)
    assert_allclose(analysis.anova(model)["statistic"], expected["anova"], rtol=1e-6)
    smaller = analysis.fit("low ~ race + lwt", births, penalty="firth")
    assert_allclose(analysis.lr_test(smaller, model)["statistic"], expected["anova"][1], rtol=1e-6)
    assert_allclose(analysis.fit_statistics(model)["lr_statistic"], expected["overall"], rtol=1e-6)
    assert_allclose(analysis.joint_test(model, ["race", "ptl", "lwt"])["statistic"], expected["overall"], rtol=1e-6)


def test_multinomial(housing):
    model = analysis.fit("Sat ~ Infl * Cont + Type", housing, counts="Freq", baseline="Low")
    assert_tests(analysis.anova(model), R["multinomial"]["anova"])
    model = analysis.fit("Sat ~ Cont", housing, counts="Freq", baseline="Low", reference={"Cont": "Low"})
    rows = [(outcome, term) for term in ("Intercept", "Cont[T.High]") for outcome in ("Medium", "High")]
    assert_allclose(profiled(model).loc[rows], R["multinomial"]["limits"], atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_ordinal(dataset, housing, link):
    expected = R[f"ordinal_{link}"]
    model = analysis.fit("Sat ~ Infl * Cont + Type", housing, counts="Freq", order=SATISFACTION, link=link)
    table = analysis.proportional_odds_test(model).loc[["Infl", "Cont", "Type", "Infl:Cont", "overall"]]
    assert_allclose(table["statistic"], expected["nominal"], rtol=1e-6)
    assert table["df"].tolist() == [2, 1, 3, 5, 8]
    model = analysis.fit("rating ~ temp + contact", dataset("ordinal", "wine"), family="ordinal", link=link)
    assert_allclose(profiled(model).head(2), expected["limits"], atol=1e-5)
    found = analysis.predictions(model, pd.DataFrame({"temp": ["warm"], "contact": ["no"]}))
    assert_allclose(found[SHOWN], expected["predictions"], rtol=1e-5)


def test_proportional_odds_by_wald_under_a_robust_covariance(housing):
    model = analysis.fit("Sat ~ Infl + Cont", housing, counts="Freq", order=SATISFACTION, cov="HC0")
    assert_allclose(analysis.proportional_odds_test(model).loc["Cont", "statistic"], R["ordinal_wald"], rtol=1e-6)
