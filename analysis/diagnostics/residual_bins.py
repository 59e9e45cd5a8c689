"""Residuals averaged over rows with similar fitted values, since those of single categorical outcomes show little."""

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.diagnostics.leverage import ResidualTable, sample_size
from analysis.families.base import MeanKind
from analysis.families.glm import GLM
from analysis.model.covariance.scores import by_row
from analysis.model.estimates import labelled
from analysis.model.model import FittedModel, Model
from analysis.model.question import question
from analysis.model.scoring.row_predictions import over_chunks
from analysis.model.totals import outcome_columns
from analysis.rows.rows import Rows
from analysis.rows.table import all_rows_or_sample

_MOST_BINS = 40
_TIE = 1e-9  # Fitted values within this share of each other differ by rounding alone.


@question()
def binned_residuals(model: FittedModel) -> ResidualTable:
    """The mean residual in groups of rows with similar fitted values (Gelman and Hill, 2007).

    The index is `bin`, after `outcome` where there are several. The columns are the mean `fitted` value, the mean
    `residual` (observed − fitted), the `limit` of two standard errors within which about 95% of those should fall,
    and the subjects `n`. Rows with the same fitted value share a bin. `attrs["sample"]` is as in `residuals`.
    Under `time=` all three are rates, and the rows are grouped by their fitted rate.

    >>> import analysis
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> binned_residuals(analysis.fit("ill ~ smoke", table, counts="n"))["limit"].round(3).tolist()
    [0.113, 0.139]
    """
    rows = all_rows_or_sample(model.design.rows)
    levels = model.outcome.levels

    def fitted_means(block: Block, chunk: Rows) -> Array:
        eta = model.problem.likelihood.linear_predictors(block, chunk, model.predicting_theta[None])
        return model.family.mean(eta)[:, 0]

    means = over_chunks(rows, by_row(model.design, model.problem).layout, fitted_means, len(levels))
    by_outcome = [_bins(model, rows, mean, y) for mean, y in zip(means, outcome_columns(model.outcome, rows.y))]
    index: pd.Index = pd.RangeIndex(len(by_outcome[0]), name="bin")
    if model.outcome.is_multiclass:
        labels = [(level, number) for level, bins in zip(levels, by_outcome) for number in range(len(bins))]
        index = labelled(labels, ["outcome", "bin"])
    table = pd.DataFrame(np.concatenate(by_outcome), index, ["fitted", "residual", "limit", "n"])
    return ResidualTable(table.astype({"n": int}), sample_size(model, rows))


def _bins(model: Model, rows: Rows, mean: Array, y: Array) -> Array:
    """The table's columns for one outcome, with a row for each bin that holds a subject."""
    # An event can end a row's time and so lower its fitted count. Bins of that count would then seem to fit badly.
    time = rows.time if model.outcome.is_rate else 1.0
    codes = _bin_codes(mean / time, rows.subjects)
    weight = np.bincount(codes, rows.weight * time)
    fitted = np.bincount(codes, rows.weight * mean) / weight
    residual = np.bincount(codes, rows.weight * (y - mean)) / weight
    variance = _subject_variance(model, mean)
    if model.family.is_quasi_likelihood:  # The family gives only the shape of the variance, and the residuals its size.
        variance = variance * (rows.weight @ (y - mean) ** 2) / np.sum(rows.weight * variance)
    variance_of_sum = np.bincount(codes, rows.weight**2 / rows.subjects * variance)
    limit = 2 * np.sqrt(variance_of_sum) / weight
    return np.column_stack([fitted, residual, limit, np.bincount(codes, rows.subjects)])[weight > 0]


def _bin_codes(mean: Array, subjects: Array) -> Array:
    """Each row's bin, of about √n that hold equal numbers of subjects."""
    n_bins = int(np.clip(np.sqrt(subjects.sum()), 2, _MOST_BINS))
    order = np.argsort(mean)
    cumulative = np.cumsum(subjects[order])
    last_rows = np.searchsorted(cumulative, cumulative[-1] * np.arange(1, n_bins) / n_bins)
    upper_edges = mean[order[last_rows]]
    return np.searchsorted(upper_edges + _TIE * np.abs(upper_edges), mean)


def _subject_variance(model: Model, mean: Array) -> Array | float:
    """The variance of one subject's outcome, if the model is right."""
    if model.outcome.mean_kind is MeanKind.RISK:
        return np.maximum(mean * (1 - mean), 0)
    if model.family.is_least_squares:
        return model.covariance.dispersion * model.totals.subjects / model.totals.weight
    assert isinstance(model.family, GLM)
    return model.family.variance(mean)
