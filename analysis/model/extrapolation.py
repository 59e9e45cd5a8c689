"""Predictions for rows whose numbers lie far outside those that the model was fitted to."""

from collections.abc import Mapping

import numpy as np

from analysis.errors import warn
from analysis.messages import Joined, Message, Name, Plural
from analysis.rows.rows import Rows

_FAR = 0.25  # how far beyond an end of the fitted range a value must lie, as a share of that range


def warn_of_extrapolation(rows: Rows, ranges: Mapping[str, tuple[float, float]]) -> None:
    """One warning for all the columns in which some of these new rows lie far outside the fitted `ranges`."""
    causes = []
    for name, (low, high) in ranges.items():
        values = rows.variables.get(name)
        if not isinstance(values, np.ndarray) or not len(values) or values.dtype.kind not in "iuf":
            continue
        beyond = np.maximum(low - values, values - high)
        count = int(np.count_nonzero(beyond > _FAR * (high - low)))
        if count:
            cause = Plural(
                "{name} is {value:g} in {count:,} row, far outside the fitted range of {low:g} to {high:g}.",
                "{name} reaches {value:g}, and in {count:,} rows lies far outside the fitted range of "
                "{low:g} to {high:g}.",
                count=count,
                name=Name(name),
                value=values[np.nanargmax(beyond)],
                low=low,
                high=high,
            )
            causes.append(cause)
    if causes:
        advice = Message("Such predictions rest on the model's form alone. Check the values and their units.")
        warn(Joined([*causes, advice]))
