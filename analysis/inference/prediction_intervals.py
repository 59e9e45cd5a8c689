"""Predictions with their uncertainty. The variance of each row's linear predictors is xᵀVx, taken on the compact
block, so no matrix of indicators is built."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Array
from analysis.dask_frames import is_dask
from analysis.design.matrix.blocks import Block
from analysis.engines.likelihood import BlockLikelihood
from analysis.families.links import FAR
from analysis.model.covariance.matrix import DEGENERATE, Covariance
from analysis.model.estimates import COLUMNS, critical_value, two_sided
from analysis.model.model import Model
from analysis.model.predictor import Predictor
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED
from analysis.model.row_predictions import for_each_row, over_chunks
from analysis.rows.rows import Rows

_HELD = 1e-8  # how little a row can move, with all coefficients moving by one unit, if a boundary holds it
_VANISHED = 1e-250  # a probability that separation has taken to its limit


@dataclass(frozen=True, eq=False)
class _RowIntervals:
    """What the standard columns need of a fit. It holds no data, so it is cheap to send to workers."""

    predictor: Predictor
    likelihood: BlockLikelihood
    covariance: Covariance
    critical: float
    risk: bool

    def _between(self, block: Block, matrix: Array, j: int, k: int) -> Array:
        """The covariance of predictors j and k in each row."""
        likelihood = self.likelihood
        part = matrix[likelihood.slots[j], likelihood.slots[k]]
        if k in likelihood.thresholds:  # one column of ones, so the quadratic form is linear
            weights = np.zeros((1, likelihood.width))
            weights[0, likelihood.columns[j]] = part[:, 0]
            return block.dot(weights)[0]
        full = np.zeros((likelihood.width, likelihood.width))
        full[np.ix_(likelihood.columns[j], likelihood.columns[k])] = part
        return block.quadratic((full if j == k else (full + full.T) / 2)[None])[0]

    def _single(self, block: Block, eta: Array) -> tuple[Array, ...]:
        family, covariance = self.predictor.family, self.covariance
        mean, slope = family.mean_and_slope(eta)
        variance = np.maximum(self._between(block, covariance.matrix, 0, 0), 0)
        unknown = (np.abs(eta[0]) == FAR) & (self.predictor.separation is not None)
        if covariance.unknown is not None:
            unknown |= covariance.rests_on_one_row(self.likelihood.linear(block, covariance.unknown)[0, 0], variance)
        if covariance.model_based is not None:
            unknown |= variance < DEGENERATE * self._between(block, covariance.model_based, 0, 0)
        if covariance.boundary is not None:
            unknown |= np.abs(self.likelihood.linear(block, covariance.boundary.tangent[None])[0, 0]) < _HELD
        error = np.where(unknown, np.nan, np.sqrt(variance))
        low, high = (family.link.mean(eta + side * self.critical * error) for side in (-1, 1))
        if self.risk:
            inside = (mean >= 0) & (mean <= 1)
            low, high = (np.where(inside, np.clip(each, 0, 1), each) for each in (low, high))
            if family.is_binary and not inside.all():  # as `predict`: no probability, so no prediction
                mean = np.where(inside, mean, np.nan)
        return mean, slope[0] * error, low, high

    def _spread(self, block: Block, slope: Array, matrix: Array) -> Array:
        """The variance of each outcome's probability, by the delta method."""
        count = slope.shape[1]
        between = np.empty((count, *slope.shape[1:]))
        for j, k in combinations_with_replacement(range(count), 2):
            between[j, k] = between[k, j] = self._between(block, matrix, j, k)
        return np.maximum(np.einsum("ojn,ojn->on", np.einsum("okn,jkn->ojn", slope, between), slope), 0)

    def _several(self, block: Block, eta: Array) -> tuple[Array, ...]:
        mean, slope = self.predictor.family.mean_and_slope(eta)
        error = np.sqrt(self._spread(block, slope, self.covariance.matrix))
        if self.covariance.model_based is not None:
            error[error**2 < DEGENERATE * self._spread(block, slope, self.covariance.model_based)] = np.nan
        if self.predictor.separation is not None:
            vanished = mean < _VANISHED
            error[vanished | (vanished.sum(axis=0) == len(mean) - 1)] = np.nan
        centre, reach = special.logit(mean), self.critical * error / (mean * (1 - mean))
        reach = np.where(np.isinf(centre), 0 * error, reach)
        return mean, error, special.expit(centre - reach), special.expit(centre + reach)

    def columns(self, block: Block, rows: Rows, fitted: bool) -> Array:
        """The standard columns, each for every outcome in turn: (6 × outcomes, rows)."""
        orthogonalised_columns = ((0, 0), (0, self.likelihood.width - self.predictor.beta.shape[1]))
        eta = self.predictor.linear_predictors(
            lambda beta: block.dot(np.pad(beta, orthogonalised_columns))[:, None], rows.offset, fitted=fitted
        )
        single = not self.predictor.family.is_multiclass
        mean, error, low, high = (self._single if single else self._several)(block, eta[:, 0])
        statistic = mean / np.where(error > 0, error, np.nan)
        found = np.array([mean, error, statistic, two_sided(statistic, self.covariance.df), low, high])
        found[:, np.isnan(mean)] = np.nan
        return found.reshape(-1, len(rows))


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def predictions(model: Model, data: Any = None, level: float = 0.95) -> Any:
    """`model.predict(data)` as a table of estimates: the mean or probability of each row, with its uncertainty.

    The limits are for the mean, not for a new observation. They are Wald limits on the scale of the link, carried
    over to the response; with several outcomes, on the logit of each probability. So those of a probability stay
    inside [0, 1]. A probability that separation or a boundary puts at exactly 0 or 1 has no error or limits.

    The index is that of `data`, or without it that of the rows used; with several outcomes, `outcome` comes before
    it. For a Dask DataFrame the result is a lazy one, in which `outcome` is a column.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> risks = predictions(fit("ill ~ smoke", table, counts="n"), pd.DataFrame({"smoke": [1]}))
    >>> risks.loc[0, ["estimate", "conf_low", "conf_high"]].round(2).tolist()
    [0.6, 0.46, 0.73]
    """
    outcome, layout = model.outcome, replace(model.problem.matrix.layout, expanded=False)
    critical = critical_value(level, model.covariance.df)
    intervals = _RowIntervals(model.predictor, model.problem.likelihood, model.covariance, critical, outcome.is_binary)
    count = len(outcome.levels) if outcome.is_multiclass else 1
    lazy = is_dask(data) or (data is None and model.design.rows.partitioned)

    def values(rows: Rows, fitted: bool) -> Array:
        if not len(rows):
            return np.empty((len(COLUMNS) * count, 0))
        depth = count * max(len(COLUMNS), count)
        return over_chunks(rows, layout, lambda block, chunk: intervals.columns(block, chunk, fitted), depth)

    def frame(found: Array, index: pd.Index) -> pd.DataFrame:
        numbers = found.reshape(len(COLUMNS), count * len(index)).T
        if not outcome.is_multiclass:
            return pd.DataFrame(numbers, index, COLUMNS.copy(), copy=False)
        levels, which = pd.Index(outcome.levels, tupleize_cols=False), np.repeat(np.arange(count), len(index))
        places = np.tile(np.arange(len(index)), count)
        if lazy:
            table = pd.DataFrame(numbers, index[places], COLUMNS.copy(), copy=False)
            table.insert(0, "outcome", pd.Categorical.from_codes(which, levels))
            return table
        inner = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
        codes, names = [which, *(each[places] for each in inner.codes)], ["outcome", *inner.names]
        labels = pd.MultiIndex([levels, *inner.levels], codes, names=names, verify_integrity=False)
        return pd.DataFrame(numbers, labels, COLUMNS.copy(), copy=False)

    return for_each_row(model, data, values, frame)
