"""Firth's logistic regression with profile limits, from the data, against the package firthmodels.

Our table always has the penalised likelihood-ratio p-values too. firthmodels is timed without them, both as it
installs and with its optional numba backend. It takes no formulas, so it is given the numeric matrix ready made.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from firthmodels import FirthLogisticRegression
from threadpoolctl import ThreadpoolController

import analysis
from benchmarks.timing import Case

BLAS = ThreadpoolController()


def _case(rows: int, columns: int, backend: str) -> Case:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    x[:, ::2] = x[:, ::2] > 0.5
    y = (rng.logistic(size=rows) < -1.5 + x @ rng.normal(0, 0.5, columns)).astype(int)
    names = [f"x{j}" for j in range(columns)]
    data, formula = pd.DataFrame(x, columns=names).assign(y=y), "y ~ " + " + ".join(names)

    def theirs() -> np.ndarray:
        model = FirthLogisticRegression(backend=backend).fit(x, y)
        return np.roll(model.conf_int(method="pl"), 1, axis=0)  # its intercept is last

    def on_one_thread() -> np.ndarray:
        with BLAS.limit(limits=1):
            return theirs()

    return Case(
        f"{rows:,} rows, {columns} columns, {backend} backend",
        ours=lambda: analysis.coefficients(analysis.fit(formula, data, penalty="firth")),
        peers={"firthmodels": theirs, "with BLAS on one thread": on_one_thread},
        agree=lambda table, limits: np.allclose(table[["conf_low", "conf_high"]], limits, atol=1e-3),
    )


def cases() -> Iterator[Case]:
    for rows in (200, 25_000):
        for columns in (5, 12):
            yield from (_case(rows, columns, backend) for backend in ("numpy", "numba"))
