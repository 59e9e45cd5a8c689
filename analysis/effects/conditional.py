"""Comparisons on the link scale, within a model and within its crude counterpart."""

from collections.abc import Mapping, Sequence
from typing import Any

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.formula.expressions import Expression
from analysis.design.model_design import Design
from analysis.design.variables import Variable
from analysis.effects.standardisation.averages import average_columns
from analysis.effects.standardisation.counterfactuals import setting_change
from analysis.effects.standardisation.population import Population
from analysis.model.model import Model
from analysis.model.refitting import refit
from analysis.rows.summaries import level_counts


def crude_fit(model: Model, kept: Sequence[Variable]) -> Model:
    """The model on the same rows with only the terms that these variables make up."""
    design, names = model.design, {variable.name for variable in kept}
    own = {
        code for code, factor in design.factors.items() if code in names or names >= set(factor.expression.variables)
    }
    terms = [term for term in design.coding.terms if term and own >= set(term)]
    if len(terms) == len(design.coding.terms) - (() in design.coding.terms):
        return model
    # A variable that enters only with others, as in I(x * z) or x:z, stands for itself.
    alone = [each for each in kept if not any(set(term) & set(each.factors) for term in terms)]
    mains = [[code for code in each.factors if code in own] for each in alone]
    added = {each.name: _plain_factor(design, each) for each, codes in zip(alone, mains) if not codes}
    terms = [(), *terms, *((code,) for codes in [*mains, added] for code in codes)]
    return refit(model, design.with_factors(added, terms) if added else design.with_terms(terms))


def _plain_factor(design: Design, variable: Variable) -> Factor:
    counts = level_counts(design.distinct, variable.values) if variable.kind == "factor" else {}
    return Factor(Expression.of_column(variable.name, variable.name), counts)


def columns_at(model: Model, values: Mapping[Variable, Sequence[Any]]) -> Array:
    """The mean of the columns that the variables enter, in each scenario; `model` may be a crude counterpart."""
    return average_columns(Population(model), setting_change(model.design, values))[0]
