"""The levels of a factor: their standardised means, their deviations, and every pair compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.effects.answers import LevelMeans, Standardised
from analysis.effects.arguments.value_choice import values_to_set
from analysis.effects.arguments.variable_choice import grouping_variable, settable
from analysis.effects.standardisation.averages import standardise
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.link_scale import average_columns, in_each_equation
from analysis.effects.standardisation.population import Population
from analysis.errors import check_choice
from analysis.families.base import MeanKind
from analysis.families.links import EffectScale
from analysis.model.estimates import Estimates, Inference, IntervalScale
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


def mean_limits(model: Model, means: Linearised, answer: Any) -> Any:
    """The answer with limits that stay where such a mean can lie."""
    kind = model.outcome.mean_kind
    if kind is not MeanKind.RISK:
        return replace(answer, interval_scale=IntervalScale.LOG if kind is MeanKind.COUNT else IntervalScale.IDENTITY)
    scales = {EffectScale.LOG_MEAN: IntervalScale.LOG, EffectScale.MEAN: IntervalScale.IDENTITY}
    answer = replace(answer, interval_scale=scales.get(model.link.effect_scale, IntervalScale.LOGIT), bounds=(0, 1))
    outside = (answer.values < 0) | (answer.values > 1)
    if model.link.is_bounded and outside.any():  # these links promise a probability only among the fitted rows
        values = np.where(outside & model.family.is_binary, np.nan, answer.values)
        return replace(answer, values=values, errors=np.where(outside, np.nan, answer.errors))
    return answer


@dataclass(frozen=True, eq=False, kw_only=True)
class LevelContrasts(Standardised):
    adjust: str | None

    def inference(self) -> Inference:
        found = super().inference()
        families = found.p_value.reshape(len(self.groups) * len(self.outcomes), -1)
        return found._replace(p_value=np.concatenate([_adjusted(family, self.adjust) for family in families]))


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def level_means(
    model: Model, variable: str, by: str | None = None, values: Any = None, level: float = 0.95
) -> LevelMeans:
    """The mean prediction, on the response scale, with every row set to each level of a variable.

    The other variables keep their observed values, so the means are standardised to the sample. A number is set to
    its lower and upper quartile, or to `values`. `by` averages within each level of another variable. The index is
    `level`, after `by` and, with several outcomes, `outcome`. Limits for a probability stay inside [0, 1]. A mean
    that needs a cell without data is NaN. `p_value` only tests a mean against zero: `level_contrasts` compares them.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> level_means(fit("ill ~ smoke", table, counts="n"), "smoke")["estimate"].round(2).to_dict()
    {0: 0.2, 1: 0.6}
    """
    chosen = settable(model, variable)
    population, values = Population(model, grouping_variable(model, by, chosen)), values_to_set(model, chosen, values)
    index = population.index(
        [(value,) for value in values], ["level"], model.outcome.levels if model.outcome.is_multiclass else ()
    )
    means = means_at(population, chosen, values)
    return mean_limits(
        model,
        means,
        means.estimates_as(
            LevelMeans, index, level, at=tuple(values), groups=population.groups, outcomes=population.outcomes
        ),
    )


@question(serves=ALSO_CORRECTED)
def level_effects(model: Model, variable: str, level: float = 0.95) -> Estimates:
    """Each level's deviation from the unweighted mean of the levels, on the link scale.

    These are the coefficients of Sum coding, with the level that it leaves out, whatever the coding of the fit.
    Where the variable interacts, they are averaged over the observed values of its partners. The index is `level`.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"city": list("aabbcc"), "y": [9, 11, 15, 17, 12, 14]})
    >>> level_effects(fit("y ~ city", table), "city")["estimate"].round(2).abs().to_dict()
    {'a': 3.0, 'b': 3.0, 'c': 0.0}
    """
    chosen, population = settable(model, variable), Population(model)
    values = values_to_set(model, chosen, None)
    columns = average_columns(population, setting_change(model.design, {chosen: values}))
    deviations = model.linear(in_each_equation(model, columns - columns.mean(axis=1, keepdims=True)))
    return deviations.estimates(population.index([(value,) for value in values], ["level"], model.equations), level)


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def level_contrasts(
    model: Model, variable: str, adjust: str | None = "holm", by: str | None = None, level: float = 0.95
) -> LevelContrasts:
    """The difference between every pair of level means, as "b - a" with the later level first.

    `adjust` corrects the p-values for the number of estimable pairs, within each group and outcome: "holm",
    "bonferroni", "fdr" (Benjamini and Hochberg) or "none". The limits are those of each pair alone.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"city": list("aabbcc"), "y": [9, 11, 15, 17, 12, 14]})
    >>> level_contrasts(fit("y ~ city", table), "city")["estimate"].round(2).to_dict()
    {'b - a': 6.0, 'c - a': 3.0, 'c - b': -3.0}
    """
    check_choice("adjust", adjust, ("holm", "bonferroni", "fdr", "none", None))
    chosen = settable(model, variable)
    population, values = Population(model, grouping_variable(model, by, chosen)), values_to_set(model, chosen, None)
    means, (earlier, later) = means_at(population, chosen, values), np.triu_indices(len(values), 1)
    differences = means.values[..., later] - means.values[..., earlier]
    errors = np.concatenate([_pair_errors(means[place], later, earlier) for place in np.ndindex(differences.shape[:2])])
    names = [level_text(value) for value in values]
    labels = [(f"{names[b]} - {names[a]}",) for a, b in zip(earlier.tolist(), later.tolist())]
    index = population.index(labels, ["contrast"], model.outcome.levels if model.outcome.is_multiclass else ())
    return LevelContrasts(
        index=index,
        values=differences.ravel(),
        errors=errors,
        df=model.covariance.df,
        level=level,
        adjust=adjust,
        groups=population.groups,
        outcomes=population.outcomes,
    )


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
