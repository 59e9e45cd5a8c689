"""The log and identity links reach the maximum over the feasible region, as scipy's constrained optimiser finds it."""

import warnings

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import analysis

FORMULAS = ["a", "a + b", "a + c + g", "g * b", "a + I(a**2) + b", "C(g, Sum) + c"]


def draw(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(20, 250)
    data = pd.DataFrame({"a": rng.uniform(-1, 1, size), "b": rng.integers(0, 2, size), "c": rng.integers(0, 4, size)})
    data["g"] = rng.permutation(np.resize(list("pqqrr"), size))
    eta = (data.iloc[:, :3] - [0, 0.5, 1.5]) @ rng.normal(size=3) * rng.choice([0.7, 3, 6, 12]) + rng.normal()
    data["y"] = rng.binomial(1, special.expit(eta))
    return (
        (["log", "identity"][seed % 2], rng.choice(FORMULAS), data) if data["y"].nunique() > 1 else draw(seed + 10**6)
    )


def best_feasible(link, x, y):
    """The log-likelihood at SLSQP's solution, drawn towards the start until it is strictly feasible."""

    def risk(beta):
        return np.exp(x @ beta) if link == "log" else x @ beta

    def loss(beta):
        p = np.clip(risk(beta), 1e-12, 1 - 1e-12)
        return -(y @ np.log(p) + (1 - y) @ np.log1p(-p)), -x.T @ ((y - p) / (1 - p) / (1 if link == "log" else p))

    start = np.eye(x.shape[1])[0] * (np.log(y.mean()) if link == "log" else y.mean())
    region = optimize.LinearConstraint(np.unique(x, axis=0), *((-np.inf, 0) if link == "log" else (0, 1)))
    with warnings.catch_warnings(action="ignore"):
        beta = optimize.minimize(loss, start, jac=True, method="SLSQP", constraints=region, tol=1e-13).x
        for share in (0, *10.0 ** np.arange(-12, 1)):
            p = risk(beta + share * (start - beta))
            if ((p >= 0) & (p <= 1)).all():
                break
        return (special.xlogy(y, p) + special.xlog1py(1 - y, -p)).sum()


def check(seed):
    """Whether the fit lies on the boundary, and by how much its log-likelihood beats scipy's."""
    link, formula, data = draw(seed)
    model, y = analysis.fit(f"y ~ {formula}", data, link=link), data["y"].to_numpy()
    risks, codes = model.predict(), {finding.code for finding in model.findings}
    assert risks.between(0, 1).all(), seed
    assert "not-converged" not in codes, seed
    assert_allclose(model.llf, (special.xlogy(y, risks) + special.xlog1py(1 - y, -risks)).sum(), atol=1e-6)
    assert ("boundary" in codes) == risks.isin([1] if link == "log" else [0, 1]).any(), seed
    lead = model.llf - best_feasible(link, np.asarray(patsy.dmatrix(formula, data)), y)
    assert lead > -1e-6, seed
    return "boundary" in codes, lead


@pytest.mark.parametrize("count", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_no_feasible_solution_is_more_likely(count):
    on_boundary, leads = np.array([check(seed) for seed in range(count)]).T
    assert 0.3 < on_boundary.mean() < 0.7
    assert np.median(leads) < 1e-6  # scipy does find the maximum, so the comparison can fail


@pytest.mark.parametrize("options", [{}, {"cov": "HC0"}, {"ridge": 0.1}])
def test_a_coefficient_that_the_boundary_holds_has_no_standard_error(options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.resize(list("abc"), 300), "x": rng.normal(size=300), "y": rng.binomial(1, 0.3, 300)})
    data.loc[data["g"] == "c", "y"] = 0  # a risk of 0 at every x leaves the slope no room
    model = analysis.fit("y ~ g + x", data, link="identity", **options)
    assert_allclose(model.params["x"], 0, atol=1e-9)
    assert list(model.bse.isna()) == [False, False, False, True]


def test_an_offset_that_leaves_no_feasible_point_is_refused(births):
    with pytest.raises(analysis.AnalysisError, match="inside"):
        analysis.fit("low ~ smoke", births, link="identity", offset="age")
