import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import analysis


def test_roc_matches_proc(diabetes):
    curve = analysis.roc_curve(*diabetes)
    assert (len(curve), curve.attrs["auc"]) == (333, pytest.approx(0.8651828691))
    assert_allclose(curve[curve["threshold"] >= 0.3].iloc[-1, 1:], [0.80733945, 0.757847534])
    assert curve.iloc[[0, -1], 1:].to_numpy().tolist() == [[0, 1], [1, 0]]


def test_each_point_is_the_performance_at_its_threshold(study):
    model = analysis.fit("y ~ g * I(x > 0)", study, weights="w")
    curve = analysis.roc_curve(model)
    assert len(curve) == 7
    for threshold, *rates in curve.iloc[1:].to_numpy().tolist():
        assert_allclose(analysis.performance(model, threshold=threshold)["estimate"][2:4], rates, atol=1e-12)


def test_case_control_has_a_curve_but_no_thresholds(study):
    model = analysis.fit("y ~ x", study, design="case-control")
    curve = analysis.roc_curve(model)
    assert curve["threshold"].isna().all()
    assert_allclose(curve.iloc[:, 1:], analysis.roc_curve(analysis.fit("y ~ x", study)).iloc[:, 1:])
    with pytest.raises(analysis.AnalysisError, match="prevalence"):
        analysis.calibration_curve(model)


def test_calibration_matches_a_spline_in_rms(diabetes):
    curve = analysis.calibration_curve(*diabetes)
    expected = [  # glm(y ~ rcs(eta, knots)), with Wald limits
        [0.0120546825, 0.00197044425, 2.79892436e-05, 0.122240154],
        [0.4980428038, 0.55923915940, 0.457477049, 0.656255889],
        [0.9939490499, 0.90436252547, 0.569380375, 0.985428480],
    ]
    assert_allclose(curve.iloc[[0, 49, 99]], expected, atol=5e-4)
    assert sum(curve.attrs["histogram"][1]) == pytest.approx(1)


def test_calibration_finds_a_bend():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 50_000)
    model = analysis.fit("y ~ x", pd.DataFrame({"x": x, "y": rng.binomial(1, special.expit(x + 0.3 * x**2))}))
    curve = analysis.calibration_curve(model)
    at = (special.logit(curve["predicted"]) - model.params["Intercept"]) / model.params["x"]
    assert_allclose(curve["observed"], special.expit(at + 0.3 * at**2), atol=0.025)
    assert (curve["observed"] - curve["predicted"]).abs().max() > 0.08


@pytest.mark.parametrize("terms", ["g", "g + x"])
def test_counts_equal_the_expanded_data(study, expand, terms):
    counted, expanded = (
        analysis.fit(f"y ~ {terms}", study, counts="copies"),
        analysis.fit(f"y ~ {terms}", expand(study)),
    )
    for curve in (analysis.roc_curve, analysis.calibration_curve):
        assert_allclose(curve(counted), curve(expanded), atol=1e-7)
    assert analysis.calibration_curve(counted).attrs["smooth"] == (terms != "g")


def test_separated_predictions_are_shown_in_groups(study):
    curve = analysis.calibration_curve(analysis.fit("y ~ x", study), study.assign(y=(study["x"] > 0) * 1))
    assert not curve.attrs["smooth"]
    assert list(curve["observed"].iloc[[0, -1]]) == [0, 1]
    assert (curve["conf_low"] < curve["conf_high"]).all()
