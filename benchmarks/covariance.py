"""What the default standard errors cost, from the data to the table of coefficients, against model-based ones.

A target of 0.5x allows twice the time of `cov="model"`, and 0.2x allows five plain fits.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import analysis
from benchmarks.jobs import simulated
from benchmarks.timing import Case

ROWS = 300_000
CLUSTERS = 2_000
STRATA = 500
SHAPES = [((4, 4), 3), ((10, 6, 4), 12), ((), 19), ((120,), 5)]  # the levels of each factor, and the numbers
MOST_COLUMNS_WITH_TARGET = 30


def _table(formula: str, data: pd.DataFrame, expected: str, **options: Any) -> pd.DataFrame:
    model = analysis.fit(formula, data, **options)
    assert model.cov == expected, f"{formula} has {model.cov} errors"
    return analysis.coefficients(model)


def _cases(levels: tuple[int, ...], numbers: int) -> Iterator[Case]:
    job = simulated(ROWS, levels, numbers)
    rng = np.random.default_rng(0)
    x = job.data["x0"]
    sizes = rng.lognormal(0, 0.5, CLUSTERS)
    data = job.data.assign(
        unequal=x + rng.normal(0, np.exp(x / 2)),
        count=rng.poisson(np.exp(x / 2)),
        overdispersed=rng.poisson(np.exp(x / 2) * rng.gamma(1, 1, ROWS)),
        equal_clusters=rng.integers(0, CLUSTERS, ROWS),
        unequal_clusters=rng.choice(CLUSTERS, ROWS, p=sizes / sizes.sum()),
        stratum=rng.integers(0, STRATA, ROWS),
        unit=rng.integers(0, CLUSTERS // STRATA, ROWS),
    )
    columns = 1 + numbers + sum(levels) - len(levels)
    has_target = columns <= MOST_COLUMNS_WITH_TARGET

    def case(name: str, outcome: str, family: str, expected: str, target: float, **options: Any) -> Case:
        table = partial(_table, outcome + job.formula.removeprefix("y"), data, family=family)
        return Case(
            f"{columns} columns, {family}, {name}",
            ours=partial(table, expected, **options),
            peers={'cov="model"': partial(table, "model", cov="model")},
            target=target if has_target else 0,
        )

    yield case("model kept", "latent", "gaussian", "model", 0.5)
    yield case("switched", "unequal", "gaussian", "CR2", 0.5)
    yield case("model kept", "count", "poisson", "model", 0.5)
    yield case("switched", "overdispersed", "poisson", "CR2", 0.5)
    for outcome, family in [("latent", "gaussian"), ("y", "binomial")]:
        for kind in ("equal", "unequal"):
            yield case(f"{CLUSTERS:,} {kind} clusters", outcome, family, "CR2", 0.2, cluster=f"{kind}_clusters")
    yield case(
        f"{CLUSTERS:,} units in {STRATA} strata", "y", "binomial", "survey", 0.2, strata="stratum", cluster="unit"
    )
    yield case(f"rows in {STRATA} strata", "y", "binomial", "survey", 0.2, strata="stratum")


def cases() -> Iterator[Case]:
    for levels, numbers in SHAPES:
        yield from _cases(levels, numbers)
