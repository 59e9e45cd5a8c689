"""The variables that a question may name, and the groups that `by=` makes of one."""

from dataclasses import replace
from typing import Any

from analysis.design.variables import Variable
from analysis.effects.related.moving_together import related_design
from analysis.errors import AnalysisError
from analysis.messages import ByInterface, Message, Option, listing
from analysis.model.model import Model
from analysis.rows.summaries import level_counts

MOST_GROUPS = 20  # values of a number by which rows may be grouped


def variables(model: Model) -> list[Variable]:
    """The variables that tables of effects list, in the order of the formula. None is computed from another."""
    return [variable for variable in related_design(model.design).variables.values() if variable.listed]


def measured(model: Model) -> list[Variable]:
    """The listed columns that have a mean or levels, which dates do not."""
    return [variable for variable in model.design.variables.values() if variable.listed and variable.kind != "date"]


def settable(model: Model, name: Any) -> Variable:
    """The variable of this name, provided that it can be set to a value."""
    if _is_several(name):
        raise AnalysisError(f"This question is about one variable, and got {name!r}.", "Ask it of each in turn.")
    variable = related_design(model.design).variable(name)
    if variable.kind == "date":
        derived = [other.name for other in variables(model) if _is_derived_from(other, variable)]
        remedy = f"Name {listing(derived)} instead." if derived else "Derive a number from it as a column, and refit."
        raise AnalysisError(f"{name!r} holds dates, which have neither levels nor a unit.", remedy)
    return variable


def partners(model: Model, variable: str) -> list[str]:
    """The variables that share a term with this one, so that its effect depends on their values."""
    own = related_design(model.design).variable(variable)
    shared_factors = {code for term in model.design.coding.terms if set(term) & set(own.factors) for code in term}
    return [
        other.name
        for other in variables(model)
        if other.name != own.name
        and shared_factors & set(other.factors)
        and not _is_derived_from(other, own)
        and not _is_derived_from(own, other)
    ]


def grouping_variable(model: Model, by: Any, compared: Variable | None = None) -> Variable | None:
    """The variable that `by=` names, with its values as levels. It must not be the one that is `compared`."""
    if by is None:
        return None
    if _is_several(by):
        raise AnalysisError(
            Message("{by=} takes the name of one variable, and got {given!r}.", given=by),
            "Ask for each in turn. For their combinations, join them into one column and put that in the formula.",
        )
    variable = model.design.variable(by)
    if variable.kind == "date":
        variable = settable(model, by)
    if compared is not None and variable.name == compared.name:
        raise AnalysisError(
            Message("{by=} names {name!r}, the variable that is being compared.", name=by),
            "Name another, or leave it out.",
        )
    if variable.levels:
        return variable
    levels = few_values(model, variable)
    if not levels:
        remedy = ByInterface(
            python=f"Group it in the formula, or set it with marginal_effects(model, at={{{by!r}: value}}).",
            command_line="Group it in the formula.",
        )
        template = "{option} needs groups, and {name!r} is a number with over {most} values."
        raise AnalysisError(Message(template, option=Option("by"), name=by, most=MOST_GROUPS), remedy)
    return replace(variable, levels=levels)


def few_values(model: Model, number: Variable) -> tuple[Any, ...]:
    """The values of a number, if they are few enough to form groups."""
    return () if number.derived else tuple(level_counts(model.design.distinct, number.values, MOST_GROUPS))


def _is_several(names: Any) -> bool:
    return hasattr(names, "__iter__") and not isinstance(names, str)


def _is_derived_from(grouping: Variable, column: Variable) -> bool:
    return grouping.derived and grouping.name in column.factors
