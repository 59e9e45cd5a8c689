"""A random intercept: a DataFrame in, coefficients and standard errors out."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from statsmodels.formula.api import mixedlm

import analysis
from benchmarks.timing import Case

NUMBERS = [f"x{j}" for j in range(4)]
FIXED = "y ~ " + " + ".join(NUMBERS)


def simulated(family: str, rows: int, groups: int) -> pd.DataFrame:
    rng = np.random.default_rng(groups)
    data = pd.DataFrame(rng.normal(size=(rows, len(NUMBERS))), columns=NUMBERS)
    data["group"] = rng.integers(0, groups, rows)
    eta = data[NUMBERS].sum(axis=1) / 4 + rng.normal(-0.5, 0.8, groups)[data["group"]]
    outcomes = {
        "binomial": rng.logistic(size=rows) < eta,
        "poisson": rng.poisson(np.exp(eta)),
        "gaussian": rng.normal(eta),
    }
    return data.assign(y=outcomes[family])


def ours(data: pd.DataFrame, family: str) -> np.ndarray:
    model = analysis.fit(FIXED + " + (1 | group)", data, family=family)
    return np.array([model.params, model.bse])


def linear_mixed_model(data: pd.DataFrame) -> np.ndarray:
    results = mixedlm(FIXED, data, groups="group").fit()
    return np.array([results.fe_params, results.bse_fe])


def cases() -> Iterator[Case]:
    data = simulated("gaussian", 20_000, 500)
    peers = {"MixedLM": partial(linear_mixed_model, data)}
    yield Case(
        "gaussian, 500 groups of 40", partial(ours, data, "gaussian"), peers, agree=partial(np.allclose, rtol=1e-2)
    )
    for family in ("binomial", "poisson"):  # statsmodels has only approximate fits of these.
        for groups, size in ((5_000, 40), (50_000, 4)):
            data = simulated(family, groups * size, groups)
            yield Case(f"{family}, {groups:,} groups of {size}", partial(ours, data, family), quick=3.0)
