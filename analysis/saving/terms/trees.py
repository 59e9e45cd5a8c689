"""A stored term, checked, as a tree of columns, constants and listed functions.

No text of a file ever becomes code. What runs is put together from the templates in `listed_functions`, with a name of
our own in the place of each column and each constant.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from analysis import limits
from analysis.design.formula.expressions import Expression
from analysis.rows.columns import Coded, Values
from analysis.saving.json_values import Field, Unfit
from analysis.saving.terms.binning_and_splines import TRANSFORMS, Pieces
from analysis.saving.terms.listed_functions import FUNCTIONS, Function, Type

_LONGEST_TEXT = 200  # characters of a constant, which `where` may copy into every row
_MOST_ARGUMENTS = 3
_TYPE_OF_DTYPE = {"b": Type.BOOLEAN, "M": Type.DATE, "m": Type.DURATION}
_TYPE_OF_CONSTANT = {
    bool: Type.BOOLEAN,
    int: Type.NUMBER,
    float: Type.NUMBER,
    str: Type.TEXT,
    pd.Timestamp: Type.DATE,
    pd.Timedelta: Type.DURATION,
}


@dataclass(frozen=True)
class Column:
    name: str
    type: Type


@dataclass(frozen=True)
class Constant:
    value: Any
    type: Type


@dataclass(frozen=True)
class Call:
    function: Function
    arguments: tuple["Tree", ...]
    type: Type


@dataclass(frozen=True)
class Transformed:
    """The bins of a number, or the `width` columns of a spline with these `pieces`."""

    function: Callable[[Any], Any]
    argument: "Tree"
    pieces: Pieces | None = None
    width: int = 1
    type: Type = Type.FINAL


Tree = Column | Constant | Call | Transformed


def type_of(example: Values) -> Type:
    return Type.TEXT if isinstance(example, Coded) else _TYPE_OF_DTYPE.get(example.dtype.kind, Type.NUMBER)


@dataclass
class TermReader:
    """Reads the terms of one model, whose columns are like the `examples`, and counts the steps that they take."""

    examples: Mapping[str, Values]
    steps: int = 0

    def read(self, term: Field) -> Tree:
        tree = self._read(term, depth=1)
        if isinstance(tree, Constant):
            raise Unfit("a term names no column")
        return tree

    def _read(self, term: Field, depth: int) -> Tree:
        self._count(1)
        if depth > limits.SAVED_TERM_DEPTH:
            raise Unfit(f"a term is nested more than {limits.SAVED_TERM_DEPTH} deep")
        if term["column"].is_given:
            name = term["column"].choice(self.examples)
            return Column(name, type_of(self.examples[name]))
        if term["constant"].is_given:
            return self._constant(term["constant"])
        name = term["function"].choice(FUNCTIONS.keys() | TRANSFORMS.keys())
        arguments = [self._read(each, depth + 1) for each in term["of"].items(_MOST_ARGUMENTS, least=1)]
        # Python itself would compute a function of constants, and 9 ** 9 ** 9 would take for ever.
        if all(isinstance(each, Constant) for each in arguments):
            raise Unfit(f"{name} is applied to no column")
        return self._transformed(name, term, arguments) if name in TRANSFORMS else _call(FUNCTIONS[name], arguments)

    def _count(self, steps: int) -> None:
        self.steps += steps
        if self.steps > limits.SAVED_TERM_STEPS:
            raise Unfit(f"the terms take more than {limits.SAVED_TERM_STEPS:,} steps")

    def _constant(self, stored: Field) -> Constant:
        if isinstance(stored.value, list):
            self._count(len(stored.value))
            return Constant([_single_constant(each).value for each in stored.items()], Type.LIST)
        return _single_constant(stored)

    def _transformed(self, name: str, term: Field, arguments: list[Tree]) -> Transformed:
        if len(arguments) > 1 or not arguments[0].type.suits(Type.NUMBER):
            raise Unfit(f"{name} takes one number")
        transform = TRANSFORMS[name]
        function = transform.read(term)
        if transform.pieces is None:
            return Transformed(function, arguments[0])
        pieces = transform.pieces(function)
        self._count(len(pieces.knots))
        try:
            width = function(pieces.knots[:1]).shape[1]
        except ValueError as error:
            raise Unfit(f"the settings of {name} make no spline") from error
        return Transformed(function, arguments[0], pieces, width)


def _single_constant(stored: Field) -> Constant:
    value = stored.level()
    if type(value) not in _TYPE_OF_CONSTANT or (isinstance(value, str) and len(value) > _LONGEST_TEXT):
        raise Unfit(f"a constant is not a number, a date, a duration or a text of up to {_LONGEST_TEXT} characters")
    return Constant(value, _TYPE_OF_CONSTANT[type(value)])


def _call(function: Function, arguments: list[Tree]) -> Call:
    types = [argument.type for argument in arguments]
    result = function.result_for(types)
    if result is None:
        raise Unfit(f"{function.name} is not listed for ({', '.join(each.value for each in types)})")
    if function.name in ("and", "or") and any(isinstance(each, Constant) for each in arguments):
        raise Unfit("& and | are listed for conditions, and not for the bits of a number")
    return Call(function, tuple(arguments), result)


@dataclass
class _Aliases:
    """The names that stand for columns and for other values in the code of one term."""

    of_columns: dict[str, str] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=lambda: {"np": np, "scipy": scipy})

    def code_of(self, tree: Tree) -> str:
        if isinstance(tree, Column):
            return self.of_columns.setdefault(tree.name, f"_column{len(self.of_columns)}")
        if isinstance(tree, Constant):
            return self._alias_for(tree.value)
        if isinstance(tree, Transformed):
            return f"{self._alias_for(tree.function)}({self.code_of(tree.argument)})"
        return tree.function.python.format(*map(self.code_of, tree.arguments))

    def _alias_for(self, value: Any) -> str:
        alias = f"_constant{len(self.values)}"
        self.values[alias] = value
        return alias


def expression_of(name: str, tree: Tree, *, categorical: bool = False) -> Expression:
    """The term as a design evaluates it."""
    aliases = _Aliases()
    source = aliases.code_of(tree)
    columns = {alias: column for column, alias in aliases.of_columns.items()}
    constants = {} if isinstance(tree, Column) else aliases.values
    return Expression(name, source, columns, constants, categorical=categorical)
