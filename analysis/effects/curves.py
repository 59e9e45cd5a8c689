"""The standardised mean along a numeric variable."""

import numpy as np
import pandas as pd

from analysis.effects.levels import mean_table, means_at
from analysis.effects.standardisation.averages import average_columns, outcomes_of
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.population import Population
from analysis.effects.variable_choice import Quartiles, check_varies, groups_of, settable
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED

_POINTS = 41
_TAIL = 0.005  # share of the rows beyond each end of the curve, so that one outlier does not set the axis


@question(serves=ALSO_CORRECTED)
def effect_curve(model: Model, variable: str, by: str | None = None, level: float = 0.95) -> pd.DataFrame:
    """`level_means` at 41 evenly spaced values of a number, across the middle 99% of its values.

    The index is `value`, after `by` and, with several outcomes, `outcome`. A case-control sample shows no risks, so
    its curve is the odds ratio against the median, `attrs["against"]`, and `attrs["ratio"]` is True.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"x": [0, 0, 1, 2, 2], "y": [0.9, 1.1, 3.0, 4.9, 5.1]})
    >>> effect_curve(fit("y ~ x", table), "x")["estimate"].iloc[::20].round(2).to_dict()
    {0.0: 1.0, 1.0: 3.0, 2.0: 5.0}
    """
    chosen = settable(model, variable)
    if chosen.levels:
        raise AnalysisError(f"{variable!r} has levels, and a curve needs a number. Use level_means.")
    shares = [0, _TAIL, 0.5, 1 - _TAIL, 1]
    least, low, median, high, most = Quartiles(model).at(chosen, shares)
    check_varies(chosen, least, most)
    values = np.linspace(*((low, high) if low < high else (least, most)), _POINTS).tolist()
    population = Population(model, groups_of(model, by, chosen))
    index = population.index([(value,) for value in values], ["value"], outcomes_of(model))
    if ratio := not model.has_absolute_risks:
        columns = average_columns(population, setting_change(model.design, {chosen: [median, *values]}))
        table = model.linear(columns[:, 1:] - columns[:, :1]).estimates(index, level, is_ratio=True).table()
    else:
        table = mean_table(model, means_at(population, chosen, values), index, level)
    table.attrs.update(ratio=ratio, against=median if ratio else None)
    return table
