"""Marginal effects and level contrasts, against statsmodels, the package marginaleffects, and our own fit."""

import time
from collections.abc import Iterator
from functools import partial

import marginaleffects
import numpy as np
import statsmodels.formula.api as smf

import analysis
from benchmarks.jobs import JOBS, simulated
from benchmarks.timing import Case


def _same_slope(ours, theirs) -> bool:
    """statsmodels moves each indicator alone, so only the slopes can be compared."""
    slopes = theirs.margeff if hasattr(theirs, "margeff") else theirs["estimate"].to_numpy()
    return np.isclose(slopes, ours["estimate"].iloc[-1], rtol=1e-3).any()


def cases() -> Iterator[Case]:
    for rows in (500, 50_000):
        job = simulated(rows, (5, 3), 4)
        data = job.data.astype(dict.fromkeys(job.factors, "category"))
        formula = "y ~ " + " + ".join(job.factors + job.numbers)
        ours, theirs = analysis.fit(formula, data), smf.logit(formula, data).fit(disp=0)
        name, run = f"marginal_effects, {rows:,} rows", partial(analysis.marginal_effects, ours)
        peer = {"statsmodels": partial(theirs.get_margeff, dummy=True)}
        yield Case(name, run, peer, 2, _same_slope, quick=0.005)
        yield Case(name, run, {"marginaleffects": partial(marginaleffects.avg_slopes, theirs)}, 10, _same_slope)
        means = partial(marginaleffects.avg_predictions, theirs, variables="g0", by="g0")
        yield Case(f"level_means, {rows:,} rows", partial(analysis.level_means, ours, "g0"), {"marginaleffects": means})
    large = {"mixed": lambda: simulated(1_000_000, (5, 3), 4), "dense": JOBS["dense"], "levels": JOBS["levels"]}
    for name, make in large.items():
        job = make()
        fit = partial(analysis.fit, job.formula, job.data)
        run = partial(analysis.marginal_effects, fit())
        yield Case(f"marginal_effects, a million rows, {name}", run, {"one fit": fit}, 1 / 3)
    job = simulated(300_000, (100, 4), 3)
    fit = partial(analysis.fit, job.formula, job.data)
    run = partial(analysis.level_contrasts, fit(), "g0")
    yield Case("level_contrasts, 100 levels, 300,000 rows", run, {"one fit": fit}, 1 / 5)
    yield from _population_intervals()


def _population_intervals() -> Iterator[Case]:
    """Limits for the population may cost at most twice those for fixed rows."""
    job = simulated(300_000, (5, 3), 4)
    random, fixed = (analysis.fit(job.formula, job.data, covariates=kind) for kind in ("random", "fixed"))
    for ask, arguments in ((analysis.marginal_effects, ()), (analysis.risk_effects, ("g1",))):
        name = f"{ask.__name__} for the population, 300,000 rows"
        peer = {"fixed rows": partial(ask, fixed, *arguments)}
        yield Case(name, partial(ask, random, *arguments), peer, 1 / 2, clock=time.process_time)
