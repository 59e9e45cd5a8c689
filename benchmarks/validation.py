"""Judging a fit: validation, performance, curves, influence and collinearity, beside statsmodels and scikit-learn.

Both sides start from a fitted model. The peers get their design matrix ready made.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
from scipy import special
from sklearn import calibration, metrics

import analysis
from benchmarks.timing import Case

NUMBERS = [f"x{j}" for j in range(6)]
FORMULA = "y ~ g + " + " + ".join(NUMBERS)
RESAMPLES = 200
QUICK = 0.005


def simulated(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.normal(size=(rows, len(NUMBERS))), columns=NUMBERS)
    codes = rng.integers(0, 4, rows)
    eta = -1 + data.to_numpy() @ np.linspace(-0.6, 0.6, len(NUMBERS)) + 0.3 * codes
    return data.assign(g=np.array(list("abcd"))[codes], y=(rng.logistic(size=rows) < eta).astype(int))


def judged(y: np.ndarray, eta: np.ndarray, *, own: bool = False) -> np.ndarray:
    """AUC, Brier score and calibration slope. On a fit's own rows the slope is 1, and needs no regression."""
    slope = 1.0 if own else sm.Logit(y, sm.add_constant(eta)).fit(disp=0).params[1]
    return np.array([metrics.roc_auc_score(y, eta), np.mean((y - special.expit(eta)) ** 2), slope])


def loop_of_refits(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    rng, gaps = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        rows = rng.integers(0, len(y), len(y))
        eta = x @ sm.Logit(y[rows], x[rows]).fit(disp=0).params
        gaps.append(judged(y[rows], eta[rows], own=True) - judged(y, eta))
    return np.mean(gaps, axis=0)


def same_optimism(ours: pd.DataFrame, theirs: np.ndarray) -> bool:
    names = ["auc", "brier", "calibration_slope"]
    errors = np.sqrt(2) * pd.Series(ours.attrs["monte_carlo_error"])[names]
    return bool((np.abs(ours["optimism"][names] - theirs) < 4 * errors).all())


def loop_of_simulations(results) -> np.ndarray:
    """Maximum likelihood only, since statsmodels has no Firth fit."""
    rng, x, risk = np.random.default_rng(0), results.model.exog, results.predict()
    fits = [sm.Logit(rng.binomial(1, risk), x).fit(disp=0).params for _ in range(RESAMPLES)]
    return np.mean(fits, axis=0) - results.params


def performance(results) -> list[float]:
    y, risk = results.model.endog, results.predict()
    rejections, _, _, hits = metrics.confusion_matrix(y, risk >= 0.5).ravel()
    eta = special.logit(risk)
    intercept = sm.Logit(y, np.ones(len(y)), offset=eta).fit(disp=0).params[0]
    return [(hits + rejections) / len(y), *judged(y, eta), intercept]


def influence(results) -> np.ndarray:
    found = results.get_influence()
    return np.column_stack(
        [found.hat_matrix_diag, found.cooks_distance[0], results.resid_pearson, results.resid_deviance]
    )


def recalibrated(results, y: np.ndarray, data: pd.DataFrame, coding: patsy.DesignInfo) -> float:
    eta = np.asarray(patsy.build_design_matrices([coding], data)[0]) @ results.params
    return sm.Logit(y, sm.add_constant(eta)).fit(disp=0).params[1]


def questions(rows: int) -> Iterator[Case]:
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    data = simulated(rows)
    outcome, matrix = patsy.dmatrices(FORMULA, data)
    y, x = np.ravel(outcome), np.asarray(matrix)
    model, results = analysis.fit(FORMULA, data), sm.GLM(y, x, sm.families.Binomial()).fit()
    names = ["accuracy", "auc", "brier", "calibration_slope", "calibration_intercept"]

    def case(name, peer, theirs, agree=None, *args):
        ours = partial(getattr(analysis, name), model, *args)
        return Case(f"{name}, {rows:,} rows", ours, {peer: theirs}, agree=agree, quick=QUICK)

    yield case(
        "performance",
        "scikit-learn and statsmodels",
        lambda: performance(results),
        lambda ours, theirs: np.allclose(ours["estimate"][names], theirs, atol=1e-6),
    )
    yield case(
        "roc_curve",
        "scikit-learn",
        lambda: metrics.roc_curve(y, results.predict()),
        lambda ours, theirs: np.isclose(ours.attrs["auc"], metrics.auc(*theirs[:2])),
    )
    yield case(
        "calibration_curve",
        "scikit-learn (ten bins)",
        lambda: calibration.calibration_curve(y, results.predict(), n_bins=10),
    )
    yield case("influence", "statsmodels", lambda: influence(results), partial(np.allclose, atol=1e-6))
    yield case("collinearity", "statsmodels", lambda: [variance_inflation_factor(x, j) for j in range(1, x.shape[1])])
    yield case(
        "recalibrate",
        "statsmodels",
        lambda: recalibrated(results, y, data, matrix.design_info),
        lambda ours, theirs: np.isclose(ours.correction.slope, theirs),
        data,
    )
    if rows > 25_000:
        return
    yield Case(
        f"validate, {RESAMPLES} resamples of {rows:,} rows",
        lambda: analysis.validate(model, RESAMPLES),
        {"a loop of statsmodels refits": lambda: loop_of_refits(y, x)},
        target=10.0,
        agree=same_optimism,
    )
    yield case(
        "simulate_bias",
        "a loop of statsmodels refits, without Firth",
        lambda: loop_of_simulations(results),
        lambda ours, theirs: (np.abs(ours["ml_bias"] - theirs) < 6 * ours["monte_carlo_error"]).all(),
        RESAMPLES,
    )


def cases() -> Iterator[Case]:
    for rows in (500, 25_000, 1_000_000):
        yield from questions(rows)
