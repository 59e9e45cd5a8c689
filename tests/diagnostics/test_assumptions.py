"""An assumption is doubted only where the departure is both clear, among all the tests made, and material."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from statsmodels.stats.multitest import multipletests

import analysis
from analysis.diagnostics.assumptions import Verdict, check_assumptions, departure, holm_cutoff
from tests.inside import inner

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")
MILLION = 1_000_000


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(1e-6, 0.07), min_size=1, max_size=8))
def test_cutoff_rejects_what_holm_rejects(p_values):
    adjusted = multipletests(p_values, method="holm")[1]
    assert [p < holm_cutoff(p_values) for p in p_values] == (adjusted < 0.05).tolist()


def bent(size):
    """A million rows whose log odds lie off their best line by `size`, as a root mean square."""
    x = np.linspace(-1, 1, 9)
    curve = (x**2 - (x**2).mean()) / (x**2).std()
    risk = expit(-1 + 0.2 * x + size * curve)
    counts = np.rint(np.concatenate([1 - risk, risk]) * MILLION / 9)
    return pd.DataFrame({"x": np.tile(x, 2), "y": np.repeat([0, 1], 9), "n": counts})


@pytest.mark.parametrize("options", [{}, {"cov": "HC0"}, {"link": "probit"}])
@pytest.mark.parametrize(("size", "verdict"), [(0.02, Verdict.IMMATERIAL), (0.3, Verdict.DOUBTED)])
def test_bend_is_measured_in_log_odds_whatever_the_rows(size, verdict, options):
    model = inner(analysis.fit("y ~ x", bent(size), counts="n", **options))
    found = check_assumptions(model, ["x"]).linearity["x"]
    assert found.test.p_value < 1e-6
    assert found.verdict is verdict
    assert departure(model, found.test) == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize("cov", ["model", "HC0"])
def test_bend_of_a_mean_is_measured_in_residual_standard_deviations(cov):
    x = np.repeat([-1.0, 0, 1], 200)
    data = pd.DataFrame({"x": x, "y": 5 * x + 3 * x**2 + np.tile([-2, 2], 300)})
    model = inner(analysis.fit("y ~ x", data, cov=cov))
    assert departure(model, check_assumptions(model, ["x"]).linearity["x"].test) == pytest.approx(3 * (x**2).std() / 2)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_bend_of_overdispersed_counts_is_measured_in_log_means(family):
    rng = np.random.default_rng(0)
    x = np.repeat([-1.0, 0, 1], 2000)
    mean = np.exp(4 + 0.2 * x**2 / (x**2).std())
    model = inner(
        analysis.fit("y ~ x", pd.DataFrame({"x": x, "y": rng.poisson(rng.gamma(2, mean / 2))}), family=family)
    )
    assert departure(model, check_assumptions(model, ["x"]).linearity["x"].test) == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize(("ratio", "verdict"), [(1.01, Verdict.IMMATERIAL), (1.4, Verdict.DOUBTED)])
def test_dispersion_of_a_million_rows(ratio, verdict):
    # The mean is 4, and the variance is 16 times the share of counts at 0 and 8.
    ends = round(MILLION * ratio / 8)
    data = pd.DataFrame({"y": [0, 4, 8], "n": [ends, MILLION - 2 * ends, ends]})
    found = check_assumptions(
        inner(analysis.fit("y ~ 1", data, counts="n", family="poisson", cov="model")), []
    ).variance
    assert found.dispersion.ratio == pytest.approx(ratio, rel=1e-4)
    assert found.verdict is verdict


@pytest.mark.parametrize("options", [{}, {"cov": "HC0"}])
@pytest.mark.parametrize(("gap", "verdict"), [(0.03, Verdict.IMMATERIAL), (0.5, Verdict.DOUBTED)])
def test_unequal_slopes_of_a_million_rows(gap, verdict, options):
    shares = [np.diff([0, *expit(cuts), 1]) for cuts in ([-0.7, 0.7], [-1.2, 0.2 + gap])]
    data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3] * 2, "n": np.rint(np.ravel(shares) * MILLION / 2)})
    model = inner(analysis.fit("y ~ arm", data, counts="n", family="ordinal", **options))
    found = check_assumptions(model, []).equal_slopes
    assert found.p_value < 1e-6
    assert found.verdict is verdict


@pytest.mark.slow
def test_five_sound_lines_raise_a_false_alarm_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(500):
        data = pd.DataFrame(rng.normal(size=(400, 5)), columns=[*"abcde"])
        data["y"] = rng.binomial(1, expit(0.3 * data.sum(axis=1)))
        checked = check_assumptions(inner(analysis.fit("y ~ a + b + c + d + e", data, engine="irls")), [*"abcde"])
        alarms.append(any(found.verdict is Verdict.DOUBTED for found in checked.linearity.values()))
    assert 0.02 < np.mean(alarms) < 0.08, np.mean(alarms)
