"""The integrated likelihood against brute force, on data sets that are awkward for quadrature or for Newton."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import analysis
from analysis.engines.groups.intercepts import integrated
from analysis.engines.groups.intercepts.quadrature import Trapezoid

MODELS = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("ordinal", "logit"),
    ("gaussian", "identity"),
]
TROUBLES = ["pairs", "groups of one", "large variance", "no variance", "rare events"]


class Case(NamedTuple):
    data: pd.DataFrame
    family: str
    link: str

    def fit(self):
        return analysis.fit("y ~ x + a + (1 | g)", self.data, family=self.family, link=self.link)


def awkward(seed):
    rng = np.random.default_rng(seed)
    family, link = MODELS[seed % len(MODELS)]
    trouble = TROUBLES[seed % len(TROUBLES)]
    sizes = rng.integers(2, 9, rng.integers(12, 40))
    if trouble == "pairs":
        sizes = np.full(2 * len(sizes), 2)
    if trouble == "groups of one":
        sizes[rng.random(len(sizes)) < 0.7] = 1
        sizes[:3] = 6
    sd = {"large variance": rng.uniform(3, 6), "no variance": 0}.get(trouble, rng.uniform(0.3, 2))
    if family == "poisson":
        sd = min(sd, 3)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(g))
    eta = 0.5 * x + 0.5 * (g % 2) + rng.normal(0, sd, len(sizes))[g] - (3 if trouble == "rare events" else 0.3)
    if family == "binomial":
        y = (np.log(rng.random(len(g))) < log_risks(link, eta)[0]).astype(int)
        y[rng.choice(len(g), 2, replace=False)] = 0, 1
    elif family == "poisson":
        y = rng.poisson(np.exp(eta))
        y[rng.choice(len(g))] += 2
    elif family == "ordinal":
        y = np.digitize(eta + rng.logistic(size=len(g)), [-1, 0.5])
        y[rng.choice(len(g), 3, replace=False)] = 0, 1, 2
    else:
        y = rng.normal(eta)
    return Case(pd.DataFrame({"y": y, "x": x, "a": g % 2, "g": g}), family, link)


def log_risks(link, eta):
    """The logarithms of the risk and of its complement."""
    if link == "cloglog":
        hazard = np.exp(np.clip(eta, -600, 600))
        return np.log(-np.expm1(-hazard)), -hazard
    log_cdf = special.log_ndtr if link == "probit" else special.log_expit
    return log_cdf(eta), log_cdf(-eta)


def row_logliks(case, parameters, intercepts):
    """For the fit's `params` and each row's intercepts, (nodes, rows)."""
    y = case.data["y"].to_numpy()
    slopes = parameters[:2] if case.family == "ordinal" else parameters[1:3]
    eta = case.data[["x", "a"]].to_numpy() @ slopes + intercepts
    if case.family == "ordinal":
        cuts = np.array([-np.inf, *parameters[2:4], np.inf])
        lower = cuts[y] - eta
        upper = cuts[y + 1] - eta
        return special.log_expit(upper) + special.log_expit(-lower) + np.log(-np.expm1(cuts[y] - cuts[y + 1]))
    eta = eta + parameters[0]
    if case.family == "poisson":
        return y * eta - np.exp(np.minimum(eta, 600)) - special.gammaln(y + 1)
    return np.where(y == 1, *log_risks(case.link, eta))


def brute_force(case, parameters, points):
    """The log-likelihood of the `params` and then σ. Each group's fine grid is narrowed to where its mass is."""
    g = case.data["g"].to_numpy()
    starts = np.flatnonzero(np.diff(g, prepend=-1))

    def log_integrand(z):
        by_row = row_logliks(case, parameters, parameters[-1] * z[:, g])
        return np.add.reduceat(by_row, starts, axis=1) - z**2 / 2

    low = np.full(len(starts), -12.0)
    high = -low
    for _ in range(3):
        z = np.linspace(low, high, 41)
        heights = log_integrand(z)
        matters = heights >= heights.max(axis=0) - 25
        low = np.where(matters, z, np.inf).min(axis=0) - (z[1] - z[0])
        high = np.where(matters, z, -np.inf).max(axis=0) + (z[1] - z[0])
    z = np.linspace(low, high, points)
    return (special.logsumexp(log_integrand(z), axis=0) + np.log((z[1] - z[0]) / np.sqrt(2 * np.pi))).sum()


