"""The derivative of a factor's code, such as `np.log(x)` or a spline, in one of its variables.

The code is the user's, so the derivative is that of a parabola through three close points. At the ends of the data
all three lie on the inner side, since a spline has no value beyond them. The step shrinks for the rows where the
parabola bends too much, as a logarithm does near zero.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.model_design import evaluate_factors
from analysis.rows.columns import Values
from analysis.rows.summaries import Moments

_STEP = 1e-4  # in standard deviations: truncation and rounding then each cost about 1e-9
_SHRINK = 1e-2
_ROUNDS = 6
_STRAIGHT = 1e-3  # relative gap between the two one-sided slopes, whose square bounds the error


def differentiate(factor: Factor, variables: Mapping[str, Values], name: str, spread: Moments) -> Array:
    """The derivative in each row, shaped like the factor. It is NaN at a jump, and where it is infinite."""
    used: dict[str, Any] = {each: variables[each] for each in factor.expression.variables}
    x = used[name].astype(float, copy=False)
    low, high = min(spread.low, x.min()), max(spread.high, x.max())
    deviation = np.sqrt(spread.variance) or abs(low) or 1.0
    if low == high:
        low, high = -np.inf, np.inf
    result = np.full((len(x), factor.width), np.nan)
    rows, step = np.arange(len(x)), _STEP * deviation
    last_slope, last_gap = result.copy(), np.zeros(len(x))
    for _ in range(_ROUNDS):
        centre = np.clip(x[rows], low + step, high - step)
        points = np.clip(centre + np.array([[-step], [0], [step]]), low, high)
        thrice = np.tile(rows, 3)
        moved = {each: points.ravel() if each == name else values[thrice] for each, values in used.items()}
        (values,) = evaluate_factors({factor.expression.code: factor}, moved).values()
        left, right = np.diff(values.reshape(3, len(rows), -1), axis=0) / np.diff(points, axis=0)[..., None]
        slope = (left + right) / 2 + (right - left) * ((x[rows] - centre) / step)[:, None]
        size, gap, change = (np.einsum("nj->n", np.abs(each)) for each in (slope, right - left, slope - last_slope))
        # At a kink or a turning point the two sides never agree, but their mean stays put and their gap does not grow.
        settled = (change <= _STRAIGHT * last_gap) & (gap <= 2 * last_gap)
        done = ((gap <= _STRAIGHT * size) | settled) & np.isfinite(size)
        result[rows[done]] = slope[done]
        if done.all():
            break
        rows, step, last_slope, last_gap = rows[~done], step * _SHRINK, slope[~done], gap[~done]
    return result[:, 0] if factor.width == 1 else result
