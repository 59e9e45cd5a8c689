"""Standardised means from statsmodels' predictions on patsy's matrix: set a variable in every row, and average."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.crosscheck.reference.patsy_matrix import PatsyDesign
from analysis.crosscheck.reference.specification import Specification
from analysis.rows.columns import Coded, repeat_like
from analysis.rows.rows import Rows


def standardised_means(
    specification: Specification,
    theta: Array,
    variable: str,
    values: Sequence[Any],
    follow: Callable[[Rows], Rows],
    by: str | None = None,
    groups: Sequence[Any] = (),
) -> Array:
    """The mean prediction with the variable at each value, in each of the `groups` of `by`: (groups, J, values).

    In a model of rates it is the predicted events over the total time. `follow` updates the columns that were computed
    from the variable, once it has been set.
    """
    is_rate = specification.sample.is_of_rates
    likelihood = specification.likelihood
    columns = likelihood.columns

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
            means = likelihood.of_rows.means(*likelihood.predictors(columns.by_predictor(x), changed, theta))
            totals.append([means[:, weight > 0] @ weight[weight > 0] for weight in weights])
        return np.stack(totals, axis=-1), weights @ rows.time if is_rate else weights.sum(axis=1)

    totals, weights = specification.total(sums)
    return totals / weights[:, None, None]


def _with_value(rows: Rows, variable: str, value: Any) -> Rows:
    filled = repeat_like(rows.variables[variable], [value])[np.zeros(len(rows), np.intp)]
    return replace(rows, variables=rows.variables | {variable: filled})


def _membership(design: PatsyDesign, rows: Rows, by: str, groups: Sequence[Any]) -> Array:
    """Whether each row belongs to each group, (groups, rows)."""
    column = rows.variables[by] if by in rows.variables else design.factor_values(by, rows)
    if isinstance(column, Coded):
        column = pd.Categorical.from_codes(column.codes, pd.Index(column.levels, dtype=object, tupleize_cols=False))
    return np.array([pd.Series(column) == group for group in groups])
