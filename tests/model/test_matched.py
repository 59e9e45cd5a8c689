"""Matched sets, through every question. The values for `infert` are those of `clogit` in R's survival 3.8."""

import inspect
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import analysis
from analysis.rows import partitions
from tests.support import without_complaint

FORMULA = "case ~ spontaneous + induced"


@pytest.fixture
def infert(dataset):
    return dataset("datasets", "infert")


@pytest.fixture
def model(infert):
    return analysis.fit(FORMULA, infert, matched="stratum")


def findings(model):
    return {finding.code: finding for finding in model.findings}


def pairs(case_only, control_only, both=5, neither=5):
    exposed = [1, 0] * case_only + [0, 1] * control_only + [1, 1] * both + [0, 0] * neither
    rows = np.arange(len(exposed))
    return pd.DataFrame({"pair": rows // 2, "case": 1 - rows % 2, "exposed": exposed})


def scattered_sets(seed, rows=900, sets=150):
    """Sets of any size and number of cases, in no order, with gaps."""
    rng = np.random.default_rng(seed)
    own = rng.integers(0, sets, rows)
    data = pd.DataFrame({"set": [f"s{each}" for each in own], "x": rng.normal(size=rows), "sex": own % 2})
    data["job"] = rng.choice(list("abc"), rows)
    data["n"] = rng.integers(0, 3, rows)
    data["y"] = (rng.logistic(size=rows) < data.x + rng.normal(-1, 1, sets)[own]).astype(int)
    data.loc[::41, "x"] = np.nan
    data.loc[::67, "set"] = None
    return data


def assert_same_fit(model, expected):
    assert_allclose(model.params, expected.params, rtol=1e-7)
    assert_allclose(model.bse, expected.bse, rtol=1e-7)
    assert_allclose(model.llf, expected.llf, rtol=1e-11)
    assert_allclose(analysis.anova(model), analysis.anova(expected), rtol=1e-6, atol=1e-8)
    assert_allclose(analysis.fit_statistics(model), analysis.fit_statistics(expected), rtol=1e-7)


class TestAgainstR:
    def test_estimates_and_likelihoods(self, model):
        assert model.params.index.tolist() == ["spontaneous", "induced"]
        assert_allclose(model.params, [1.9858755167, 1.4090116319], rtol=1e-7)
        assert_allclose(model.bse, [0.35244353981, 0.36071243625], rtol=1e-7)
        statistics = analysis.fit_statistics(model)
        assert_allclose(statistics[["llf", "llnull", "aic"]], [-64.202236924, -90.779354851, 132.404474], rtol=1e-8)
        assert model.aliased == []

    def test_likelihood_ratios(self, model, infert):
        assert_allclose(analysis.anova(model).statistic, [53.0310664, 19.3919968], rtol=1e-7)
        smaller = analysis.fit("case ~ spontaneous", infert.sample(frac=1, random_state=0), matched="stratum")
        assert_allclose(analysis.lr_test(smaller, model).statistic, 19.3919968, rtol=1e-7)
        nothing = analysis.fit("case ~ 1", infert, matched="stratum")
        assert_allclose(analysis.lr_test(nothing, model).statistic, 2 * (90.779354851 - 64.202236924), rtol=1e-8)

    def test_profile_limits(self, model):
        limits = analysis.coefficients(model, interval="profile")[["conf_low", "conf_high"]]
        assert_allclose(limits, [[1.3527702848, 2.7473287180], [0.74601967338, 2.17471064321]], atol=1e-5)

    def test_crude_odds_ratios_are_conditional_too(self, model):
        table = analysis.effects_table(model)
        assert_allclose(table.estimate["spontaneous"], np.exp([1.1768320569, 1.9858755167]), rtol=1e-7)

    def test_a_matching_variable_is_aliased_and_its_interaction_is_estimated(self, infert):
        model = without_complaint(lambda: analysis.fit("case ~ spontaneous * age + induced", infert, matched="stratum"))
        assert model.aliased == ["age"]
        estimated = ["spontaneous", "induced", "spontaneous:age"]
        assert_allclose(model.params[estimated], [0.23126074117, 1.38218345544, 0.05696510511], rtol=1e-6)
        assert_allclose(model.bse[estimated], [1.798051616265, 0.363650737605, 0.058272828666], rtol=1e-6)
        assert_allclose(analysis.anova(model).statistic["spontaneous:age"], 2 * (64.202236924 - 63.697512635))
        assert analysis.null_space(model).columns.tolist() == ["age"]
        assert analysis.effects_table(model).estimate["age"].isna().all()

    def test_an_offset_in_large_sets_with_many_cases(self, infert):
        model = analysis.fit("case ~ spontaneous", infert.assign(o=infert.induced / 2), matched="parity", offset="o")
        assert_allclose([*model.params, *model.bse, model.llf], [1.4740683964, 0.21350263596, -122.62686535], rtol=1e-7)

    def test_a_sparse_factor_gets_the_conditional_score_test(self, infert):
        model = analysis.fit("case ~ spontaneous + C(f)", infert.assign(f=np.arange(1, 249) % 20), matched="stratum")
        table = analysis.anova(model, "f")
        assert table.attrs["test"] == "score"
        assert_allclose(table.statistic, 2.5400471097, rtol=1e-6)


class TestClosedForms:
    def test_pairs_give_the_ratio_of_the_discordant_ones(self):
        model = without_complaint(lambda: analysis.fit("case ~ exposed", pairs(60, 30), matched="pair"))
        assert_allclose([*model.params, *model.bse], [np.log(2), np.sqrt(1 / 60 + 1 / 30)])
        assert analysis.fit_statistics(model)[["sets", "informative_sets", "events"]].tolist() == [100, 90, 100]
        assert "10 of 100 matched sets carry no information" in findings(model)["uninformative-sets"].message
        assert "100 sets (90 informative)" in repr(model)

    def test_pairs_that_all_point_one_way_have_one_profile_limit(self):
        model = analysis.fit("case ~ exposed", pairs(12, 0), matched="pair")
        assert "exposed" in findings(model)["separation"].message
        share = np.exp(-3.841458820694 / 2 / 12)
        row = analysis.coefficients(model, interval="profile").loc["exposed"]
        assert_allclose(row[["estimate", "conf_low", "conf_high"]], [np.inf, np.log(share / (1 - share)), np.inf], 1e-5)
        assert_allclose(model.llf, 10 * np.log(0.5))

    def test_a_curve_is_of_odds_ratios_against_the_median(self):
        model = analysis.fit("y ~ x + job", scattered_sets(0), matched="set")
        curve = analysis.effect_curve(model, "x")
        assert curve.attrs["ratio"]
        assert_allclose(curve.estimate, np.exp(model.params["x"] * (curve.index - curve.attrs["against"])))


class TestInvariance:
    def test_counts_stand_for_rows_within_their_set(self):
        data = scattered_sets(1)
        expanded = analysis.fit("y ~ x + job", data.loc[data.index.repeat(data.n)], matched="set")
        assert_same_fit(analysis.fit("y ~ x + job", data, matched="set", counts="n"), expanded)

    def test_a_huge_shift_for_each_set_changes_nothing(self):
        data = scattered_sets(2).dropna().assign(x=lambda frame: np.round(8 * frame.x))
        shifted = data.assign(x=data.x + 1e12 * pd.factorize(data.set)[0])
        assert_same_fit(analysis.fit("y ~ x", shifted, matched="set"), analysis.fit("y ~ x", data, matched="set"))

    def test_a_formula_without_an_intercept_is_the_same_model(self):
        data = scattered_sets(3)
        assert_same_fit(*(analysis.fit(formula, data, matched="set") for formula in ("y ~ 0 + job", "y ~ job")))

    def test_a_column_that_varies_only_in_sets_without_cases_is_aliased(self):
        data = scattered_sets(4).dropna()
        data["z"] = data.x * (data.groupby("set").y.transform("sum") == 0)
        model = analysis.fit("y ~ x + z + cr(pd.factorize(set)[0], df=3)", data, matched="set")
        assert model.params.notna().tolist() == [True, False, False, False, False]
        assert findings(model)["aliased"].severity == "warning"

    def test_nesting_is_judged_within_the_sets(self):
        data = scattered_sets(5).assign(moved=lambda frame: frame.x + 3 * frame.sex)
        larger = analysis.fit("y ~ x + job", data, matched="set")
        test = analysis.lr_test(analysis.fit("y ~ moved", data, matched="set"), larger)
        assert_allclose(test.statistic, analysis.anova(larger).statistic["job"], rtol=1e-6)

    def test_a_pickled_fit_answers_alike(self, model):
        assert_same_fit(pickle.loads(pickle.dumps(model)), model)

    @pytest.mark.parametrize("kept_bytes", [partitions.KEPT_BYTES, 0])
    @pytest.mark.parametrize("formula", ["y ~ x * sex + job", "y ~ x + I(x * y > 2)"])
    def test_partitions_that_scatter_each_set(self, formula, kept_bytes, monkeypatch):
        monkeypatch.setattr(partitions, "KEPT_BYTES", kept_bytes)
        data = scattered_sets(6)
        data.loc[:60, "x"] = np.nan  # The first partition is left empty.
        expected = analysis.fit(formula, data, matched="set", counts="n")
        assert_same_fit(analysis.fit(formula, dd.from_pandas(data, 19), matched="set", counts="n"), expected)

    def test_a_cluster_shuffles_the_rows(self):
        data = scattered_sets(7).assign(moved=lambda frame: frame.x + frame.sex)
        expected = analysis.fit("y ~ x + job", data, matched="set")
        place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        with Client(n_workers=2, threads_per_worker=1, processes=False, **place):
            model = analysis.fit("y ~ x + job", dd.from_pandas(data, 3), matched="set")
            assert_same_fit(model, expected)
            test = analysis.lr_test(analysis.fit("y ~ moved", dd.from_pandas(data, 3), matched="set"), model)
        assert_allclose(test.statistic, analysis.anova(expected).statistic["job"], rtol=1e-6)


class TestBadInput:
    @pytest.mark.parametrize(
        "options",
        [
            {"family": "poisson"},
            {"family": "gaussian"},
            {"family": "multinomial"},
            {"link": "probit"},
            {"weights": "parity"},
            {"trials": "parity"},
            {"cluster": "education"},
            {"cov": "HC0"},
            {"penalty": "firth"},
            {"ridge": 1.0},
            {"time": "age"},
            {"family": "negative-binomial"},
        ],
        ids=str,
    )
    def test_an_option_that_does_not_suit_is_refused(self, infert, options):
        with pytest.raises(analysis.AnalysisError, match="matched="):
            analysis.fit(FORMULA, infert, matched="stratum", **options)

    @pytest.mark.parametrize("family", [None, "binomial"])
    def test_an_outcome_of_more_than_two_values_is_refused(self, infert, family):
        with pytest.raises(analysis.AnalysisError, match="matched= needs a binomial model of cases and controls"):
            analysis.fit("I(induced / 2) ~ spontaneous", infert, matched="stratum", family=family)

    def test_sets_without_both_outcomes_are_refused(self, infert):
        with pytest.raises(analysis.AnalysisError, match="No set of matched='id' holds both a case and a control"):
            analysis.fit(FORMULA, infert.assign(id=infert.index), matched="id")

    def test_sets_in_which_no_predictor_differs_are_refused(self, infert):
        with pytest.raises(analysis.AnalysisError, match="No predictor differs"):
            analysis.fit("case ~ age + parity", infert, matched="stratum")

    def test_counts_that_look_like_those_of_whole_sets_are_warned_of(self):
        table = pairs(1, 1, 0, 0).assign(n=[60, 60, 30, 30])
        with pytest.warns(analysis.AnalysisWarning, match="as if it counted identical sets"):
            analysis.fit("case ~ exposed", table, matched="pair", counts="n")

    def test_likelihoods_of_other_sets_are_not_compared(self, model, infert):
        others = [
            analysis.fit("case ~ spontaneous", infert),
            analysis.fit("case ~ spontaneous", infert.assign(stratum=infert.parity), matched="stratum"),
        ]
        for other in others:
            with pytest.raises(analysis.AnalysisError, match="same matched sets"):
                analysis.lr_test(other, model)
            with pytest.raises(analysis.AnalysisError, match="same matched sets"):
                analysis.compare_models([other, model])

    @pytest.mark.parametrize(
        "name",
        [
            "level_means",
            "level_contrasts",
            "risk_effects",
            "marginal_effects",
            "predictions",
            "performance",
            "roc_curve",
            "gains",
            "decision_curve",
            "validate",
            "calibration_curve",
            "recalibrate",
            "correct_for_prevalence",
            "explain_adjustment",
            "propensity",
            "compare_links",
            "simulate_bias",
            "influence",
            "residuals",
            "binned_residuals",
        ],
    )
    def test_what_needs_a_risk_is_refused(self, model, name):
        question = getattr(analysis, name)
        parameters = list(inspect.signature(question).parameters.values())[1:]
        with pytest.raises(analysis.AnalysisError, match="no risk for any row"):
            question(model, *("induced" for each in parameters if each.default is each.empty))

    @pytest.mark.parametrize("scale", ["response", "link"])
    def test_predictions_are_refused(self, model, scale):
        with pytest.raises(analysis.AnalysisError, match="no risk for any row"):
            model.predict(scale=scale)