def gaussian_loglik(case, sd_between, sd_within, *, restricted):
    """From the whole covariance matrix, at the best coefficients."""
    data = case.data
    same_group = np.equal.outer(data["g"].to_numpy(), data["g"].to_numpy())
    root = np.linalg.cholesky(sd_between**2 * same_group + sd_within**2 * np.eye(len(data)))
    whitened = np.linalg.solve(root, np.column_stack([np.ones(len(data)), data[["x", "a", "y"]]]))
    x, y = whitened[:, :-1], whitened[:, -1]
    loglik = stats.norm.logpdf(y - x @ np.linalg.lstsq(x, y)[0]).sum() - np.log(root.diagonal()).sum()
    return loglik - np.linalg.slogdet(x.T @ x)[1] / 2 if restricted else loglik


def highest(loglik, starts):
    with np.errstate(all="ignore"):
        return max(-optimize.minimize(lambda at: -loglik(at), start, method="BFGS").fun for start in starts)


def check_gaussian(case):
    model = case.fit()
    ours = analysis.fit_statistics(model)[["group_sd", "residual_sd"]].to_numpy()
    starts = [ours + 0.1, [0.1, 2.0]]
    assert highest(lambda sds: gaussian_loglik(case, *sds, restricted=False), starts) == pytest.approx(
        model.llf, abs=1e-6
    )
    best = highest(lambda sds: gaussian_loglik(case, *sds, restricted=True), starts)
    assert best <= gaussian_loglik(case, *ours, restricted=True) + 1e-6


def check_unbounded(case):
    """A refusal is right only if the likelihood is higher at a vast σ than at moderate ones."""
    start = np.array([0, 0, -1, 1.0] if case.family == "ordinal" else [0, 0, 0.0])

    def profile(sd):
        return highest(lambda scaled: brute_force(case, np.append(scaled, 1) * sd, 1501), [start])

    assert profile(50) > max(profile(3), profile(15))


def check(seed):
    case = awkward(seed)
    if case.family == "gaussian":
        check_gaussian(case)
        return
    try:
        model = case.fit()
    except analysis.AnalysisError as error:
        assert "hardly varies" in str(error)
        check_unbounded(case)
        return
    codes = [finding.code for finding in model.findings]
    assert "not-converged" not in codes
    assert analysis.cross_check(model).status == "agrees"
    tolerance = 1e-6 * case.data["g"].nunique()
    sd = analysis.fit_statistics(model)["group_sd"]
    points = int(100 + 60 * sd)
    starts = [np.append([0, 0, -1, 1] if case.family == "ordinal" else [0, 0, 0], 1.0)]
    if "separation" not in codes:
        ours = np.append(model.params, sd)
        assert model.llf == pytest.approx(brute_force(case, ours, 20 * points), abs=tolerance)
        starts = [ours + np.append(np.zeros(len(model.params)), 0.5 + sd / 2)]
    assert highest(lambda at: brute_force(case, at, points), starts) <= model.llf + tolerance


@pytest.mark.parametrize("seed", [0, 2, 7, 9, 17, 28])
def test_a_few_awkward_data_sets(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(500))
def test_awkward_data_sets(seed):
    check(seed)


def test_more_nodes_move_no_estimate_by_a_thousandth_of_its_error(dataset, monkeypatch):
    """Laplace's approximation finds a standard deviation of 1.28 on these data, and seven nodes are too few."""
    children = dataset("mlmRev", "guImmun")
    formula = "immun ~ kid2p + mom25p + ord + ethn + momEd + husEd + momWork + rural + pcInd81 + (1 | mom)"
    model = analysis.fit(formula, children, event="Y")
    monkeypatch.setattr(integrated, "RULES", (Trapezoid(400),))
    exact = analysis.fit(formula, children, event="Y")
    assert (abs(model.params - exact.params) < 1e-3 * exact.bse).all()
    np.testing.assert_allclose(model.bse, exact.bse, rtol=1e-4)
    assert analysis.fit_statistics(model)["group_sd"] == pytest.approx(analysis.fit_statistics(exact)["group_sd"], 1e-5)
