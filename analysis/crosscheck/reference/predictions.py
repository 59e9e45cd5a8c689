"""Standardised means from statsmodels' predictions on patsy's matrix: set a variable in every row, and average."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.crosscheck.reference.patsy_matrix import PatsyDesign
from analysis.crosscheck.reference.specification import Specification
from analysis.rows.columns import Coded, repeat_like
from analysis.rows.rows import Rows

_STEP = 0.5  # of the intercept, in its standard deviations and on the scale of the link alike
_TAIL = 6.0  # standard deviations. The mean of a count comes from intercepts that lie about σ of them farther out.
_LARGEST_SHIFT = 20.0  # of the log odds; Firth's bias towards a half is far smaller
_SHIFT_TOLERANCE = 1e-9


class Scenarios(NamedTuple):
    """Everyone has the `variable` at each of the `values` in turn.

    Means are taken within each of the `groups` of the variable `by`, or else over all the rows as one group.
    """

    variable: str
    values: tuple[Any, ...]
    by: str | None = None
    groups: tuple[Any, ...] = (None,)


def standardised_means(
    specification: Specification, theta: Array, scenarios: Scenarios, follow: Callable[[Rows], Rows]
) -> Array:
    """The mean prediction in each scenario, (groups, outcomes, values).

    In a model of rates it is the predicted events over the total time. `follow` updates the columns that were computed
    from the variable, once it has been set.
    """
    variable, values, by, groups = scenarios
    is_rate = specification.sample.is_of_rates
    likelihood = specification.likelihood
    columns = likelihood.columns
    shift = _intercept_shift(specification, theta)

    def sums(rows: Rows) -> tuple[Array, Array]:
        weights = rows.weight[None]
        if by is not None:
            weights = weights * _membership(columns.design, rows, by, groups)
        totals = []
        for value in values:
            if variable in rows.variables:
                changed = follow(_with_value(rows, variable, value))
                x = columns.design.sparse_or_dense(changed)
            else:  # The variable is a whole factor, and no column of the data.
                changed = rows
                x = columns.design.sparse_or_dense(rows, fixed={variable: value})
            eta, drift = likelihood.predictors(columns.by_predictor(x), changed, theta)
            means = _means(specification, eta + shift, drift)
            totals.append([means[:, weight > 0] @ weight[weight > 0] for weight in weights])
        return np.stack(totals, axis=-1), weights @ rows.time if is_rate else weights.sum(axis=1)

    totals, weights = specification.total(sums)
    return totals / weights[:, None, None]


def _intercept_shift(specification: Specification, theta: Array) -> float:
    """What FLIC adds to a Firth logit, so that the mean risk is the observed share. Other fits get nothing."""
    likelihood = specification.likelihood
    if not (specification.firth and specification.has_constant and likelihood.of_rows.counterpart.link == "logit"):
        return 0.0
    from scipy.optimize import brentq

    def excess_events(shift: float) -> float:
        def of_block(rows: Rows) -> float:
            z = likelihood.columns.by_predictor(likelihood.columns.design.sparse_or_dense(rows))
            eta, drift = likelihood.predictors(z, rows, theta)
            return rows.weight @ (likelihood.of_rows.means(eta + shift, drift)[0] - rows.y)

        return specification.total(of_block)

    return brentq(excess_events, -_LARGEST_SHIFT, _LARGEST_SHIFT, xtol=_SHIFT_TOLERANCE)


def _means(specification: Specification, eta: Array, drift: Array) -> Array:
    """Each row's means, averaged over any random intercept by the midpoint rule."""
    of_rows = specification.likelihood.of_rows
    sd = specification.group_sd
    if not sd or of_rows.is_least_squares:
        return of_rows.means(eta, drift)
    step = _STEP / max(sd, 1)
    each_side = np.ceil((_TAIL + min(sd, _TAIL)) / step)
    first_predictor = np.eye(len(eta), 1)
    total = np.zeros(1)
    for z in step * np.arange(0.5 - each_side, each_side):
        total = total + np.exp(-(z**2) / 2) * of_rows.means(eta + sd * z * first_predictor, drift)
    return total * step / np.sqrt(2 * np.pi)


def _with_value(rows: Rows, variable: str, value: Any) -> Rows:
    filled = repeat_like(rows.variables[variable], [value])[np.zeros(len(rows), np.intp)]
    return replace(rows, variables=rows.variables | {variable: filled})


def _membership(design: PatsyDesign, rows: Rows, by: str, groups: Sequence[Any]) -> Array:
    """Whether each row belongs to each group, (groups, rows)."""
    column = rows.variables[by] if by in rows.variables else design.factor_values(by, rows)
    if isinstance(column, Coded):
        column = pd.Categorical.from_codes(column.codes, pd.Index(column.levels, dtype=object, tupleize_cols=False))
    return np.array([pd.Series(column) == group for group in groups])
