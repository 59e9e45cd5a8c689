"""Small-sample bias by simulation: the fit is taken for the truth, and outcomes are drawn from it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.engines.newton import Run
from analysis.errors import AnalysisError
from analysis.families.binomial import Binomial
from analysis.families.glm import GLM
from analysis.inference.replicates import SPENT, Replicator, check_repeats, patterns_of
from analysis.model.model import FittedModel
from analysis.model.question import question
from analysis.model.requirements import BIAS_SIMULATION
from analysis.rows.table import all_rows

_EXPLODED = 1e4  # a variance, against that at the truth; one that diverges reaches about 1 / SPENT


@question(*BIAS_SIMULATION.needs)
def simulate_bias(model: FittedModel, replicates: int = 1000, seed: int = 0) -> pd.DataFrame:
    """How far maximum likelihood and Firth's estimates stray at this sample size, if the fit were the truth.

    Each replicate keeps the predictors, draws independent outcomes from the fitted model, and is fitted both ways.
    The index is `term`, and the columns, on the scale of the link, are:

    - `fitted`: the coefficient taken for the truth.
    - `ml_bias`, `firth_bias`: the mean estimate less the truth. `ml_rmse`, `firth_rmse`: the root mean squared error.
    - `monte_carlo_error`: the standard error of `ml_bias`.
    - `separated`: the share of replicates in which the coefficient has no finite maximum-likelihood estimate. Those
      are left out of `ml_bias` and `ml_rmse`, which then understate the trouble.

    `attrs` holds `replicates`, `seed`, and `separated`: the share of replicates with any separation.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [28, 2, 12, 8]})
    >>> found = simulate_bias(analysis.fit("ill ~ smoke", table, counts="n"))
    >>> round(found.attrs["separated"], 1)  # no event among 30 non-smokers has the chance (28/30)**30
    0.1
    """
    check_repeats("replicates", replicates, seed)
    problem, solution = model.problem, model.source.solution
    if solution.maximum.separation is not None or not solution.maximum.converged:
        raise AnalysisError(
            "simulate_bias takes the coefficients for the truth, and some of this fit's are not finite. "
            'Refit with penalty="firth", and simulate from that.'
        )
    rows = all_rows(model.design.distinct, "simulate_bias")
    patterns, pattern = patterns_of(rows)
    subjects = rows.subjects * 1 if pattern is None else np.bincount(pattern, rows.subjects)
    patterns = replace(patterns, weight=subjects)
    plain, firth = (
        Replicator(replace(problem, target=replace(problem.target, firth=each)), patterns, solution.theta, True)
        for each in (False, True)
    )
    # The events of a 0/1 outcome are drawn as such, even where a Poisson model estimates their risk.
    family = Binomial() if model.outcome.is_binary else model.family
    assert isinstance(family, GLM)
    mean = problem.family.mean(plain.predictors(solution.theta[None]))[0]
    change = problem.basis.expand(np.eye(problem.size))
    ordinary = _variances(plain.information[None], change)

    def work(rng: np.random.Generator, size: int) -> tuple[Any, ...]:
        weights = np.broadcast_to(subjects, (size, len(subjects)))
        totals = family.sample(rng, mean, weights) * 1.0
        start = plain.first_step(totals, weights)
        run = plain.climb(start, totals, weights, SPENT)
        separated, diverges = plain.diverging(run).any(axis=1), np.zeros((size, len(ordinary[0])), bool)
        diverges[separated] = ~(_variances(run.state.information[separated], change) < _EXPLODED * ordinary)
        start = np.where((separated | ~run.converged)[:, None], solution.theta, run.best)
        penalised = _estimates(firth.climb(start, totals, weights, SPENT), change)
        return np.where(diverges, np.nan, _estimates(run, change)), penalised, diverges, separated

    batches = zip(*plain.batches(replicates, seed, "Simulating", work))
    likeliest, penalised, diverges, separated = map(np.concatenate, batches)
    truth = model.coefficients.values
    (ml_bias, ml_rmse, error), (firth_bias, firth_rmse, _) = _strays(likeliest - truth), _strays(penalised - truth)
    columns = {
        "fitted": truth,
        "ml_bias": ml_bias,
        "firth_bias": firth_bias,
        "ml_rmse": ml_rmse,
        "firth_rmse": firth_rmse,
        "monte_carlo_error": error,
        "separated": np.where(np.isnan(truth), np.nan, diverges.mean(axis=0)),
    }
    table = pd.DataFrame(columns, model.labels.copy())
    table.attrs.update(replicates=replicates, seed=seed, separated=float(separated.mean()))
    return table


def _estimates(run: Run, change: Array) -> Array:
    return np.where(run.converged[:, None], run.best @ change, np.nan)


def _variances(information: Array, change: Array) -> Array:
    """Of the coefficients as coded, for a batch. A direction with no information left gets a vast one."""
    scale = np.maximum(np.einsum("bjj->bj", information), 1e-200)[:, :, None] ** -0.5
    unit = information * scale * scale.transpose(0, 2, 1) + 1e-14 * np.eye(len(change))
    return np.abs((change * scale * np.linalg.solve(unit, change * scale)).sum(axis=1))


def _strays(errors: Array) -> tuple[Array, Array, Array]:
    """The mean, the root mean square and the standard error of the mean, over the replicates that have a value."""
    count = np.isfinite(errors).sum(axis=0)
    bias, square = np.nansum(errors, axis=0) / count, np.nansum(errors**2, axis=0) / count
    return bias, np.sqrt(square), np.sqrt((square - bias**2) / (count - 1))
