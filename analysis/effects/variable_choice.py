"""The variables, values and groups that a question names, checked; and the defaults where it names none."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.model.model import Model
from analysis.rows.columns import find_level, level_text
from analysis.rows.rows import Rows, is_ones
from analysis.rows.summaries import level_counts, quantiles
from analysis.rows.table import all_rows_or_sample

MOST_GROUPS = 20  # values of a number by which rows may be grouped


def variables(model: Model) -> list[Variable]:
    """The variables that tables list, in the order of the formula."""
    return [variable for variable in model.design.variables.values() if variable.listed]


def measured(model: Model) -> list[Variable]:
    """The listed variables that have a mean or levels, which dates do not."""
    return [variable for variable in variables(model) if variable.kind != "date"]


def settable(model: Model, name: str) -> Variable:
    variable = model.design.variable(name)
    if variable.kind == "date":
        derived = [each.name for each in variables(model) if each.derived and each.name in variable.factors]
        remedy = f"Name {listing(derived)} instead." if derived else "Derive a number from it as a column, and refit."
        raise AnalysisError(f"{name!r} holds dates, which have neither levels nor a unit. {remedy}")
    return variable


def partners(model: Model, variable: str) -> list[str]:
    """The variables that share a term with this one, so that its effect depends on their values."""
    own = model.design.variable(variable)
    shared = {code for term in model.design.coding.terms if set(term) & set(own.factors) for code in term}
    return [
        other.name
        for other in variables(model)
        if other is not own and shared & set(other.factors) and not _derives(other, own) and not _derives(own, other)
    ]


def _derives(grouping: Variable, column: Variable) -> bool:
    return grouping.derived and grouping.name in column.factors


def quantiles_among(values: Any, weight: Array, subjects: Array, shares: Sequence[float]) -> Array:
    """Quantiles under sampling weights, which are scaled to sum to the number of subjects."""
    return quantiles(values, weight if is_ones(weight) else weight * (subjects.sum() / weight.sum()), shares)


class Quartiles:
    """Where a fit's numbers lie, each found once. On a Dask DataFrame the quantiles come from a sample."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.of, self.range = cache(self._of), cache(self._range)

    @cached_property
    def rows(self) -> Rows:
        return all_rows_or_sample(self.model.design.rows)

    def at(self, variable: Variable, shares: Sequence[float]) -> list[float]:
        return quantiles_among(variable.values(self.rows), self.rows.weight, self.rows.subjects, shares).tolist()

    def _range(self, variable: Variable) -> tuple[float, float]:
        values: Any = variable.values(self.rows)
        return float(values.min()), float(values.max())

    def _of(self, variable: Variable) -> list[float]:
        (low, high), found = self.range(variable), self.at(variable, [0.25, 0.5, 0.75])
        found = found if found[0] < found[-1] else [low, high]
        digits = 1 - math.floor(math.log10(found[-1] - found[0] or 1.0))
        # Rounding twice sends a value that lies halfway the same way, whatever its last bits are.
        return sorted({min(max(round(round(value, digits + 6), digits), low), high) for value in found})


def quartiles(model: Model, variable: str) -> list[float]:
    """A number's distinct quartiles, to two digits of their span; its least and greatest value where they coincide."""
    return Quartiles(model).of(settable(model, variable))


def round_step(model: Model, variable: str) -> float:
    """The step for a number's effect: the largest power of ten within its range and twice its interquartile range."""
    chosen, where = settable(model, variable), Quartiles(model)
    (low, high), found = where.range(chosen), where.of(chosen)
    widest = min(2 * (found[-1] - found[0]) or 1.0, high - low or 1.0)
    return 10.0 ** math.floor(math.log10(widest) + 1e-9)


def value_of(variable: Variable, value: Any, option: str) -> Any:
    """The level or number that the user means, which may be its text, as on a command line."""
    if variable.levels:
        return find_level(variable.levels, value, option, variable.name)
    try:
        number = float(value) if isinstance(value, numbers.Real | str | np.bool_) else math.nan
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise AnalysisError(f"{option} gives {value!r} for {variable.name!r}, which is a number. Give a finite one.")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def check_varies(variable: Variable, low: float, high: float) -> None:
    if low == high:
        raise AnalysisError(
            f"{variable.name!r} is {level_text(low)} in every row used, so there is nothing to compare. "
            "Remove it from the formula, or use rows in which it varies."
        )


def values_of(model: Model, variable: Variable, values: Any, least: int = 1) -> list[Any]:
    """The values at which to set a variable. By default all its levels, or its lower and upper quartile."""
    if values is None:
        if variable.levels:
            return list(variable.levels)
        found = quartiles(model, variable.name)
        check_varies(variable, found[0], found[-1])
        return [found[0], found[-1]]
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    chosen = [value_of(variable, value, "values=") for value in listed]
    if len(set(chosen)) < max(least, len(chosen)):
        raise AnalysisError(
            f"values= needs {'two or more ' * (least > 1)}different values of {variable.name!r}; got {values!r}. "
            f"For example, values={tuple(values_of(model, variable, None)[:2])!r}."
        )
    return chosen


def against_reference(model: Model, variable: Variable, values: Any) -> list[Any]:
    """Values to compare, of which the first is the reference."""
    chosen = values_of(model, variable, values, least=2)
    return (
        sorted(chosen, key=lambda level: level != variable.reference) if values is None and variable.levels else chosen
    )


def contrast_label(value: Any, against: Any) -> str:
    return f"{level_text(value)} - {level_text(against)}"


def groups_of(model: Model, by: str | None, variable: Variable | None = None) -> Variable | None:
    """The variable that `by=` names, with its values as levels."""
    if by is None:
        return None
    chosen = settable(model, by)
    if chosen is variable:
        raise AnalysisError(f"by= names {by!r}, the variable that is being compared. Name another, or leave it out.")
    if chosen.levels:
        return chosen
    levels = () if chosen.derived else tuple(level_counts(model.design.distinct, chosen.values, MOST_GROUPS))
    if not levels:
        raise AnalysisError(
            f"by= needs groups, and {by!r} is a number with over {MOST_GROUPS} values. Group it in the formula, or "
            f"set it with marginal_effects(model, at={{{by!r}: value}})."
        )
    return replace(chosen, levels=levels)
