"""An error or a mean that is zero only to rounding must not pass for knowledge."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import analysis

pytestmark = pytest.mark.filterwarnings("ignore::analysis.AnalysisWarning")

UNCERTAINTY = ["std_error", "p_value", "conf_low", "conf_high"]


def test_pair_that_differs_alike_in_every_cluster_has_no_error():
    first, third = np.random.default_rng(0).normal(size=(2, 25))
    data = pd.DataFrame({"arm": np.repeat(list("abc"), 25), "unit": np.tile(np.arange(25), 3)})
    model = analysis.fit("y ~ arm", data.assign(y=np.concatenate([first, first + 0.3, third])), cluster="unit")
    table = analysis.level_contrasts(model, "arm")
    assert_allclose(table.loc["b - a", "estimate"], 0.3)
    assert table.loc["b - a", UNCERTAINTY].isna().all()
    paired = (third - first).std(ddof=1) / 5
    assert_allclose(table.loc[["c - a", "c - b"], "std_error"], paired)


@pytest.mark.parametrize("factor", ["g", "C(g, Sum)", "C(g, Poly)"])
def test_levels_that_only_limits_tell_apart_differ_without_an_error(factor):
    # Among the treated, a has no events and b only events. The untreated share one risk, whatever their level.
    cells = {"t": [0, 0, 0, 1, 1, 1], "g": list("abcabc"), "ill": [3, 4, 5, 0, 10, 6], "n": 10}
    model = analysis.fit(f"ill ~ t + {factor}:t", pd.DataFrame(cells), trials="n")
    rows = (
        analysis.level_contrasts(model, "g").loc["b - a"],
        analysis.marginal_effects(model).loc[("g", "b - a")],
        analysis.risk_effects(model, "g").loc[("b - a", "risk_difference")],
    )
    for row in rows:
        assert_allclose(row["estimate"], 0.5)
        assert row[UNCERTAINTY].isna().all()


@pytest.mark.parametrize("cov", ["model", "HC1"])
@pytest.mark.parametrize("factor", ["g", "C(g, Sum)", "C(g, Poly)"])
def test_linear_probability_of_zero_gives_no_finite_ratio(factor, cov):
    cells = pd.DataFrame({"g": list("abbcc"), "ill": [0, 0, 1, 0, 1], "n": [7, 10, 3, 5, 6]})
    model = analysis.fit(f"ill ~ {factor}", cells, family="gaussian", counts="n", cov=cov)
    assert_allclose(analysis.risk_effects(model, "g").loc["b - a", "estimate"], [3 / 13, np.inf, np.inf])
