"""The standardised mean along a numeric variable."""

import numpy as np

from analysis.effects.answers import Curve
from analysis.effects.arguments.typical_values import Distributions
from analysis.effects.arguments.value_choice import check_varies
from analysis.effects.arguments.variable_choice import grouping_variable, settable
from analysis.effects.levels import within_range
from analysis.effects.related.moving_together import with_related_columns
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.link_scale import average_columns
from analysis.effects.standardisation.population import Population
from analysis.effects.uncertainty.estimate_rows import EstimateRows, Means
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED, MATCHED, MIXED, POOLED

_POINTS = 41
_TAIL = 0.005  # share of the rows beyond each end of the curve, so that one outlier does not set the axis


@question(serves=ALSO_CORRECTED + MATCHED + MIXED + POOLED)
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
    model = with_related_columns(model)
    chosen = settable(model, variable)
    if chosen.levels:
        raise AnalysisError(f"{variable!r} has levels, and a curve needs a number.", "Use level_means.")
    least, low, median, high, greatest = Distributions(model).quantiles(chosen, [0, _TAIL, 0.5, 1 - _TAIL, 1]).tolist()
    check_varies(chosen, least, greatest)
    ends = (low, high) if low < high else (least, greatest)
    at = tuple(np.linspace(*ends, _POINTS).tolist())
    population = Population(model, grouping_variable(model, by, chosen))
    index = population.index([(value,) for value in at], ["value"])

    if model.has_absolute_risks:
        rows = Means.of(population, chosen, at).rows(level)
        return within_range(model, rows.answer(Curve, population, index, level, at=at))
    columns = average_columns(population, setting_change(model.design, {chosen: [median, *at]}))
    log_odds_ratios = model.linear(columns[:, 1:] - columns[:, :1])
    rows = EstimateRows(log_odds_ratios.values, log_odds_ratios.errors, log_odds_ratios.df)
    return rows.answer(Curve, population, index, level, at=at, is_ratio=True, against=median)
