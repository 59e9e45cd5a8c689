"""How near the predictions of a gaussian or poisson fit come to the numbers observed."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.model.estimates import critical_value
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, NUMERIC_FAMILY
from analysis.prediction.scored_rows import score_rows

_COLUMNS = ("estimate", "conf_low", "conf_high")


@question(NUMERIC_FAMILY, serves=ALSO_CORRECTED)
def prediction_errors(model: Model, data: Any = None, level: float = 0.95) -> pd.DataFrame:
    """The errors of a gaussian or poisson fit on `data`, or on its own rows, in the units of the outcome.

    The index is `metric`; the columns are `estimate`, `conf_low` and `conf_high`.

    - `r2`: 1 less the mean squared error over the variance of these outcomes. It is negative where their own mean
      predicts them better than the fit does.
    - `rmse`: the root mean squared error.
    - `mean_error`: observed less predicted, so it is positive where the predictions are too low.

    The limits take the predictions as fixed. They come from the delta method, on the logarithm of the mean squared
    error and of 1 − `r2`. `data` and `attrs` are as in `performance`.

    >>> import analysis
    >>> model = analysis.fit("y ~ x", pd.DataFrame({"x": [0, 0, 1, 1], "y": [1.0, 3, 5, 7]}))
    >>> prediction_errors(model, pd.DataFrame({"x": [0, 1], "y": [3.0, 7]}))["estimate"].round(2).to_dict()
    {'r2': 0.75, 'rmse': 1.0, 'mean_error': 1.0}
    """
    scored = score_rows(model, data, "prediction_errors")
    y, weight = scored.rows.y, scored.rows.weight * 1.0
    errors = y - model.family.mean(scored.eta[0])
    values = np.array([errors, errors**2, (y - np.average(y, weights=weight)) ** 2])
    bias, square, variance = values @ weight / weight.sum()
    influence = np.array([values[1] / square - values[2] / variance, values[1] / square - 1, errors - bias])
    reach = critical_value(level, scored.df) * np.sqrt(scored.covariance((weight, influence / weight.sum())).diagonal())
    unexplained, relative, absolute = np.outer(reach, [0, -1, 1])
    rows = [1 - square / variance * np.exp(-unexplained), np.sqrt(square * np.exp(relative)), bias + absolute]
    table = pd.DataFrame(rows, pd.Index(["r2", "rmse", "mean_error"], name="metric"), list(_COLUMNS))
    table["estimate"] = 1 - square / variance, np.sqrt(square), bias  # an exact fit has these, but no limits
    table.attrs.update(scored.attrs)
    return table
