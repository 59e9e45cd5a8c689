"""`gains` and `decision_curve`. R's values for them are among the reference cases."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import analysis

SHARES = ["rate", "lift", "cumulative_share"]


def test_tied_subjects_share_their_events_across_an_edge(smokers):
    """The middle bin holds 10 smokers at a risk of 0.6, and 10 others at 0.2."""
    table = analysis.gains(analysis.fit("ill ~ smoke", smokers, counts="n"), bins=5)
    assert_allclose(table["events"], [12, 12, 8, 4, 4])
    assert_allclose(table["lift"], [1.5, 1.5, 1, 0.5, 0.5])
    assert_allclose(table.attrs["mean_risk"], [0.6, 0.6, 0.4, 0.2, 0.2])
    assert_allclose(table.attrs["lowest_risk"], [0.6, 0.6, 0.2, 0.2, 0.2])


@given(seed=st.integers(0, 1000), bins=st.integers(1, 30))
def test_bins_hold_everyone_whatever_the_order_of_the_rows(simulated, seed, bins):
    data = simulated(seed, 97)
    model = analysis.fit("y ~ g + t", data)
    table = analysis.gains(model, bins=bins)
    assert_allclose(analysis.gains(model, data.sample(frac=1, random_state=seed), bins), table, atol=1e-9)
    assert set(table["n"]) <= {97 // bins, 97 // bins + 1}
    assert_allclose(table[["n", "events"]].sum(), [97, data["y"].sum()])


@pytest.mark.parametrize("question", [analysis.gains, analysis.decision_curve])
def test_counts_and_trials_are_the_rows_that_they_stand_for(study, expand, question):
    counted = analysis.fit("y ~ g + x", study, counts="copies")
    assert_allclose(question(counted), question(analysis.fit("y ~ g + x", expand(study))), atol=1e-9)
    single = study.loc[study.index.repeat(study["total"])]
    single = single.assign(y=single.groupby(level=0).cumcount() < single["successes"])
    grouped = analysis.fit("successes ~ g + x", study, trials="total")
    assert_allclose(question(grouped), question(analysis.fit("y ~ g + x", single)), atol=1e-9)


def test_weights_give_the_shares_of_the_population(study, expand):
    weighted = analysis.fit("y ~ g + x", study.assign(w=study["copies"] / 7), weights="w")
    population = analysis.fit("y ~ g + x", pd.concat([expand(study)] * 10))
    assert_allclose(analysis.gains(weighted)[SHARES], analysis.gains(population)[SHARES], atol=1e-9)
    assert_allclose(analysis.decision_curve(weighted), analysis.decision_curve(population), atol=1e-9)


def test_a_corrected_case_control_fit_gives_the_population(smokers):
    population = smokers.assign(n=smokers["n"] * np.where(smokers["ill"], 1, 6))
    sampled = analysis.fit("ill ~ smoke", smokers, counts="n", design="case-control")
    corrected = analysis.correct_for_prevalence(sampled, 0.1)
    whole = analysis.fit("ill ~ smoke", population, counts="n")
    assert_allclose(analysis.gains(corrected)[SHARES], analysis.gains(whole)[SHARES])
    assert_allclose(analysis.gains(corrected, population), analysis.gains(whole))
    assert_allclose(analysis.decision_curve(corrected), analysis.decision_curve(whole), atol=1e-9)
    for question in (analysis.gains, analysis.decision_curve):
        with pytest.raises(analysis.AnalysisError, match="prevalence"):
            question(sampled)
        with pytest.raises(analysis.AnalysisError, match="sample of the population"):
            question(analysis.recalibrate(sampled, population))


def test_net_benefit_is_its_definition(diabetes):
    model, test = diabetes
    curve = analysis.decision_curve(model, test)
    ill = (test["type"] == "Yes").to_numpy()
    risk = model.predict(test).to_numpy()
    expected = [np.mean((risk >= t) * np.where(ill, 1, -t / (1 - t))) for t in curve.index]
    assert_allclose(curve["model"], expected, atol=1e-12)


def test_a_risk_equal_to_the_threshold_is_treated(smokers):
    later = smokers.assign(n=[10, 40, 10, 40])
    curve = analysis.decision_curve(analysis.fit("ill ~ smoke", smokers, counts="n"), later, [0, 0.2, 0.6])
    assert_allclose(curve["model"], [0.8, 0.8 - 0.2 / 4, 0.4 - 0.1 * 1.5])


def test_a_rare_event_gets_thresholds_below_its_rate(smokers):
    rare = smokers.assign(n=smokers["n"] * np.where(smokers["ill"], 1, 200))
    thresholds = analysis.decision_curve(analysis.fit("ill ~ smoke", rare, counts="n")).index
    assert thresholds.is_monotonic_increasing
    assert thresholds.is_unique
    assert (thresholds < 40 / 12_040).sum() >= 5


@pytest.mark.parametrize("bins", [0, 2.5, True, "10", 101])
def test_bad_bins(smokers, bins):
    with pytest.raises(analysis.AnalysisError, match="bins= must be a whole number from 1 to 100"):
        analysis.gains(analysis.fit("ill ~ smoke", smokers, counts="n"), bins=bins)


@pytest.mark.parametrize("thresholds", [[], [10, 20], [1.0], [-0.1], [np.nan], "low", [[0.1]]])
def test_bad_thresholds(smokers, thresholds):
    with pytest.raises(analysis.AnalysisError, match="thresholds= takes risks"):
        analysis.decision_curve(analysis.fit("ill ~ smoke", smokers, counts="n"), thresholds=thresholds)
