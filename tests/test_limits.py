"""Past a stated limit the refusal comes before the memory is spent; below it, large models work."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis import limits

MOST_BYTES = 500 * 2**20


def wide_table():
    rng, size = np.random.default_rng(0), 60_000
    levels = {"site": 20_000, "a": 100, "b": 100, "c": 4_000, "kind": 60, "many": limits.OUTCOME_LEVELS + 1, "y": 2}
    return pd.DataFrame({name: rng.integers(0, count, size) for name, count in levels.items()})


def sum_of(count, term="I(a + {})"):
    return " + ".join(map(term.format, range(count)))


TOO_LARGE = {
    "levels": ("y ~ C(site)", "limit is 5,000"),
    "levels under another coding": ("y ~ C(site, Poly)", "limit is 5,000"),
    "cells": ("y ~ C(a) * C(b)", "limit is 5,000"),
    "slopes by level": ("y ~ C(c) * a", "limit is 5,000"),
    "equations": ("C(kind) ~ C(c)", "limit is 5,000"),
    "spline": ("y ~ bs(site, df=20000)", "limit is 5,000"),
    "natural spline": ("y ~ cr(site, df=15000, constraints='center')", "limit is 5,000"),
    "degree": ("y ~ bs(site, knots=[], degree=20000)", "limit is 5,000"),
    "product of splines": ("y ~ bs(site, df=80):bs(c, df=80)", "limit is 5,000"),
    "tensor product": ("y ~ te(bs(site, df=80), bs(c, df=80))", "limit is 5,000"),
    "products": ("y ~ " + sum_of(40).replace(") + ", ") * "), "limit of 5,000"),
    "power": (f"y ~ ({sum_of(40)})**1000000", "limit of 5,000"),
    "pairs": (f"y ~ ({sum_of(110)})**2", "limit of 5,000"),
    "terms": ("y ~ " + sum_of(5100, "I(a+{})").replace(" ", ""), "limit of 5,000"),
    "outcomes": ("C(many) ~ a", "up to 100 values"),
    "characters": ("y ~ " + "a + " * 13_000 + "a", "limit is 50,000"),
    "nesting": ("y ~ I(" + "a+" * 20_000 + "a)", "cannot be"),
}


@pytest.mark.parametrize(("formula", "message"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_model_past_a_limit_is_refused_before_it_is_built(formula, message):
    data, fit = wide_table(), analysis.fit
    if len(formula) < 10_000:  # tracing would slow the parsing of a long formula tenfold
        tracemalloc.start()
    try:
        with pytest.raises(analysis.AnalysisError, match=message) as caught:
            fit(formula, data)
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
    assert len(str(caught.value)) < 1_000


def test_a_formula_of_more_terms_than_python_may_recurse_is_fitted():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1_300, 1_100)), rng.normal(size=1_300)
    data = pd.DataFrame(x).add_prefix("x")
    model = analysis.fit("y ~ 0 + " + " + ".join(data), pd.concat([data, pd.Series(y, name="y")], axis=1))
    np.testing.assert_allclose(model.params, np.linalg.solve(x.T @ x, x.T @ y), atol=1e-9)


def test_a_small_power_of_few_terms_is_expanded_at_once(births):
    assert len(analysis.fit("bwt ~ (age + lwt)**1000000000", births).params) == 4
