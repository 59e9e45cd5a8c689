"""Pooled answers, against R's mice and against Rubin's rules applied to the answers of each table."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import analysis

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")


def pool(formula, tables, **options):
    return analysis.pool([analysis.fit(formula, table, engine="irls", **options) for table in tables])


@pytest.fixture(scope="module")
def air(dataset):
    data = dataset("datasets", "airquality")
    fillings = [pd.Series(10 + 90 * (data.index * step % 31) / 31) for step in (7, 13, 19, 25, 31)]
    return [data.assign(Ozone=data["Ozone"].fillna(each), hot=data["Temp"] > 80) for each in fillings]


def test_d1_and_the_missing_information_are_those_of_mice(air):
    model = pool("Temp ~ Ozone + Wind + Day", air, cov="model")
    for test in (analysis.joint_test(model, ["Ozone", "Wind"]), analysis.wald_test(model, "Ozone = 0, Wind = 0")):
        assert_allclose(test[["statistic", "df_resid", "p_value"]], [37.54546797, 141.2705049, 8.383222984e-14], 1e-6)
    fractions = analysis.coefficients(model).attrs["missing_information"]
    assert_allclose(list(fractions.values()), [0.02772853253, 0.06013254921, 0.03349106990, 0.06843870342], 1e-6)


def test_d1_of_a_logit_is_that_of_mitml(air):
    test = analysis.joint_test(pool("hot ~ Ozone + Wind + Day", air), ["Ozone", "Wind"])
    assert_allclose(test[["statistic", "df_resid", "p_value"]], [11.09850409, 46.51601397, 0.0001146154998], 1e-5)


@pytest.mark.parametrize("options", [{}, {"cov": "model"}, {"cluster": "Day"}])
def test_a_term_of_one_column_has_its_coefficients_p_value(air, options):
    model = pool("Temp ~ Ozone + Wind", air, **options)
    assert_allclose(analysis.anova(model)["p_value"], analysis.coefficients(model)["p_value"][1:], rtol=1e-6)


FORMULA = "hot ~ Ozone + Wind + C(Month)"
QUESTIONS = {
    "contrast": lambda model: analysis.contrast(model, "Ozone - Wind"),
    "level_means": lambda model: analysis.level_means(model, "Ozone", values=[20, 60]),
    "level_effects": lambda model: analysis.level_effects(model, "Month"),
    "level_contrasts": lambda model: analysis.level_contrasts(model, "Month"),
    "marginal_effects": analysis.marginal_effects,
    "effect_curve": lambda model: analysis.effect_curve(model, "Wind"),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_answers_follow_rubins_rules(air, name):
    fits = [analysis.fit(FORMULA, table, engine="irls") for table in air]
    each = [QUESTIONS[name](fit) for fit in fits]
    values = np.array([table["estimate"] for table in each])
    variances = np.array([table["std_error"] ** 2 for table in each])
    pooled = QUESTIONS[name](analysis.pool(fits))
    assert_allclose(pooled["estimate"], values.mean(axis=0))
    assert_allclose(pooled["std_error"] ** 2, variances.mean(axis=0) + 1.2 * values.var(axis=0, ddof=1))


def test_ratios_are_pooled_as_logarithms(air):
    fits = [analysis.fit(FORMULA, table, engine="irls") for table in air]
    logarithms = np.log([analysis.effects_table(fit)["estimate"] for fit in fits])
    assert_allclose(analysis.effects_table(analysis.pool(fits))["estimate"], np.exp(logarithms.mean(axis=0)))


def test_predictions_use_the_pooled_coefficients(air):
    model = pool("hot ~ Ozone + Wind", air)
    new = air[0].iloc[:4]  # These rows were complete.
    expected = expit(model.params["Intercept"] + new[["Ozone", "Wind"]] @ model.params[1:])
    for found in (model.predict(new), model.predict()[:4], analysis.predictions(model, new)["estimate"]):
        assert_allclose(found, expected)
    assert_allclose(np.sqrt(np.diag(model.cov_params())), model.bse)
    assert_allclose(model.predict(new, scale="link"), logit(expected))


def test_quartiles_and_table_one_are_of_the_observed_values(air, dataset):
    observed = dataset("datasets", "airquality").assign(hot=air[0]["hot"])
    model = analysis.fit(FORMULA, observed, missing="impute", imputations=2)
    table = analysis.describe(model).loc["Ozone"].droplevel("level")
    assert table.loc["mean", "overall"] == pytest.approx(observed["Ozone"].mean())
    assert table.loc["median", "hot = True"] == observed["Ozone"][observed["hot"]].median()
    assert table.loc["mean", "missing"] == 37
    complete = analysis.fit(FORMULA, observed)
    assert analysis.level_means(model, "Ozone").index.equals(analysis.level_means(complete, "Ozone").index)


def with_rare_events(moved):
    """Tables in which level b has no events, unless the one event whose level was missing is `moved` there."""
    y = [1] * 20 + [0] * 80 + [0] * 60 + [1]
    return [pd.DataFrame({"arm": ["a"] * 100 + ["b"] * 60 + ["b" if each else "a"], "y": y}) for each in moved]


def test_a_risk_of_zero_in_every_imputation_keeps_its_limits():
    tables = with_rare_events([False, False])
    for question in (analysis.level_means, analysis.risk_effects):
        alone = question(analysis.fit("y ~ arm", tables[0]), "arm")
        pooled = question(pool("y ~ arm", tables), "arm")
        columns = ["estimate", "p_value", "conf_low", "conf_high"]
        assert_allclose(pooled[columns], alone[columns], atol=1e-7)
    assert pool("y ~ arm", tables).params["arm[T.b]"] == -np.inf


def test_few_events_keep_limits_like_newcombes():
    tables = with_rare_events([True, True])
    alone = analysis.risk_effects(analysis.fit("y ~ arm", tables[0]), "arm")
    pd.testing.assert_frame_equal(
        analysis.risk_effects(pool("y ~ arm", tables), "arm").drop(columns="statistic"),
        alone.drop(columns="statistic"),
        rtol=1e-6,
    )


def test_a_coefficient_that_diverges_in_some_imputations_is_no_number():
    tables = with_rare_events([True, False, True, False])
    model = pool("y ~ arm", tables)
    assert np.isnan(model.params["arm[T.b]"])
    assert np.isnan(analysis.anova(model).loc["arm", "p_value"])
    assert "imputations-differ" in [finding.code for finding in model.findings]
    risk = analysis.level_means(model, "arm").loc["b"]
    assert risk["estimate"] == pytest.approx(1 / 122)
    assert risk["conf_low"] == 0
    assert 0.06 < risk["conf_high"] < 0.1  # between Wilson's limits for 0 of 60 and for 1 of 61
    effects = analysis.risk_effects(model, "arm").loc["b - a"]
    assert effects.loc["risk_difference", "conf_high"] < 0
    assert np.isnan(effects.loc["risk_ratio", "estimate"])
    new = pd.DataFrame({"arm": ["b"]})
    assert_allclose([model.predict(new)[0], analysis.predictions(model, new)["estimate"][0]], 1 / 122)


def test_a_firth_fit_gets_pooled_limits_and_not_one_tables_profile():
    model = pool("y ~ arm", with_rare_events([True, False, True]), penalty="firth")
    table = analysis.effects_table(model)
    row = np.log(table.loc[("arm", "b", "adjusted"), ["estimate", "conf_low", "conf_high"]])
    assert table.attrs["interval"] == "wald"
    assert row["estimate"] == pytest.approx((row["conf_low"] + row["conf_high"]) / 2)
    with pytest.raises(analysis.AnalysisError, match="cannot be pooled"):
        analysis.coefficients(model, interval="profile")


@pytest.mark.parametrize(("uneven", "expected"), [(1, "model"), (2, "CR2")])
def test_all_imputations_take_the_covariance_that_most_chose(uneven, expected):
    rng = np.random.default_rng(0)
    x = np.arange(400) % 10 == 0
    noise = rng.normal(size=400)
    tables = [pd.DataFrame({"x": x, "y": noise * np.where(x, 1 + 5 * (each < uneven), 1)}) for each in range(3)]
    assert {analysis.fit("y ~ x", table).cov for table in tables} == {"model", "CR2"}
    model = pool("y ~ x", tables)
    named = pool("y ~ x", tables, cov=expected)
    assert model.cov == expected
    pd.testing.assert_frame_equal(analysis.level_means(model, "x"), analysis.level_means(named, "x"))
    pd.testing.assert_series_equal(model.bse, named.bse)


def test_fits_that_differ_are_refused(air):
    def fit(formula="Temp ~ Ozone", table=air[1], **options):
        return analysis.fit(formula, table, engine="irls", **options)

    first = fit(table=air[0])
    shuffled = air[1].sample(frac=1, random_state=0).reset_index(drop=True)
    cases = {
        "two or more": [first],
        "list of fits": first,
        "different terms": [first, fit("Temp ~ Ozone + Wind")],
        "same rows": [first, fit(table=air[1].iloc[1:])],
        "nearly every row": [first, fit(table=shuffled)],
        "differ in cov": [first, fit(cov="HC3")],
        "knots": [fit("Temp ~ rcs(Ozone, 4)", table) for table in (air[0], air[4])],
        "centre": [fit("Temp ~ center(Ozone)", table) for table in (air[0], air[4])],
        "levels": [fit("Temp ~ C(Month)", table) for table in (air[0], air[0].replace({"Month": {9: 8}}))],
    }
    for words, fits in cases.items():
        with pytest.raises(analysis.AnalysisError, match=words):
            analysis.pool(fits)
    assert pool("Temp ~ rcs(Ozone, [20, 40, 80]) + center(Wind)", air).params.notna().all()


def test_every_question_of_one_argument_answers_or_refuses(air):
    model = pool(FORMULA, air[:2])
    answered = set()
    for name in analysis.__all__:
        function = getattr(analysis, name)
        if not hasattr(function, "refusal"):
            continue
        required = [each for each in inspect.signature(function).parameters.values() if each.default is each.empty]
        if len(required) == 1:
            try:
                function(model)
            except analysis.AnalysisError:
                continue
            answered.add(name)
    assert {"coefficients", "anova", "effects_table", "cross_check", "predictions"} <= answered
    assert not answered & {"performance", "validate", "influence", "compare_links", "iteration_trace"}
    assert np.isnan(model.llf)
    assert np.isnan(analysis.fit_statistics(model)["aic"])
    assert analysis.performance(model, air[0]).loc["auc", "estimate"] > 0.8
    with pytest.raises(analysis.AnalysisError, match="cannot be pooled"):
        analysis.lr_test(pool("hot ~ Ozone", air[:2]), model)


def test_the_cross_check_covers_the_pooling(air, monkeypatch):
    model = pool(FORMULA, air[:3])
    check = analysis.cross_check(model)
    assert check.status == "agrees"
    assert "standardised mean" in check.table.index
    assert "were not checked" in check.method
    monkeypatch.setattr("analysis.model.pooling.rubin.added_variance", lambda values: values.var(axis=0))
    assert analysis.cross_check(pool(FORMULA, air[:3])).status == "disagrees"


@pytest.mark.parametrize("options", [{}, {"penalty": "firth"}])
def test_predictions_of_new_rows_are_the_pooled_ones_of_each_table(air, options):
    model = pool("hot ~ Ozone + Wind", air, **options)
    pd.testing.assert_frame_equal(analysis.predictions(model, air[0][:4]), analysis.predictions(model)[:4], rtol=1e-6)


def test_a_correction_for_prevalence_moves_every_imputation(air):
    fits = [analysis.fit(FORMULA, table, design="case-control") for table in air]
    model = analysis.correct_for_prevalence(analysis.pool(fits), 0.1)
    each = [analysis.level_means(analysis.correct_for_prevalence(fit, 0.1), "Month")["estimate"] for fit in fits]
    assert_allclose(analysis.level_means(model, "Month")["estimate"], np.mean(each, axis=0))
    assert analysis.cross_check(model).status == "agrees"
