"""Case-control samples, propensity scores and links."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import analysis


class TestCaseControl:
    @pytest.fixture
    def population(self):
        """Odds of 1/100, times 3 with t and 5 with z, exactly."""
        cells = pd.DataFrame({"t": [0, 1, 0, 1], "z": [0, 0, 1, 1], "well": [40_000, 10_000, 5_000, 20_000]})
        cases = cells.assign(y=1, n=cells.eval("well * 3**t * 5**z / 100"))
        return pd.concat([cells.assign(y=0, n=cells["well"]), cases])

    @pytest.fixture
    def sample(self, population):
        thinned = population.assign(n=population["n"] / np.where(population["y"], 1, 20))
        return analysis.fit("y ~ t + z", thinned, counts="n", design="case-control")

    def test_correction_restores_the_population(self, population, sample):
        full = analysis.fit("y ~ t + z", population, counts="n")
        corrected = analysis.correct_for_prevalence(sample, np.average(population["y"], weights=population["n"]))
        assert_allclose(corrected.params, np.log([0.01, 3, 5]))
        assert_allclose(corrected.bse[1:], sample.bse[1:])
        for ask in (analysis.risk_effects, analysis.level_means, analysis.explain_adjustment):
            assert_allclose(ask(corrected, "t")["estimate"], ask(full, "t")["estimate"], 1e-7)
        for at in ("average", "means", "mean_probability"):
            found, expected = (analysis.marginal_effects(each, at=at)["estimate"] for each in (corrected, full))
            assert_allclose(found, expected, 1e-7)

    def test_known_prevalence_leaves_the_error_of_two_fixed_samples(self, smokers):
        sample = analysis.fit("ill ~ smoke", smokers, counts="n", design="case-control")
        variance = (1 / 10 - 1 / 40) + (1 / 40 - 1 / 60)  # of the log shares of non-smokers among cases and controls
        assert_allclose(analysis.correct_for_prevalence(sample, 0.02).bse["Intercept"], np.sqrt(variance))

    @pytest.mark.parametrize("name", ["risk_effects", "level_means", "level_contrasts", "explain_adjustment"])
    def test_absolute_risk_is_refused(self, sample, name):
        with pytest.raises(analysis.AnalysisError, match="correct_for_prevalence"):
            getattr(analysis, name)(sample, "t")

    def test_curve_is_an_odds_ratio_against_the_median(self, data):
        model = analysis.fit("y ~ x + t", data, design="case-control")
        curve = analysis.effect_curve(model, "x")
        assert_allclose(curve["estimate"], np.exp(model.params["x"] * (curve.index - data["x"].median())))


class TestPropensity:
    @pytest.mark.parametrize("estimand", ["ATE", "ATT", "overlap"])
    def test_weights_follow_their_formulas_and_align(self, data, estimand):
        data.loc[::9, "x"] = np.nan
        model = analysis.fit("y ~ g + x", data)
        result, e, t = analysis.propensity(model, estimand), model.predict(), data.dropna()["y"]
        forms = {
            "ATE": t / e + (1 - t) / (1 - e),
            "ATT": t + (1 - t) * e / (1 - e),
            "overlap": t * (1 - e) + (1 - t) * e,
        }
        assert_allclose(data.assign(w=result.weights)["w"], forms[estimand].reindex(data.index))
        assert not result.findings

    def test_overlap_weights_balance_exactly(self, data):
        balance = analysis.propensity(analysis.fit("y ~ g + x + t", data, counts="n"), "overlap").balance
        assert balance.loc[("x", ""), "before"] > 0.2
        assert_allclose(balance["after"], 0, atol=1e-8)

    def test_groups_that_barely_overlap_warn(self, data):
        data["y"] = np.random.default_rng(0).binomial(1, special.expit(5 * data["x"]))
        with pytest.warns(analysis.AnalysisWarning, match="do not overlap"):
            analysis.propensity(analysis.fit("y ~ x", data))


def test_each_link_is_the_fit_under_that_link(data):
    table = analysis.compare_links(analysis.fit("y ~ t + x", data, link="probit"))
    assert set(table.index) == {"logit", "probit", "cloglog", "log", "identity"}
    for link, row in table.iterrows():
        model = analysis.fit("y ~ t + x", data, link=link)
        assert_allclose(
            [row["llf"], row["x: slope"]], [model.llf, analysis.marginal_effects(model)["estimate"].iloc[1]], 1e-6
        )
        assert ("boundary" in row["note"]) == any(finding.code == "boundary" for finding in model.findings)


def test_links_that_firth_lacks_say_why(data):
    table = analysis.compare_links(analysis.fit("y ~ t + x", data, penalty="firth"))
    assert table["x: slope"].isna().tolist() == [False, False, False, True, True]
    assert "Firth" in table.loc["log", "note"]
