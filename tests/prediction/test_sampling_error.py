"""The limits of the AUC, and those of all metrics with few clusters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import analysis

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

TRAINING = pd.DataFrame({"y": [0, 0, 1, 0, 1, 0, 1, 1], "x": np.linspace(-4, 4, 8), "site": [*"abcdabcd"]})


def auc_of(events, others, level=0.95):
    data = pd.DataFrame({"x": [*events, *others], "y": [1] * len(events) + [0] * len(others)})
    return analysis.performance(analysis.fit("y ~ x", TRAINING), data, level=level).loc["auc"]


def test_auc_has_welchs_limits_on_the_logit_scale():
    rng = np.random.default_rng(0)
    events, others = rng.normal(1.5, size=12).round(1), rng.normal(size=40).round(1)
    wins = (events[:, None] > others) + (events[:, None] == others) / 2
    parts = np.array([wins.mean(axis=1).var(ddof=1) / 12, wins.mean(axis=0).var(ddof=1) / 40])
    auc, error, df = wins.mean(), parts.sum() ** 0.5, parts.sum() ** 2 / (parts**2 / [11, 39]).sum()
    on_logit = stats.t(df, special.logit(auc), error / (auc * (1 - auc)))
    expected = [auc, error, 2 * on_logit.cdf(0), *special.expit(on_logit.interval(0.95))]
    assert_allclose(auc_of(events, others).drop("statistic"), expected)


def test_auc_of_one_or_zero_has_limits():
    assert_allclose(auc_of(np.arange(1, 9), -np.arange(20))[["conf_low", "conf_high"]], [0.025 ** (1 / 8), 1])
    assert_allclose(auc_of([-3, -2, -1], np.arange(5))[["p_value", "conf_low"]], [0.25, 0])


SCORES = st.lists(st.integers(-3, 3), min_size=2, max_size=12)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SCORES, SCORES, st.integers(0, 5), st.sampled_from([0.5, 0.8, 0.95]))
def test_p_value_and_limits_of_an_auc_agree(events, others, gap, level):
    row = auc_of(np.add([*events, 0.5], gap), others, level)
    assert 0 <= row["conf_low"] <= row["estimate"] <= row["conf_high"] <= 1
    assert (row["p_value"] < 1 - level - 1e-12) == (not row["conf_low"] - 1e-12 <= 0.5 <= row["conf_high"] + 1e-12)


@pytest.fixture
def clustered():
    rng = np.random.default_rng(1)
    site = np.repeat(np.arange(6), [5, 8, 12, 20, 30, 60])
    x = rng.normal(size=len(site))
    return pd.DataFrame({"x": x, "y": (x + rng.normal(size=6)[site] > rng.logistic(size=len(x))) * 1, "site": site})


def test_mean_loss_has_the_limits_of_a_regression_on_a_constant(clustered):
    model = analysis.fit("y ~ x", TRAINING, cluster="site", cov="CR2")
    loss = clustered.assign(loss=(clustered["y"] - model.predict(clustered)) ** 2)
    expected = analysis.coefficients(analysis.fit("loss ~ 1", loss, family="gaussian", cluster="site", cov="CR2"))
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    assert_allclose(analysis.performance(model, clustered).loc["brier", columns], expected.iloc[0][columns], rtol=1e-6)


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_one_cluster_gives_no_errors(clustered, cov):
    model = analysis.fit("y ~ x", TRAINING, cluster="site", cov=cov)
    table = analysis.performance(model, clustered.assign(site=0))
    assert table["estimate"].notna().all()
    assert table[["std_error", "p_value", "conf_low", "conf_high"]].isna().all(axis=None)
