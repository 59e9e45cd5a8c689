"""The negative binomial: a DataFrame in, coefficients, θ and standard errors out."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import analysis
from benchmarks.outcomes import FORMULA, NUMBERS, same_likelihood
from benchmarks.timing import Case

THETA = 1.5


def simulated(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, len(NUMBERS)))
    codes = rng.integers(0, 5, rows)
    mean = np.exp(0.5 + x @ rng.normal(0, 0.3, len(NUMBERS)) + rng.normal(0, 0.3, 5)[codes])
    y = rng.negative_binomial(THETA, THETA / (THETA + mean))
    return pd.DataFrame(x, columns=NUMBERS).assign(g=np.array(list("abcde"))[codes], y=y)


def ours(data: pd.DataFrame) -> tuple:
    model = analysis.fit(FORMULA, data, family="negative-binomial")
    return lambda: model.llf, model.bse


def statsmodels(data: pd.DataFrame, method: str) -> tuple:
    results = smf.negativebinomial(FORMULA, data).fit(method=method, maxiter=100, disp=0)
    return lambda: results.llf, results.bse


def cases() -> Iterator[Case]:
    for rows, target in ((500, 1.0), (200_000, 4.0)):
        data = simulated(rows)
        peers = {f"statsmodels {method}": partial(statsmodels, data, method) for method in ("bfgs", "newton")}
        yield Case(f"negative binomial, {rows:,} rows", partial(ours, data), peers, target, same_likelihood)
