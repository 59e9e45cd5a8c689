"""The conditional likelihood against its definition, and its separation against a linear program on every pair."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import analysis
from analysis.engines.groups.subsets import set_terms
from analysis.rows.groups import Groups
from analysis.rows.threads import computing


def by_listing_every_choice(eta, y, x):
    """One set's log-likelihood, score and information."""
    choices = np.array(list(combinations(range(len(y)), int(y.sum()))))
    chances = special.softmax(eta[choices].sum(axis=1))
    totals = x.T[choices].sum(axis=1)
    deviations = totals - chances @ totals
    loglik = y @ eta - special.logsumexp(eta[choices].sum(axis=1))
    return loglik, x @ y - chances @ totals, deviations.T * chances @ deviations


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1.0, 10.0, 1000.0]), st.booleans())
def test_the_likelihood_is_that_of_listing_every_choice_of_cases(seed, spread, one_case):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 7, 4)
    cases = np.ones(4, int) if one_case else rng.integers(1, sizes)
    y = np.concatenate([rng.permutation(size) < own for size, own in zip(sizes, cases)]).astype(float)
    codes = np.repeat(np.arange(4), sizes)
    count = np.where(one_case & (y > 0), 1, rng.integers(1, 3, len(y)))
    x = rng.normal(size=(2, len(y)))
    eta = spread * rng.normal(size=len(y))
    with computing():
        found = set_terms(Groups.of(codes), eta, y, count.astype(float), x)
    copies = [np.repeat(np.flatnonzero(codes == code), count[codes == code]) for code in range(4)]
    loglik, score, information = map(sum, zip(*(by_listing_every_choice(eta[at], y[at], x[:, at]) for at in copies)))
    assert_allclose(found.loglik, loglik, rtol=1e-11)
    assert_allclose(x @ found.residuals, score, atol=1e-10)
    assert_allclose(found.information, information, atol=1e-10)


@pytest.mark.parametrize("cells", [(30, 70, 15, 85), (3, 20_000, 9, 150_000), (40_000, 60_000, 35_000, 65_000)])
def test_one_large_set_gives_the_conditional_odds_ratio_of_its_table(cells):
    table = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": cells, "set": "all"})
    model = analysis.fit("y ~ x", table, counts="n", matched="set")
    a, b, c, d = cells
    exposed_cases = np.arange(max(0, a - d), min(a + b, a + c) + 1)
    log_ways = stats.hypergeom.logpmf(exposed_cases, a + b + c + d, a + b, a + c)
    chances = special.softmax(log_ways + (exposed_cases - a) * model.params["x"])
    variance = chances @ (exposed_cases - a) ** 2
    assert abs(chances @ (exposed_cases - a)) < 1e-7 * variance**0.5
    assert_allclose(model.bse["x"], variance**-0.5, rtol=1e-7)
    ways = sum(special.gammaln(n + 1) for n in (a + b, c + d)) - special.gammaln(np.add(cells, 1)).sum()
    assert_allclose(model.llf, np.log(chances[exposed_cases == a][0]) - ways, rtol=1e-9)


def limits_by_linear_program(data, columns):
    """For each coefficient, whether a direction that moves no control ahead of a case can raise it, and lower it."""
    pairs = data[data.y == 1].merge(data[data.y == 0], on="set")
    differences = np.column_stack([pairs[f"{name}_x"] - pairs[f"{name}_y"] for name in columns])
    zeros = np.zeros(len(pairs))

    def can_move(direction):
        return -optimize.linprog(-direction, -differences, zeros, bounds=(-1, 1)).fun > 1e-7

    return [(can_move(unit), can_move(-unit)) for unit in np.eye(len(columns))]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([(8, 2), (4, 4), (2, 14), (1, 30)]))
def test_just_the_coefficients_that_can_diverge_do(seed, shape):
    rng = np.random.default_rng(seed)
    sets, size = shape
    data = pd.DataFrame({"set": np.repeat(np.arange(sets), size), "x": rng.normal(size=sets * size).round(1)})
    data["a"] = rng.random(len(data)) < 0.15
    data["b"] = rng.random(len(data)) < 0.4
    data[["a", "b"]] = data[["a", "b"]].astype(float)
    liability = data.x * rng.choice([0, 1, 30]) + 3 * data.a + rng.logistic(size=len(data))
    data["y"] = (liability.groupby(data.set).rank() > size / 2).astype(int)
    model = analysis.fit("y ~ x + a + b", data, matched="set")
    kept = [name for name in ["x", "a", "b"] if name not in model.aliased]
    estimates = {(False, False): 0, (True, False): np.inf, (False, True): -np.inf, (True, True): np.nan}
    expected = [estimates[moves] for moves in limits_by_linear_program(data, kept)]
    assert_allclose(np.where(np.isfinite(model.params[kept]), 0, model.params[kept]), expected)
    assert "not-converged" not in {finding.code for finding in model.findings}


def test_a_level_without_cases_in_large_sets_leaves_the_fit_of_the_other_rows():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"set": np.arange(12_000) % 3, "x": rng.normal(size=12_000)})
    data["rare"] = (np.arange(12_000) < 7).astype(int)
    data["y"] = (rng.logistic(size=12_000) < data.x) & (data.rare == 0)
    model = analysis.fit("y ~ x + rare", data, matched="set")
    rest = analysis.fit("y ~ x", data[data.rare == 0], matched="set")
    assert model.params["rare"] == -np.inf
    assert_allclose([model.params["x"], model.bse["x"], model.llf], [rest.params["x"], rest.bse["x"], rest.llf])


def test_perfect_prediction_in_huge_sets_is_refused_with_the_limit():
    data = pd.DataFrame({"set": 0, "x": np.arange(4000.0), "y": np.arange(4000) >= 2000})
    with pytest.raises(analysis.AnalysisError, match="limit is 2,000,000"):
        analysis.fit("y ~ x", data, matched="set")
