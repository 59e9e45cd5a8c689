"""The derivative of a factor's code, such as `np.log(x)` or a spline, in one of its variables.

The code is the user's, so the derivative is that of a parabola through three close points. At the ends of the data
all three lie on the inner side, since a spline has no value beyond them. The step shrinks for the rows where the
slopes on its two sides disagree, as those of a logarithm do near zero, until it is lost in the value's own rounding.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.model_design import evaluate_factors
from analysis.rows.columns import Values
from analysis.rows.summaries import Moments

_FIRST_STEP = 1e-4  # in standard deviations: truncation and rounding then each cost about 1e-9
_SHRINKAGE = 1e-2  # of the step in each round
_LEAST_STEP = 1e-14  # against the value; a smaller step would be only its rounding
_AGREEMENT = 1e-3  # relative gap between the two one-sided slopes, whose square bounds the error


def differentiate(factor: Factor, variables: Mapping[str, Values], name: str, summary: Moments) -> Array:
    """The derivative in each row, shaped like the factor. It is NaN at a jump, and where it is infinite."""
    columns: dict[str, Any] = {used: variables[used] for used in factor.expression.variables}
    x = columns[name].astype(float, copy=False)
    low = min(summary.low, x.min())
    high = max(summary.high, x.max())
    scale = np.sqrt(summary.variance) or abs(low) or 1.0
    if low == high:
        low, high = -np.inf, np.inf

    def evaluate(points: Array, rows: Array) -> Array:
        """The factor at three points for each row, as (3, rows, width)."""
        moved = {used: values[np.tile(rows, 3)] for used, values in columns.items() if used != name}
        (values,) = evaluate_factors({factor.expression.code: factor}, moved | {name: points.ravel()}).values()
        return values.reshape(3, len(rows), -1)

    derivative = np.full((len(x), factor.width), np.nan)
    rows = np.arange(len(x))  # those that have no derivative yet
    step = _FIRST_STEP * scale
    last_slope = derivative.copy()
    last_gap = np.zeros(len(x))
    while len(rows):
        centre = np.clip(x[rows], low + step, high - step)
        points = np.clip(centre + np.array([[-step], [0], [step]]), low, high)
        left, right = np.diff(evaluate(points, rows), axis=0) / np.diff(points, axis=0)[..., None]
        slope = (left + right) / 2 + (right - left) * ((x[rows] - centre) / step)[:, None]

        size = _norm(slope)
        gap = _norm(right - left)
        sides_agree = gap <= _AGREEMENT * size
        # At a kink or a turning point the two sides never agree, but their mean stays put and their gap does not grow.
        has_settled = (_norm(slope - last_slope) <= _AGREEMENT * last_gap) & (gap <= 2 * last_gap)
        is_done = (sides_agree | has_settled) & np.isfinite(size)
        derivative[rows[is_done]] = slope[is_done]

        step *= _SHRINKAGE
        unfinished = np.flatnonzero(~is_done)
        magnitude = np.abs(x[rows[unfinished]])
        unfinished = unfinished[step >= _LEAST_STEP * np.where(magnitude > 0, magnitude, min(scale, 1.0))]
        rows = rows[unfinished]
        last_slope = slope[unfinished]
        last_gap = gap[unfinished]
    return derivative[:, 0] if factor.width == 1 else derivative


def _norm(values: Array) -> Array:
    """The sum of the absolute values in each row. For a few columns einsum is much faster than sum."""
    return np.einsum("nj->n", np.abs(values))
