"""Outcomes with several categories: a DataFrame in, coefficients and standard errors out.

A peer counts only where it reaches our log-likelihood. scikit-learn gives no standard errors.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

import analysis
from benchmarks.timing import Case

NUMBERS = [f"x{j}" for j in range(4)]
FORMULA = "y ~ g + " + " + ".join(NUMBERS)
OUTCOMES = 4


def simulated(rows: int, family: str) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    x, codes = rng.normal(size=(rows, len(NUMBERS))), rng.integers(0, 5, rows)
    scores = x @ rng.normal(0, 0.5, (len(NUMBERS), OUTCOMES)) + rng.normal(0, 0.4, (5, OUTCOMES))[codes]
    if family == "ordinal":
        y = np.digitize(scores[:, 0] + rng.logistic(size=rows), np.linspace(-1, 1, OUTCOMES - 1))
    else:
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return pd.DataFrame(x, columns=NUMBERS).assign(g=np.array(list("abcde"))[codes], y=y)


def ours(data: pd.DataFrame, family: str) -> tuple:
    model = analysis.fit(FORMULA, data, family=family)
    return lambda: model.llf, model.bse


def mnlogit(data: pd.DataFrame) -> tuple:
    results = smf.mnlogit(FORMULA, data).fit(disp=0)
    return lambda: results.llf, results.bse


def scikit_learn(data: pd.DataFrame, solver: str) -> tuple:
    x, y = pd.get_dummies(data[["g", *NUMBERS]], drop_first=True).to_numpy(float), data["y"].to_numpy()
    model = LogisticRegression(C=np.inf, solver=solver, tol=1e-5).fit(x, y)
    return lambda: model.predict_log_proba(x)[np.arange(len(y)), y].sum(), None


def ordered(data: pd.DataFrame, method: str) -> tuple:
    results = OrderedModel.from_formula(FORMULA, data, distr="logit").fit(method=method, disp=0)
    return lambda: results.llf, results.bse


def same_likelihood(first: tuple, second: tuple) -> bool:
    return bool(np.isclose(first[0](), second[0](), rtol=1e-6))


def cases() -> Iterator[Case]:
    for rows in (500, 25_000):
        data = simulated(rows, "multinomial")
        peers = {f"scikit-learn {each}": partial(scikit_learn, data, each) for each in ("newton-cholesky", "lbfgs")}
        peers["MNLogit"] = partial(mnlogit, data)
        yield Case(f"multinomial, {rows:,} rows", partial(ours, data, "multinomial"), peers, 2.0, same_likelihood)
        data = simulated(rows, "ordinal")
        peers = {f"OrderedModel {each}": partial(ordered, data, each) for each in ("bfgs", "newton")}
        target = 10.0 if rows == 500 else 30.0
        yield Case(f"ordinal, {rows:,} rows", partial(ours, data, "ordinal"), peers, target, same_likelihood)
