"""The levels of a factor: their standardised means, their deviations, and every pair compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.effects.standardisation.averages import (
    average_columns,
    equations_of,
    in_each_equation,
    outcomes_of,
    standardise,
)
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.population import Population
from analysis.effects.variable_choice import groups_of, settable, values_of
from analysis.errors import check_choice
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.model.estimates import COLUMNS, Estimates, IntervalScale
from analysis.model.linearised import Linearised
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED
from analysis.rows.columns import level_text

_PAIRS_AT_ONCE = 2_000
_SMALL_GAP = 1e-8  # variance of a difference, against that of its two means, below which it may be only rounding


def means_at(population: Population, variable: Variable, values: Sequence[Any]) -> Linearised:
    """The mean prediction with everyone set to each value, as (groups, outcomes, values)."""
    return standardise(population, [setting_change(population.model.design, {variable: values})])[0]


def mean_table(model: Model, means: Linearised, index: pd.Index, level: float) -> pd.DataFrame:
    """The table of some means, with limits that stay where such a mean can lie."""
    kind = model.outcome.mean_kind
    if kind is not MeanKind.RISK:
        scale = IntervalScale.LOG if kind is MeanKind.COUNT else IntervalScale.IDENTITY
        return means.estimates(index, level, interval_scale=scale).table()
    scales = {EffectScale.LOG_MEAN: IntervalScale.LOG, EffectScale.MEAN: IntervalScale.IDENTITY}
    scale = scales.get(model.link.effect_scale, IntervalScale.LOGIT)
    table = means.estimates(index, level, interval_scale=scale, bounds=(0, 1)).table()
    if model.link.is_bounded:  # these links promise a probability only among the fitted rows
        table.loc[~table["estimate"].between(0, 1), COLUMNS if model.family.is_binary else COLUMNS[-2:]] = np.nan
    return table


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def level_means(
    model: Model, variable: str, by: str | None = None, values: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """The mean prediction, on the response scale, with every row set to each level of a variable.

    The other variables keep their observed values, so the means are standardised to the sample. A number is set to
    its lower and upper quartile, or to `values`. `by` averages within each level of another variable. The index is
    `level`, after `by` and, with several outcomes, `outcome`. Limits for a probability stay inside [0, 1]. A mean
    that needs a cell without data is NaN. `p_value` only tests a mean against zero: `level_contrasts` compares them.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> level_means(fit("ill ~ smoke", table, counts="n"), "smoke")["estimate"].round(2).to_dict()
    {0: 0.2, 1: 0.6}
    """
    chosen = settable(model, variable)
    population, values = Population(model, groups_of(model, by, chosen)), values_of(model, chosen, values)
    index = population.index([(value,) for value in values], ["level"], outcomes_of(model))
    table = mean_table(model, means_at(population, chosen, values), index, level)
    table.attrs["values"] = tuple(values)
    return table


@question(serves=ALSO_CORRECTED)
def level_effects(model: Model, variable: str, level: float = 0.95) -> pd.DataFrame:
    """Each level's deviation from the unweighted mean of the levels, on the link scale.

    These are the coefficients of Sum coding, with the level that it leaves out, whatever the coding of the fit.
    Where the variable interacts, they are averaged over the observed values of its partners. The index is `level`.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"city": list("aabbcc"), "y": [9, 11, 15, 17, 12, 14]})
    >>> level_effects(fit("y ~ city", table), "city")["estimate"].round(2).abs().to_dict()
    {'a': 3.0, 'b': 3.0, 'c': 0.0}
    """
    chosen, population = settable(model, variable), Population(model)
    values = values_of(model, chosen, None)
    columns = average_columns(population, setting_change(model.design, {chosen: values}))
    deviations = model.linear(in_each_equation(model, columns - columns.mean(axis=1, keepdims=True)))
    return deviations.estimates(
        population.index([(value,) for value in values], ["level"], equations_of(model)), level
    ).table()


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def level_contrasts(
    model: Model, variable: str, adjust: str | None = "holm", by: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The difference between every pair of level means, as "b - a" with the later level first.

    `adjust` corrects the p-values for the number of estimable pairs, within each group and outcome: "holm",
    "bonferroni", "fdr" (Benjamini and Hochberg) or "none". The limits are those of each pair alone.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"city": list("aabbcc"), "y": [9, 11, 15, 17, 12, 14]})
    >>> level_contrasts(fit("y ~ city", table), "city")["estimate"].round(2).to_dict()
    {'b - a': 6.0, 'c - a': 3.0, 'c - b': -3.0}
    """
    check_choice("adjust", adjust, ("holm", "bonferroni", "fdr", "none", None))
    chosen = settable(model, variable)
    population, values = Population(model, groups_of(model, by, chosen)), values_of(model, chosen, None)
    means, (earlier, later) = means_at(population, chosen, values), np.triu_indices(len(values), 1)
    differences = means.values[..., later] - means.values[..., earlier]
    errors = np.concatenate([_pair_errors(means[place], later, earlier) for place in np.ndindex(differences.shape[:2])])
    names = [level_text(value) for value in values]
    labels = [(f"{names[b]} - {names[a]}",) for a, b in zip(earlier.tolist(), later.tolist())]
    index = population.index(labels, ["contrast"], outcomes_of(model))
    table = Estimates(
        index=index, values=differences.ravel(), errors=errors, df=model.covariance.df, level=level
    ).table()
    families = table["p_value"].to_numpy().reshape(-1, len(labels))
    table["p_value"] = np.concatenate([_adjusted(each, adjust) for each in families])
    return table


def _pair_errors(means: Linearised, later: Array, earlier: Array) -> Array:
    """From the covariance of the means, except for the pairs that may have no error, which are subtracted singly."""
    covariance = means.covariance
    known = np.isfinite(means.jacobian).all(axis=1)
    centred = means.jacobian - means.jacobian[known.argmax()]  # spares cancellation
    between = centred @ covariance.matrix @ centred.T
    variances = between.diagonal()[later] + between.diagonal()[earlier] - 2 * between[later, earlier]
    errors, own = np.sqrt(variances), means.errors**2
    singular = covariance.boundary is not None or covariance.unknown is not None
    doubtful = np.flatnonzero(singular | (variances <= _SMALL_GAP * (own[later] + own[earlier])))
    for start in range(0, len(doubtful), _PAIRS_AT_ONCE):
        pairs = doubtful[start : start + _PAIRS_AT_ONCE]
        errors[pairs] = (means[later[pairs]] - means[earlier[pairs]]).errors
    return errors


def _adjusted(p_values: Array, method: str | None) -> Array:
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    ranked, ranks, result = p_values[order], np.arange(1, len(order) + 1), p_values.copy()
    if method == "holm":
        ranked = np.maximum.accumulate(ranked * ranks[::-1])
    elif method == "bonferroni":
        ranked = ranked * len(order)
    elif method == "fdr":
        ranked = np.minimum.accumulate((ranked * len(order) / ranks)[::-1])[::-1]
    result[order] = np.minimum(ranked, 1)
    return result
