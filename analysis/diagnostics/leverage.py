"""What each row does to a fit: its residuals, its leverage and Cook's distance."""

import numbers
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.errors import AnalysisError
from analysis.families.base import MeanKind
from analysis.model.covariance.scores import FULL_LEVERAGE, by_row, embedded
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.requirements import ROWS_IN_ONE_PLACE, SINGLE_OUTCOME
from analysis.model.row_predictions import over_chunks
from analysis.model.totals import outcome_columns
from analysis.rows.rows import Rows
from analysis.rows.table import all_rows, all_rows_or_sample, sample

_MOST_BINS = 40
_COLUMNS = ["fitted", "leverage", "cooks_distance", "pearson_residual", "deviance_residual"]


@question(SINGLE_OUTCOME, ROWS_IN_ONE_PLACE)
def influence(model: FittedModel) -> pd.DataFrame:
    """How far each row lies from the fit and how hard it pulls on it, as R's `hatvalues` and `cooks.distance`.

    The index is that of the rows used; the columns are `leverage`, `cooks_distance`, `pearson_residual` and
    `deviance_residual`. Under `counts` they belong to one copy of the row, and under `trials` to the whole row.
    Sampling weights are scaled to average 1. Cook's distance is NaN where a row alone decides a coefficient, and so
    is the leverage of a row on a boundary. A separated row has neither residual nor pull.

    >>> import analysis
    >>> table = pd.DataFrame({"x": [0, 1, 2, 7], "y": [1.0, 3, 2, 9]})
    >>> influence(analysis.fit("y ~ x", table))["leverage"].round(2).tolist()
    [0.47, 0.33, 0.26, 0.95]
    """
    return _by_row(model, all_rows(model.design.rows, "influence"), slice(1, None))


@question(SINGLE_OUTCOME)
def residuals(model: FittedModel, most: int | None = None) -> pd.DataFrame:
    """`influence` with the `fitted` mean first, for figures: of about `most` rows drawn at random, or of all.

    A partitioned fit always gives a sample. `attrs["sample"]` is the number of rows drawn, or None for all.

    >>> import analysis
    >>> table = pd.DataFrame({"x": [0, 0, 1, 1], "y": [1.0, 3, 2, 9]})
    >>> residuals(analysis.fit("y ~ x", table))["fitted"].round(2).tolist()
    [2.0, 2.0, 5.5, 5.5]
    """
    if most is not None and (not isinstance(most, numbers.Integral) or most < 1):
        raise AnalysisError(f"most must be a whole number of rows, such as most=5000; got {most!r}.")
    rows, drawn = _rows_for_figure(model, most)
    table = _by_row(model, rows, slice(None))
    table.attrs["sample"] = drawn
    return table


@question()
def binned_residuals(model: FittedModel) -> pd.DataFrame:
    """The mean residual in groups of rows with similar fitted values (Gelman and Hill, 2007).

    The index is `bin`, after `outcome` where there are several. The columns are the mean `fitted` value, the mean
    `residual` (observed − fitted), the `limit` of two standard errors within which about 95% of those should fall,
    and the subjects `n`. Rows with the same fitted value share a bin. `attrs["sample"]` is as in `residuals`.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> binned_residuals(analysis.fit("ill ~ smoke", table, counts="n"))["limit"].round(3).tolist()
    [0.113, 0.139]
    """
    rows, drawn = _rows_for_figure(model, None)
    likelihood, theta, levels = model.problem.likelihood, model.theta[None], model.outcome.levels
    means = over_chunks(
        rows,
        by_row(model.design, model.problem).layout,
        lambda block, chunk: likelihood.family.mean(likelihood.linear_predictors(block, chunk, theta))[:, 0],
        len(levels),
    )
    parts = [_binned(model, rows, mean, y) for mean, y in zip(means, outcome_columns(model.outcome, rows.y))]
    index: pd.Index = pd.RangeIndex(len(parts[0]), name="bin")
    if model.outcome.is_multiclass:
        index = labelled(
            [(level, j) for level, part in zip(levels, parts) for j in range(len(part))], ["outcome", "bin"]
        )
    table = pd.DataFrame(np.concatenate(parts), index, ["fitted", "residual", "limit", "n"]).astype({"n": int})
    table.attrs["sample"] = drawn
    return table


def _rows_for_figure(model: Model, most: int | None) -> tuple[Rows, int | None]:
    design = model.design
    rows = sample(design.rows, most) if most else all_rows_or_sample(design.rows)
    return rows, len(rows) if len(rows) < design.size else None


def _binned(model: Model, rows: Rows, mean: Array, y: Array) -> Array:
    subjects, weight = rows.subjects, rows.weight
    family: Any = model.family
    bins = int(np.clip(np.sqrt(subjects.sum()), 2, _MOST_BINS))
    order = np.argsort(mean)
    ends = np.cumsum(subjects[order])
    tops = mean[order[np.searchsorted(ends, ends[-1] * np.arange(1, bins) / bins)]]
    codes = np.searchsorted(tops + 1e-9 * np.abs(tops), mean)
    if model.family.is_least_squares and not model.outcome.is_binary:
        variance: Any = model.covariance.dispersion * model.totals.subjects / model.totals.weight
    else:
        variance = (
            np.maximum(mean * (1 - mean), 0) if model.outcome.mean_kind is MeanKind.RISK else family.variance(mean)
        )
    terms = weight, weight * mean, weight * (y - mean), weight**2 / subjects * variance, subjects
    total, fitted, residual, spread, size = (np.bincount(codes, each) for each in terms)
    return np.column_stack([fitted / total, residual / total, 2 * np.sqrt(spread) / total, size])[total > 0]


def _by_row(model: Model, rows: Rows, wanted: slice) -> pd.DataFrame:
    problem, solution, totals = model.problem, model.source.solution, model.totals
    likelihood, theta, inverse = (
        problem.likelihood,
        solution.theta[None],
        embedded(problem.likelihood, solution.inverse),
    )
    family: Any = likelihood.family
    unit = totals.weight / totals.subjects
    spent = problem.effective_size(solution.inverse)
    dispersion = model.covariance.dispersion / unit if model.family.is_least_squares else 1.0

    def measures(block: Block, chunk: Rows) -> Array:
        eta = likelihood.linear_predictors(block, chunk, theta)
        mean, information, pearson, deviance = family.residuals(eta[0, 0], chunk.y)
        weight = chunk.weight / chunk.count
        leverage = np.minimum(weight * information * block.quadratic(inverse)[0], 1)
        if solution.maximum.boundary is not None:
            leverage[family.on_boundary(eta[0, 0])] = np.nan
        pearson, deviance = (each * np.sqrt(weight / unit) for each in (pearson, deviance))
        cook = (pearson / (1 - leverage)) ** 2 * leverage / (dispersion * spent)
        cook[leverage > FULL_LEVERAGE] = np.nan
        return np.array([mean, leverage, cook, pearson, deviance][wanted])

    found = over_chunks(rows, by_row(model.design, problem).layout, measures, len(_COLUMNS))
    return pd.DataFrame(found.T, None if rows.index is None else rows.index.copy(), _COLUMNS[wanted], copy=False)
