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
    variables: dict[str, Variable] = {}
    for code, factor in factors.items():
        for name in factor.expression.variables:
            if name not in variables:
                own = {key: each for key, each in factors.items() if name in each.expression.variables}
                variables[name] = _column(name, own, examples[name], table)
        spoken_for = all(variables[name].levels and variables[name].listed for name in factor.expression.variables)
        if factor.is_categorical and factor.expression.column is None and not spoken_for:
            variables[code] = Variable(code, "factor", (code,), factor.levels, factor.reference, derived=True)
        elif not factor.is_categorical and any(
            _is_unlisted_date(variables[name]) for name in factor.expression.variables
        ):
            variables[code] = Variable(code, "number", (code,), derived=True)
    return variables


def _is_unlisted_date(variable: Variable) -> bool:
    return variable.kind == "date" and not variable.listed


def _column(name: str, own: dict[str, Factor], example: Values, table: Table) -> Variable:
    codes = tuple(own)
    for factor in own.values():
        if factor.is_categorical and factor.expression.column is not None:
            return Variable(name, "factor", codes, factor.levels, factor.reference)
    kind = "O" if isinstance(example, Coded) else example.dtype.kind
    grouped = all(factor.is_categorical for factor in own.values())
    most = max(len(factor.level_sizes) for factor in own.values()) if grouped else 2
    levels = tuple(level_counts(table, lambda part: part.variables[name], None if kind in "Ob" else most))
    if kind in "Mm":
        numbers = [factor.width for factor in own.values() if not factor.is_categorical]
        return Variable(name, "date", codes, listed=numbers not in ([], [1]))
    if kind in "Ob" or (grouped and levels):
        return Variable(name, "factor", codes, levels, levels[0], listed=not grouped or len(levels) <= most)
    if levels == (0, 1):
        return Variable(name, "binary", codes, (0, 1), 0)
    return Variable(name, "number", codes, listed=not grouped)
