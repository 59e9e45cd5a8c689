"""The standardised mean along a numeric variable."""

import numpy as np

from analysis.effects.answers import Curve
from analysis.effects.arguments.typical_values import Distributions
from analysis.effects.arguments.value_choice import check_varies
from analysis.effects.arguments.variable_choice import grouping_variable, settable
from analysis.effects.levels import mean_limits, means_at
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.link_scale import average_columns
from analysis.effects.standardisation.population import Population
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED

_POINTS = 41
_TAIL = 0.005  # share of the rows beyond each end of the curve, so that one outlier does not set the axis


@question(serves=ALSO_CORRECTED)
def effect_curve(model: Model, variable: str, by: str | None = None, level: float = 0.95) -> Curve:
    """`level_means` at 41 evenly spaced values of a number, across the middle 99% of its values.

    The index is `value`, after `by` and, with several outcomes, `outcome`. A case-control sample shows no risks, so
    its curve is the odds ratio against the median, `attrs["against"]`, and `attrs["ratio"]` is True.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"x": [0, 0, 1, 2, 2], "y": [0.9, 1.1, 3.0, 4.9, 5.1]})
    >>> effect_curve(fit("y ~ x", table), "x")["estimate"].iloc[::20].round(2).to_dict()
    {0.0: 1.0, 1.0: 3.0, 2.0: 5.0}
    """
    chosen = settable(model, variable)
    if chosen.levels:
        raise AnalysisError(f"{variable!r} has levels, and a curve needs a number. Use level_means.")
    shares = [0, _TAIL, 0.5, 1 - _TAIL, 1]
    least, low, median, high, most = Distributions(model).quantiles(chosen, shares).tolist()
    check_varies(chosen, least, most)
    values = np.linspace(*((low, high) if low < high else (least, most)), _POINTS).tolist()
    population = Population(model, grouping_variable(model, by, chosen))
    index = population.index(
        [(value,) for value in values], ["value"], model.outcome.levels if model.outcome.is_multiclass else ()
    )
    fields = {"at": tuple(values), "groups": population.groups, "outcomes": population.outcomes}
    if not model.has_absolute_risks:
        columns = average_columns(population, setting_change(model.design, {chosen: [median, *values]}))
        ratios = model.linear(columns[:, 1:] - columns[:, :1])
        return ratios.estimates_as(Curve, index, level, is_ratio=True, against=median, **fields)
    means = means_at(population, chosen, values)
    return mean_limits(model, means, means.estimates_as(Curve, index, level, **fields))
