import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import analysis

LIMITS = ["estimate", "std_error", "conf_low", "conf_high"]


def test_errors_match_r(diabetes):
    table = analysis.performance(*diabetes)
    assert (table.attrs["basis"], table.attrs["n"], table.attrs["events"]) == ("on new data", 332, 109)
    expected = {
        "auc": 0.0202460249,
        "calibration_intercept": 0.147766204,
        "calibration_slope": 0.110301730,
    }  # pROC, glm
    assert_allclose(table["std_error"][list(expected)], list(expected.values()), rtol=1e-6)
    assert_allclose(table.loc["sensitivity", ["conf_low", "conf_high"]], [0.520895652, 0.700654124])  # prop.test
    assert table["statistic"]["calibration_slope"] == pytest.approx((0.955453962 - 1) / 0.110301730)


def test_weights_match_rs_survey(dataset, diabetes):
    model = analysis.fit(diabetes[0].formula, dataset("MASS", "Pima.tr").assign(w=7.0), weights="w")
    table = analysis.performance(model, diabetes[1].assign(w=diabetes[1]["bp"]))
    estimates = {"sensitivity": 0.633619632, "brier": 0.1419502, "auc": 0.864619464, "calibration_slope": 0.954974955}
    assert_allclose(table["estimate"][list(estimates)], list(estimates.values()), rtol=1e-6)
    errors = table["std_error"][["sensitivity", "calibration_slope"]] * np.sqrt(332 / 331)  # survey's own factor
    assert_allclose(errors, [0.0464498172, 0.130253608], rtol=1e-6)


def test_clusters_match_rs_sandwich(dataset, diabetes):
    model = analysis.fit(diabetes[0].formula, dataset("MASS", "Pima.tr"), cluster="age", cov="CR1")
    assert analysis.performance(model, diabetes[1])["std_error"]["calibration_slope"] == pytest.approx(0.132421408)


def test_copies_within_a_cluster_add_no_precision(study):
    once, thrice = (analysis.fit("y ~ g + x", pd.concat([study] * k), cluster="site") for k in (1, 3))
    assert_allclose(analysis.performance(thrice)[LIMITS], analysis.performance(once)[LIMITS], atol=1e-7)


@pytest.mark.parametrize("terms", ["g", "g + x", "year + I(year**2) + I(year**3)"])
def test_counts_equal_the_expanded_data(study, expand, terms):
    counted, expanded = (
        analysis.fit(f"y ~ {terms}", study, counts="copies"),
        analysis.fit(f"y ~ {terms}", expand(study)),
    )
    assert_allclose(*(analysis.performance(each, threshold=0.3)[LIMITS] for each in (counted, expanded)), atol=1e-6)


def test_trials_equal_the_expanded_data(study):
    long = study.loc[study.index.repeat(study["total"])]
    long = long.assign(y=long.groupby(level=0).cumcount() < long["successes"])
    found = analysis.performance(analysis.fit("successes ~ g + x", study, trials="total", link="cloglog"))
    assert_allclose(
        found[LIMITS], analysis.performance(analysis.fit("y ~ g + x", long, link="cloglog"))[LIMITS], atol=1e-6
    )


def test_levels_with_the_same_rate_are_tied():
    data = pd.DataFrame({"g": list("abc"), "ill": [3, 10, 7], "n": [9, 30, 14]})
    table = analysis.performance(analysis.fit("ill ~ C(g, Poly)", data, trials="n"))
    mann_whitney = stats.mannwhitneyu([0] * 13 + [1] * 7, [0] * 26 + [1] * 7).statistic
    assert table["estimate"]["auc"] == pytest.approx(mann_whitney / (20 * 33))
    assert table["estimate"]["sensitivity"] == pytest.approx(7 / 20)  # a risk of exactly a half is called


def test_what_is_undefined_is_nan(study):
    table = analysis.performance(analysis.fit("y ~ 1", study))
    assert table.loc[["ppv", "calibration_slope"]].isna().all(axis=None)
    assert_allclose(table["estimate"][["auc", "sensitivity"]], [0.5, 0])
    assert table["conf_high"]["sensitivity"] == pytest.approx(1 / (1 + study["y"].sum() / stats.norm.ppf(0.975) ** 2))


def test_a_certain_prediction_that_fails_leaves_no_calibration(study):
    model = analysis.fit("y ~ g + x", study.assign(y=study["y"] * (study["g"] != "c")))
    assert_allclose(analysis.performance(model)["estimate"][-2:], [0, 1], atol=1e-7)
    assert list(analysis.performance(model, study)["estimate"].isna()) == [False] * 8 + [True] * 2


def test_case_control_gives_the_auc_alone_until_corrected(study):
    model = analysis.fit("y ~ g + x", study, design="case-control")
    sampled, corrected = analysis.performance(model), analysis.correct_for_prevalence(model, 0.2)
    assert list(sampled.index) == ["auc"]
    table, risk, case = analysis.performance(corrected, threshold=0.2), corrected.predict(), study["y"] == 1
    assert_allclose(table.loc["auc"], sampled.loc["auc"])
    hits, alarms = (risk[case] >= 0.2).mean(), (risk[~case] >= 0.2).mean()
    expected = [0.8, hits, 0.2 * hits / (0.2 * hits + 0.8 * alarms)]
    assert_allclose(table["estimate"][["baseline_accuracy", "sensitivity", "ppv"]], expected)
    variance = 0.2**2 * hits * (1 - hits) / case.sum() + 0.8**2 * alarms * (1 - alarms) / (~case).sum()
    assert table["std_error"]["accuracy"] ** 2 == pytest.approx(variance)
    assert table.loc["baseline_accuracy", LIMITS[1:]].isna().all()


