"""The crude counterpart of a model: the same rows and options, with only the terms of some of its variables."""

from collections.abc import Sequence

from analysis.design.contrasts import Factor
from analysis.design.formula.expressions import Expression
from analysis.design.model_design import Design
from analysis.design.variables import Variable
from analysis.effects.related.moving_together import other_dummies
from analysis.model.model import Model
from analysis.model.refitting import refit
from analysis.rows.summaries import level_counts

_INTERCEPT = ()


def crude_fit(model: Model, kept: Sequence[Variable]) -> Model:
    """The model with only the terms that the `kept` variables make up, and the other dummies of their factors.

    A ridge is left out, so that a crude estimate is the one that the counts give.
    """
    design = model.design
    names = {variable.name for variable in kept}
    names |= {dummy.name for variable in kept for dummy in other_dummies(design, variable)}
    own_factors = {
        code for code, factor in design.factors.items() if code in names or names >= set(factor.expression.variables)
    }
    all_terms = [term for term in design.coding.terms if term != _INTERCEPT]
    terms = [term for term in all_terms if own_factors >= set(term)]
    if terms == all_terms:
        return refit(model, without_ridge=True) if model.options.ridge else model

    # A variable that enters only together with others, as in x:z or I(x * z), gets a term to itself.
    main_effects = []
    new_factors = {}
    for variable in kept:
        if any(set(term) & set(variable.factors) for term in terms):
            continue
        codes = [code for code in variable.factors if code in own_factors]
        if not codes:
            new_factors[variable.name] = _plain_factor(design, variable)
        main_effects += [(code,) for code in codes or [variable.name]]
    terms = [_INTERCEPT, *terms, *main_effects]
    crude_design = design.with_factors(new_factors, terms) if new_factors else design.with_terms(terms)
    return refit(model, crude_design, without_ridge=True)


def _plain_factor(design: Design, variable: Variable) -> Factor:
    level_sizes = level_counts(design.distinct, variable.values) if variable.kind == "factor" else {}
    return Factor(Expression.of_column(variable.name, variable.name), level_sizes)
