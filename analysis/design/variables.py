"""The variables of a model as its user thinks of them: `city` and `age`, not `C(city, Sum)` and `I(age**2)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.rows.columns import Coded, Values, encode
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts
from analysis.rows.table import Table


@dataclass(frozen=True, eq=False)
class Variable:
    """A column that the predictors use, or one derived from it: a grouping, such as `I(age > 40)`, or a date's number.

    A "binary" variable is a number that is only ever 0 or 1. `factors` are the codes of the factors that depend on
    the variable. A column that enters only through derived variables is not `listed`: they stand for it in tables.
    """

    name: str
    kind: Literal["factor", "binary", "number", "date"]
    factors: tuple[str, ...]
    levels: tuple[Any, ...] = ()
    reference: Any = None
    derived: bool = False
    listed: bool = True

    def values(self, rows: Rows) -> Values:
        if not self.derived:
            return rows.variables[self.name]
        return Coded(rows.factors[self.name], self.levels) if self.levels else rows.factors[self.name]

    def codes(self, rows: Rows) -> Array:
        return encode(self.values(rows), self.levels)


def find_variables(factors: Mapping[str, Factor], examples: Mapping[str, Values], table: Table) -> dict[str, Variable]:
    """The variables in the order of the formula, each derived one after the columns that it is made from."""
    variables: dict[str, Variable] = {}
    for code, factor in factors.items():
        for name in factor.expression.variables:
            if name not in variables:
                users = {key: each for key, each in factors.items() if name in each.expression.variables}
                variables[name] = _column_variable(name, users, examples[name], table)
        sources = [variables[name] for name in factor.expression.variables]
        if factor.is_categorical:
            # A grouping of columns whose own levels are listed would only repeat them.
            are_listed_by_level = all(source.levels and source.listed for source in sources)
            if factor.expression.column is None and not are_listed_by_level:
                variables[code] = Variable(code, "factor", (code,), factor.levels, factor.reference, derived=True)
        elif any(source.kind == "date" and not source.listed for source in sources):
            variables[code] = Variable(code, "number", (code,), derived=True)
    return variables


def _column_variable(name: str, users: dict[str, Factor], example: Values, table: Table) -> Variable:
    """The variable of one column, given the factors that use it."""
    codes = tuple(users)
    for factor in users.values():
        if factor.is_categorical and factor.expression.column is not None:
            return Variable(name, "factor", codes, factor.levels, factor.reference)
    if not isinstance(example, Coded) and example.dtype.kind in "Mm":
        # A date that gives one number, such as the days since the first, is listed as that number.
        numeric_columns = sum(factor.width for factor in users.values() if not factor.is_categorical)
        return Variable(name, "date", codes, listed=numeric_columns > 1)

    def values_in_use(most: int | None) -> tuple[Any, ...]:
        return tuple(level_counts(table, lambda part: part.variables[name], most))

    is_only_grouped = all(factor.is_categorical for factor in users.values())
    most_groups = max(len(factor.level_sizes) for factor in users.values())
    if isinstance(example, Coded) or example.dtype.kind == "b":
        levels = values_in_use(None)
        is_merged = is_only_grouped and len(levels) > most_groups
        return Variable(name, "factor", codes, levels, levels[0], listed=not is_merged)
    if is_only_grouped:
        levels = values_in_use(most_groups)
        if levels:
            return Variable(name, "factor", codes, levels, levels[0])
        return Variable(name, "number", codes, listed=False)
    if values_in_use(2) == (0, 1):
        return Variable(name, "binary", codes, (0, 1), 0)
    return Variable(name, "number", codes)