@pytest.mark.parametrize("family", ["multinomial", "ordinal", "one-vs-rest"])
def test_several_outcomes_give_accuracy_beside_its_baseline(study, family):
    model, new = analysis.fit("grade ~ g + x", study.head(250), family=family), study.tail(150)
    shares = model.predict(new)
    expected = {
        "accuracy": (shares.idxmax(axis=1) == new["grade"]).mean(),
        "baseline_accuracy": new["grade"].value_counts(normalize=True).max(),
        "brier": ((shares - pd.get_dummies(new["grade"], dtype=float)) ** 2).sum(axis=1).mean(),
    }
    assert analysis.performance(model, new)["estimate"].to_dict() == pytest.approx(expected)


def test_incomplete_test_rows_are_counted(study):
    model = analysis.fit("y ~ g + x", study)
    table = analysis.performance(model, study.assign(x=study["x"].where(study.index >= 10)))
    assert (table.attrs["n"], table.attrs["dropped"]) == (390, 10)
    assert_allclose(table, analysis.performance(model, study.tail(390)))


def test_a_partitioned_fit_is_judged_on_test_data_only(study):
    model = analysis.fit("y ~ g + x", dd.from_pandas(study, npartitions=3))
    expected = analysis.performance(analysis.fit("y ~ g + x", study))
    assert_allclose(analysis.performance(model, study)[LIMITS], expected[LIMITS], atol=1e-7)
    with pytest.raises(analysis.AnalysisError, match="Dask"):
        analysis.performance(model)


@pytest.mark.parametrize("name", ["performance", "roc_curve", "calibration_curve", "recalibrate"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data.drop(columns="x"), "no column 'x'"),
        (lambda data: data.drop(columns="y"), "no column 'y'"),
        (lambda data: data.assign(g="new"), "'g' has 'new'"),
        (lambda data: data.assign(y=1), "'y' is 1 in every"),
        (lambda data: data.assign(y=data["y"] + 1), "'y' is 2"),
        (lambda data: data.assign(x=np.inf), "'x' is infinite"),
        (lambda data: data.assign(x=np.nan), "no complete row"),
        (lambda data: data.head(0), "no complete row"),
        (lambda data: 0.3, "pandas DataFrame"),
    ],
)
def test_bad_test_data(study, name, spoil, message):
    with pytest.raises(analysis.AnalysisError, match=message):
        getattr(analysis, name)(analysis.fit("y ~ g + x", study, engine="irls"), spoil(study))


@pytest.mark.parametrize("name", ["performance", "validate"])
@pytest.mark.parametrize("threshold", [0.0, 1.0, 50, np.nan, "0.5"])
def test_bad_threshold(study, name, threshold):
    with pytest.raises(analysis.AnalysisError, match="threshold"):
        getattr(analysis, name)(analysis.fit("y ~ x", study, engine="irls"), threshold=threshold)


def test_a_risk_outside_the_range_of_a_bounded_link_is_announced(study):
    model = analysis.fit("y ~ x", study, link="log")
    new = study.assign(x=np.where(study.index == study["y"].idxmax(), 30, study["x"]))
    with pytest.warns(analysis.AnalysisWarning, match="1 of 400"):
        table = analysis.performance(model, new)
    risk = np.minimum(np.exp(model.predict(new, scale="link")), 1)
    assert table["estimate"]["brier"] == pytest.approx(((new["y"] - risk) ** 2).mean())


@pytest.mark.slow
def test_limits_cover_under_weights_and_clusters():
    def draw(rng, sites):
        site = np.arange(sites).repeat(5)
        x = (rng.normal(size=sites)[site] + rng.normal(size=len(site))) / 2**0.5
        y = rng.binomial(1, special.expit(x + 1.5 * rng.normal(size=sites)[site]))
        return pd.DataFrame({"x": x, "y": y, "site": site, "w": rng.lognormal(0, 0.5, len(site)) * (1 + y)})

    rng = np.random.default_rng(0)
    model = analysis.fit("y ~ x", draw(rng, 100), weights="w", cluster="site")
    truth = analysis.performance(model, draw(rng, 200_000), 0.7)["estimate"]
    tables = [analysis.performance(model, draw(rng, 150), 0.7) for _ in range(600)]
    coverage = np.mean([truth.between(each["conf_low"], each["conf_high"]) for each in tables], axis=0)
    assert_allclose(coverage, 0.95, atol=0.03)


def test_observed_to_expected_of_equal_risks_has_the_error_of_a_log_proportion():
    model = analysis.fit("y ~ 1", pd.DataFrame({"y": [0, 0, 0, 1]}))
    found = analysis.prediction.observed_to_expected(model, pd.DataFrame({"y": [0] * 60 + [1] * 40})).iloc[0]
    assert_allclose(found[["estimate", "std_error"]], [0.4 / 0.25, np.sqrt(0.6 / 40)])
