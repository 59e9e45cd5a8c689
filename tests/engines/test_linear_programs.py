"""A linear program that fails is never taken for "no separation" or for "no feasible start"."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import analysis
from analysis.errors import AnalysisError

# Only the rows with a = 1 are separated. The last two nearly are, which leaves it to a linear program to decide.
SEPARATED = pd.DataFrame({"a": [1, 1, 0, 0, 0, 0], "b": [0, 0, 0, 0, 1, 1], "y": [1, 1, 0, 1, 0, 1]}).assign(
    w=[1, 1, 1, 1, 1e-13, 1e-13]
)
OFFSET_TOO_HIGH = pd.DataFrame({"y": [0, 1, 0, 0, 1, 1], "shift": np.linspace(0, 0.9, 6), "x": [0, 1, 2, 3, 4, 5]})
CASES = {
    "predicted perfectly": lambda: analysis.fit("y ~ a + b", SEPARATED, weights="w"),
    "can lie inside": lambda: analysis.fit("y ~ x", OFFSET_TOO_HIGH.assign(y=[1, 1, 1, 0, 1, 1]), **IDENTITY),
}
IDENTITY = {"link": "identity", "offset": "shift"}


def failing(methods):
    solve = optimize.linprog

    def linprog(costs, method, **program):
        if method in methods:
            return optimize.OptimizeResult(x=np.zeros(len(costs)), status=4, message="Numerical difficulties.")
        return solve(costs, method=method, **program)

    return linprog


@pytest.mark.parametrize("purpose", CASES)
def test_a_failure_is_an_error_that_says_so(purpose, monkeypatch):
    monkeypatch.setattr(optimize, "linprog", failing({"highs", "highs-ipm"}))
    with pytest.raises(AnalysisError, match=f"{purpose}.* failed: Numerical difficulties"):
        CASES[purpose]()


@pytest.mark.parametrize("purpose", CASES)
def test_another_method_is_tried_first(purpose, monkeypatch):
    expected = CASES[purpose]().params
    monkeypatch.setattr(optimize, "linprog", failing({"highs"}))
    np.testing.assert_allclose(CASES[purpose]().params, expected, atol=1e-6)
