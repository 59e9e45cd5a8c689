"""Fractions under the binomial family. tests/reference holds the comparison with R's quasibinomial."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis


@pytest.fixture
def shares():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(list("abc"), 40), "x": rng.normal(size=120)})
    return data.assign(y=(rng.beta(2, 3, 120) + 0.1 * data["x"]).clip(0, 1))


def fit(formula, data, **options):
    return analysis.fit(formula, data, family="binomial", **options)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_the_mean_of_a_level_has_the_error_of_a_plain_mean(shares, link):
    model = fit("y ~ g", shares, link=link)
    by_level = shares.groupby("g")["y"].agg(["mean", "sem"])
    assert (model.family, model.cov, model.event) == ("binomial", "CR2", None)
    assert_allclose(analysis.level_means(model, "g")[["estimate", "std_error"]], by_level, rtol=1e-6)
    assert analysis.cross_check(model).status == "agrees"


def test_it_has_neither_events_nor_a_likelihood(shares):
    model = fit("y ~ g + x", shares, cov="model")
    statistics = analysis.fit_statistics(model)
    assert np.isnan([model.llf, *statistics[["llf", "llnull", "aic", "bic", "lr_statistic", "mcfadden_r2"]]]).all()
    assert "events" not in statistics
    assert analysis.anova(model).attrs["test"] == "Wald"
    assert "the mean fraction y" in repr(model)
    assert not any(word in repr(model) for word in ("event", "risk", "probability", "likelihood"))


@pytest.mark.parametrize(
    "question",
    [
        analysis.roc_curve,
        analysis.calibration_curve,
        analysis.simulate_bias,
        lambda model: analysis.risk_effects(model, "g"),
        lambda model: analysis.lr_test(model, model),
        lambda model: analysis.coefficients(model, interval="profile"),
    ],
)
def test_questions_about_events_or_likelihoods_are_refused(shares, question):
    with pytest.raises(analysis.AnalysisError, match="does not apply to this fit"):
        question(fit("y ~ g + x", shares, cov="model"))


def test_partitions_and_counts_give_the_same_fit(shares):
    twice = pd.concat([shares, shares], ignore_index=True)
    expected = analysis.coefficients(fit("y ~ g + x", twice))
    assert_allclose(analysis.coefficients(fit("y ~ g + x", shares.assign(n=2), counts="n")), expected, rtol=1e-6)
    assert_allclose(analysis.coefficients(fit("y ~ g + x", dd.from_pandas(twice, npartitions=3))), expected, rtol=1e-6)


def test_a_level_whose_fractions_are_all_one_is_separated(shares):
    shares.loc[shares["g"] == "c", "y"] = 1
    model = fit("y ~ g + x", shares)
    assert model.params["g[T.c]"] == np.inf
    assert "g = 'c' has a fraction of 1 in 40 rows" in model.findings[0].message


def test_two_values_between_0_and_1_are_fractions_unless_one_is_the_event():
    data = pd.DataFrame({"y": [0.2, 0.2, 0.2, 0.6]})
    assert_allclose(fit("y ~ 1", data).predict(), 0.3)
    assert_allclose(fit("y ~ 1", data, event=0.6).predict(), 0.25)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("I(100 * y)", {}, r"If it holds percentages, write I\("),
        ("I(y * 1.3)", {}, "needs fractions from 0 to 1.* in row"),
        ("I(y - 0.01)", {}, "needs fractions from 0 to 1.* in row"),
        ("y", {"penalty": "firth"}, "penalty= does not apply to a fraction"),
        ("y", {"link": "log"}, "does not suit a fraction.*'logit', 'probit' and 'cloglog'"),
        ("y", {"design": "case-control"}, "case-control"),
    ],
)
def test_bad_input(shares, outcome, options, message):
    with pytest.raises(analysis.AnalysisError, match=message):
        fit(f"{outcome} ~ x", shares, **options)


def test_binned_residuals_have_the_limits_of_the_fractions_own_variance(shares):
    limit = analysis.binned_residuals(fit("y ~ 1", shares))["limit"]
    assert_allclose(limit, 2 * shares["y"].std(ddof=0) / np.sqrt(len(shares)))


def test_cooks_distance_is_that_of_rs_quasibinomial():
    data = pd.DataFrame({"x": range(1, 9), "y": [0, 0.1, 0.35, 0.2, 0.6, 0.5, 1, 0.8]})
    distances = analysis.influence(fit("y ~ x", data))["cooks_distance"]
    assert_allclose(distances[[0, 6]], [0.0822656098, 0.5671002428], rtol=1e-6)
