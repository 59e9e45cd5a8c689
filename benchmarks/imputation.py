"""Multiple imputation: a DataFrame with gaps in, pooled coefficients and standard errors out."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.imputation.mice import MICE, MICEData

import analysis
from benchmarks.timing import Case

NUMBERS = [f"x{j}" for j in range(4)]
FORMULA = "y ~ " + " + ".join(NUMBERS)
IMPUTATIONS = 20
SAME_WITHIN = 0.75  # standard errors, which leaves room for the Monte Carlo error of both sides


def simulated(rows: int) -> pd.DataFrame:
    """Three of four correlated numbers have gaps, which are commoner among the events."""
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.normal(size=(rows, len(NUMBERS))) + rng.normal(0, 0.5, (rows, 1)), columns=NUMBERS)
    y = (rng.logistic(size=rows) < data.sum(axis=1) / 4).astype(int)
    for name in NUMBERS[:3]:
        data[name] = data[name].mask(rng.random(rows) < 0.1 + 0.15 * y)
    return data.assign(y=y)


def ours(data: pd.DataFrame) -> tuple:
    model = analysis.fit(FORMULA, data, missing="impute", imputations=IMPUTATIONS)
    return model.params.to_numpy(), model.bse.to_numpy()


def statsmodels_mice(data: pd.DataFrame) -> tuple:
    results = MICE(FORMULA, sm.Logit, MICEData(data), fit_kwds={"disp": 0}).fit(n_imputations=IMPUTATIONS)
    return results.params, results.bse


def same_estimates(first: tuple, second: tuple) -> bool:
    return bool((np.abs(first[0] - second[0]) < SAME_WITHIN * first[1]).all())


def cases() -> Iterator[Case]:
    for rows in (500, 20_000):
        data = simulated(rows)
        peers = {"statsmodels MICE": partial(statsmodels_mice, data)}
        yield Case(f"{IMPUTATIONS} imputations, {rows:,} rows", partial(ours, data), peers, 2.0, same_estimates)
