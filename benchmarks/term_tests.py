"""Term tests, profile limits and the other questions of inference, against statsmodels.

Both sides start from a fitted model. statsmodels has no type II likelihood-ratio tests, so its side refits through
the formula interface; its profile takes Newton steps on each limit, with one such refit for each step.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import analysis
from analysis import Fit
from benchmarks.timing import Case

TERMS = ["region", "grade", "age", "dose", "smoke"]
RIGHT = " + ".join(TERMS)
QUICK = 0.005


def patients(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    region, grade = rng.integers(0, 5, rows), rng.integers(0, 3, rows)
    age, dose, smoke = rng.normal(50, 10, rows), rng.normal(size=rows), rng.integers(0, 2, rows)
    eta = -2 + 0.2 * region - 0.3 * grade + 0.03 * age + 0.5 * dose + 0.6 * smoke
    return pd.DataFrame(
        {
            "region": np.array(list("abcde"))[region],
            "grade": np.array(["high", "low", "mid"])[grade],
            "age": age,
            "dose": dose,
            "smoke": smoke,
            "ill": (rng.logistic(size=rows) < eta).astype(int),
            "score": eta + rng.normal(size=rows),
        }
    )


def anova_by_refits(full, data: pd.DataFrame) -> list[float]:
    formulas = ("ill ~ " + " + ".join(other for other in TERMS if other != term) for term in TERMS)
    return [2 * (full.llf - smf.logit(formula, data).fit(disp=0).llf) for formula in formulas]


def profile_by_refits(full) -> np.ndarray:
    """Each refit holds one column as an offset, and starts from the full fit."""
    names = [f"x{j}" for j in range(len(full.params))]
    frame = pd.DataFrame(full.model.exog, columns=names).assign(ill=full.model.endog)
    params, errors, limits = full.params.to_numpy(), full.bse.to_numpy(), np.empty((len(names), 2))
    critical = stats.norm.ppf(0.975)
    for j, name in enumerate(names):
        formula = "ill ~ 0 + " + " + ".join(other for other in names if other != name)
        for side, sign in enumerate((-1, 1)):
            at, step = params[j] + sign * critical * errors[j], np.inf
            while abs(step) > 1e-3 * errors[j]:
                shift = full.cov_params().to_numpy()[j] / errors[j] ** 2 * (at - params[j])
                held = smf.logit(formula, frame, offset=at * frame[name]).fit(np.delete(params + shift, j), disp=0)
                step = (full.llf - critical**2 / 2 - held.llf) / (frame[name] @ held.resid_response)
                at += step
            limits[j, side] = at
    return limits


def fresh(results):
    """statsmodels' results without what they have cached, so that each turn does the work."""
    results = copy.copy(results)
    results._results = copy.copy(results._results)
    results._results._cache = {}
    return results


def statistics_of(results) -> list[float]:
    return [results.llf, results.llnull, results.aic, results.bic, results.prsquared]


def close(ours, theirs) -> bool:
    return np.allclose(np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float), rtol=1e-4, atol=1e-6)


def _cases(rows: int) -> Iterator[Case]:
    data = patients(rows)
    model, full = analysis.fit(f"ill ~ {RIGHT}", data), smf.logit(f"ill ~ {RIGHT}", data).fit(disp=0)
    small, less = analysis.fit("ill ~ region + age", data), smf.logit("ill ~ region + age", data).fit(disp=0)
    linear, ols = analysis.fit(f"score ~ {RIGHT}", data), smf.ols(f"score ~ {RIGHT}", data).fit()
    limits, both = ["conf_low", "conf_high"], "region[T.b] = 0, region[T.c] = 0"
    shown = ["llf", "llnull", "aic", "bic", "mcfadden_r2"]

    def case(name, ours, theirs, target=2.0):
        return Case(f"{name}, {rows:,} rows", ours, {"statsmodels": theirs}, target, close, QUICK * (target == 2))

    yield case(
        "anova",
        lambda: analysis.anova(model)["statistic"],
        lambda: anova_by_refits(full, data),
        5 if rows < 1e4 else 30,
    )
    yield case(
        "profile limits",
        lambda: analysis.coefficients(model, interval="profile")[limits],
        lambda: profile_by_refits(full),
        5,
    )
    yield case(
        "gaussian anova", lambda: analysis.anova(linear)["statistic"], lambda: sm.stats.anova_lm(ols, typ=2)["F"][:-1]
    )
    yield case(
        "coefficients",
        lambda: analysis.coefficients(Fit(replace(model._model)))[limits],
        lambda: fresh(full).conf_int(),
    )
    yield case(
        "predictions",
        lambda: analysis.predictions(model, data)[limits],
        lambda: full.get_prediction(data).summary_frame().iloc[:, -2:],
    )
    yield case(
        "predictions of the fitted rows",
        lambda: analysis.predictions(model)[limits],
        lambda: full.get_prediction().summary_frame().iloc[:, -2:],
    )
    yield case(
        "fit_statistics",
        lambda: analysis.fit_statistics(Fit(replace(model._model)))[shown],
        lambda: statistics_of(fresh(full)),
    )
    yield case(
        "lr_test",
        lambda: analysis.lr_test(small, model)["statistic"],
        lambda: 2 * (fresh(full).llf - fresh(less).llf),
    )
    yield case(
        "wald_test",
        lambda: analysis.wald_test(model, both)["statistic"],
        lambda: full.wald_test(both, scalar=True).statistic,
    )
    yield case(
        "contrast",
        lambda: analysis.contrast(model, "dose - smoke")[limits],
        lambda: full.t_test("dose - smoke").conf_int(),
    )


def _wide_anova(rows: int, columns: int) -> Case:
    names = [f"x{j}" for j in range(columns)]
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns + 1)), columns=["y", *names])
    formula = "y ~ " + " + ".join(names)
    model, ols = analysis.fit(formula, data), smf.ols(formula, data).fit()
    return Case(
        f"gaussian anova, {rows:,} rows, {columns} terms",
        ours=lambda: analysis.anova(model)["statistic"],
        peers={"statsmodels": lambda: sm.stats.anova_lm(ols, typ=2)["F"][:-1]},
        agree=close,
    )


def cases() -> Iterator[Case]:
    for rows in (500, 50_000):
        yield from _cases(rows)
    yield from (
        case for case in _cases(1_000_000) if case.name.startswith(("predictions", "fit_statistics", "lr_test"))
    )
    yield _wide_anova(5_000, 100)
