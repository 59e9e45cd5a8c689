"""Conditional logistic regression: a DataFrame in, coefficients and standard errors out."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from statsmodels.discrete.conditional_models import ConditionalLogit

import analysis
from benchmarks.timing import Case

NUMBERS = [f"x{j}" for j in range(4)]


def simulated(sets: int, size: int, cases: int) -> pd.DataFrame:
    rng = np.random.default_rng(sets)
    rows = sets * size
    data = pd.DataFrame(rng.normal(size=(rows, len(NUMBERS))), columns=NUMBERS)
    data["set"] = rng.permutation(rows) % sets
    liability = data[NUMBERS].sum(axis=1) / 4 + rng.gumbel(size=rows)
    return data.assign(y=(liability.groupby(data["set"]).rank() > size - cases).astype(int))


def ours(data: pd.DataFrame) -> tuple:
    model = analysis.fit("y ~ " + " + ".join(NUMBERS), data, matched="set")
    return model.llf, model.bse


def conditional_logit(data: pd.DataFrame, method: str) -> tuple:
    results = ConditionalLogit(data["y"], data[NUMBERS], groups=data["set"]).fit(method=method)
    return results.llf, results.bse


def same_likelihood(first: tuple, second: tuple) -> bool:
    return bool(np.isclose(first[0], second[0], rtol=1e-6))


def cases() -> Iterator[Case]:
    for sets, size, n_cases in ((4_000, 5, 1), (100, 30, 10)):
        data = simulated(sets, size, n_cases)
        peers = {f"ConditionalLogit {each}": partial(conditional_logit, data, each) for each in ("bfgs", "newton")}
        yield Case(
            f"{sets:,} sets matched {n_cases}:{size - n_cases}", partial(ours, data), peers, 30.0, same_likelihood
        )
    yield Case("10 sets matched 10,000:10,000", partial(ours, simulated(10, 20_000, 10_000)), quick=3.0)
