"""Marginal effects: how the prediction moves with each variable, through its transforms and interactions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analysis.design.variables import Variable
from analysis.effects.answers import Standardised
from analysis.effects.arguments.value_choice import contrast_label, read_value, values_to_compare
from analysis.effects.arguments.variable_choice import grouping_variable, settable, variables
from analysis.effects.standardisation.averages import standardise
from analysis.effects.standardisation.counterfactuals import Counterfactual, setting_change, setting_of, slope_change
from analysis.effects.standardisation.link_scale import average_columns, in_each_equation
from analysis.effects.standardisation.population import Population
from analysis.errors import AnalysisError, check_choice
from analysis.model.linearised import Linearised, join
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ABSOLUTE_RISKS, ALSO_CORRECTED


@question(ABSOLUTE_RISKS, serves=ALSO_CORRECTED)
def marginal_effects(
    model: Model, at: str | Mapping[str, Any] = "average", by: str | None = None, level: float = 0.95
) -> Standardised:
    """The change in the predicted mean or probability with each variable, averaged over the rows.

    A number has a "slope" per unit. A factor or 0/1 variable has a row "b - a" for each level against its
    reference. The index is `(variable, contrast)`, after `by` and, with several outcomes, `outcome`.

    - `at="means"` evaluates one person who has the mean of each number and the shares of each factor's levels.
    - `at="mean_probability"` multiplies the effect on the link scale by the link's derivative at the mean prediction.
    - `at={"age": 50}` sets those variables, and averages over the rest.
    - `by` averages within each level of another variable.

    Standard errors come from the delta method, with the covariates held fixed. An effect that needs a cell without
    data is NaN, and so is the slope of a step such as `np.floor(x)`.

    >>> import pandas as pd
    >>> from analysis import fit
    >>> table = pd.DataFrame({"x": [0, 1, 2, 3, 4], "y": [0.1, 0.8, 4.0, 9.2, 15.9]})
    >>> marginal_effects(fit("y ~ x + I(x**2)", table), at={"x": 3})["estimate"].round(2).to_dict()
    {('x', 'slope'): 6.0}
    """
    population = _population(model, at, by)
    asked = {each.name: _change(model, each) for each in variables(model) if each.name != by or not each.levels}
    labels = [(name, contrast) for name, (_, contrasts) in asked.items() for contrast in contrasts]
    changes = [change for change, _ in asked.values()]
    if not changes:
        raise AnalysisError(f"The model has no {'other ' * bool(by)}predictors, so there are no effects to show.")
    if at == "mean_probability":
        effects = _at_mean_probability(population, changes)
    else:
        found = standardise(population, changes)
        effects = join([each if one.slope else each[:, :, 1:] - each[:, :, :1] for one, each in zip(changes, found)], 2)
    return effects.estimates_as(
        Standardised,
        population.index(labels, ["variable", "contrast"], model.outcome.levels if model.outcome.is_multiclass else ()),
        level,
        groups=population.groups,
        outcomes=population.outcomes,
    )


def _change(model: Model, variable: Variable) -> tuple[Counterfactual, list[str]]:
    if not variable.levels:
        return slope_change(model, settable(model, variable.name)), ["slope"]
    values = values_to_compare(model, variable, None)
    return setting_change(model.design, {variable: values}), [contrast_label(each, values[0]) for each in values[1:]]


def _population(model: Model, at: Any, by: str | None) -> Population:
    population = Population(model, grouping_variable(model, by))
    if not isinstance(at, Mapping):
        check_choice("at", at, ("average", "means", "mean_probability"))
        return replace(population, at_means=at == "means")
    if by in at:
        raise AnalysisError(f"at= sets {by!r} for everyone, so by= cannot group by it. Keep one of them.")
    chosen = {settable(model, name): value for name, value in at.items()}
    values = {variable: [read_value(variable, value, "at")] for variable, value in chosen.items()}
    return replace(population, setting=setting_of(model.design, values))


def _at_mean_probability(population: Population, changes: Sequence[Counterfactual]) -> Linearised:
    model = population.model
    if model.outcome.is_multiclass:
        raise AnalysisError('Several outcomes have no one mean probability. Use at="average" or at="means".')
    parts = []
    for change in changes:
        columns = average_columns(population, change)
        functions = in_each_equation(model, columns if change.slope else columns[:, 1:] - columns[:, :1])
        parts.append(model.linear(functions * change.unit) * (1 / change.unit))
    moves, (mean,) = join(parts, 2), standardise(population, [setting_change(model.design, {})])
    link = model.family.link
    eta = link.function(mean.values)
    slope = mean.mapped(link.slope(eta), np.broadcast_to(link.relative_curvature(eta), eta.shape))
    values = np.where(np.isfinite(moves.values), moves.values * slope.values, np.nan)
    jacobian = moves.jacobian * slope.values[..., None] + slope.jacobian * moves.values[..., None]
    return Linearised(values, jacobian, model.covariance)
