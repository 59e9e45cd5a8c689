"""The values at which a question sets a variable: those that the user names, checked, or else the defaults."""

import math
import numbers
from typing import Any

import numpy as np

from analysis.design.variables import Variable
from analysis.effects.arguments.typical_values import Distributions
from analysis.errors import AnalysisError
from analysis.messages import Message, Option
from analysis.model.model import Model
from analysis.rows.columns import find_level, level_text

_LARGEST_EXACT_INTEGER = 2**53  # in a float


def read_value(variable: Variable, value: Any, option: str) -> Any:
    """The level or number that the user means in an option. It may come as text, as on a command line."""
    if variable.levels:
        return find_level(variable.levels, value, Option(option), variable.name)
    try:
        number = float(value) if isinstance(value, numbers.Real | str | np.bool_) else math.nan
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        template = "{option} gives {value!r} for {name!r}, which is a number."
        raise AnalysisError(
            Message(template, option=Option(option), value=value, name=variable.name), "Give a finite one."
        )
    return int(number) if number.is_integer() and abs(number) < _LARGEST_EXACT_INTEGER else number


def check_varies(variable: Variable, least: float, greatest: float) -> None:
    if least == greatest:
        raise AnalysisError(
            f"{variable.name!r} is {level_text(least)} in every row used, so there is nothing to compare.",
            "Remove it from the formula, or use rows in which it varies.",
        )


def default_values(model: Model, variable: Variable) -> list[Any]:
    """All the levels of a factor, or the lower and upper quartile of a number."""
    if variable.levels:
        return list(variable.levels)
    found = Distributions(model).quartiles(variable)
    check_varies(variable, found[0], found[-1])
    return [found[0], found[-1]]


def values_to_set(model: Model, variable: Variable, values: Any) -> list[Any]:
    """One or more different values of a variable."""
    if values is None:
        return default_values(model, variable)
    chosen = _read_values(variable, values)
    if not chosen or len(set(chosen)) < len(chosen):
        cause = Message(
            "{values=} needs different values of {name!r}; got {given!r}.", name=variable.name, given=values
        )
        raise AnalysisError(cause, _example(model, variable))
    return chosen


def values_to_compare(model: Model, variable: Variable, values: Any) -> list[Any]:
    """Two or more different values of a variable, of which the first is the reference."""
    if values is None:
        return sorted(default_values(model, variable), key=lambda value: value != variable.reference)
    chosen = _read_values(variable, values)
    if len(chosen) < 2 or len(set(chosen)) < len(chosen):
        template = "{values=} needs two or more different values of {name!r}; got {given!r}."
        raise AnalysisError(Message(template, name=variable.name, given=values), _example(model, variable))
    return chosen


def contrast_label(value: Any, against: Any) -> str:
    return f"{level_text(value)} - {level_text(against)}"


def _read_values(variable: Variable, values: Any) -> list[Any]:
    is_several = np.iterable(values) and not isinstance(values, str)
    return [read_value(variable, value, "values") for value in (values if is_several else [values])]


def _example(model: Model, variable: Variable) -> Message:
    return Message("For example, {option}.", option=Option("values", tuple(default_values(model, variable)[:2])))
