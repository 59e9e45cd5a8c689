"""The functions that a saved term may use, with the types that each takes and gives.

Each works row by row, in time and memory that are proportional to the rows. The types keep it so: text can be compared
and chosen, but never multiplied. A name that has been released keeps its meaning for good, since files hold it.
"""

import ast
import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from analysis.design.formula.operators import counting


class Type(enum.Enum):
    NUMBER = "number"
    BOOLEAN = "boolean"  # It may stand wherever a number may.
    TEXT = "text"  # or the level of a Categorical, whatever that is
    DATE = "date"
    DURATION = "duration"
    LIST = "list"  # of constants
    FINAL = "final"  # a spline's columns or a number's bins, which no function takes

    def suits(self, wanted: "Type") -> bool:
        return self is wanted or (self is Type.BOOLEAN and wanted is Type.NUMBER)


NUMBER = Type.NUMBER
BOOLEAN = Type.BOOLEAN
TEXT = Type.TEXT
DATE = Type.DATE
DURATION = Type.DURATION

Signatures = dict[tuple[Type, ...], Type]  # the type of the result, for the types of the arguments


@dataclass(frozen=True, eq=False)
class Function:
    """`python` is a template of its code. `written_as` are the operators, functions and methods that mean it."""

    name: str
    python: str
    signatures: Signatures
    written_as: tuple[Any, ...] = ()
    is_arithmetic: bool = False  # whether it could overflow on integers, or mistake the sum of two booleans

    def result_for(self, types: list[Type]) -> Type | None:
        for wanted, result in self.signatures.items():
            if len(wanted) == len(types) and all(map(Type.suits, types, wanted)):
                return result
        return None


_OF_ONE: Signatures = {(NUMBER,): NUMBER}
_OF_TWO: Signatures = {(NUMBER, NUMBER): NUMBER}
_COMPARISON: Signatures = {(each, each): BOOLEAN for each in (NUMBER, TEXT, DATE, DURATION)} | {
    (DATE, TEXT): BOOLEAN,
    (TEXT, NUMBER): BOOLEAN,
}
_CONDITIONS: Signatures = {(NUMBER, NUMBER): BOOLEAN}
_CHOICE: Signatures = {(NUMBER, each, each): each for each in (BOOLEAN, NUMBER, TEXT)}
_MEMBERSHIP: Signatures = {(each, Type.LIST): BOOLEAN for each in (NUMBER, TEXT)}
_NUMPY_NAMES = (
    *("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "cbrt", "sign", "floor", "ceil"),
    *("sin", "cos", "tan", "tanh", "arcsin", "arctan", "arcsinh"),
)
_PARTS_OF_A_DATE = ("year", "quarter", "month", "day", "dayofweek", "dayofyear", "hour")


def _arithmetic(name: str, python: str, signatures: Signatures, *written_as: Any) -> Function:
    return Function(name, python, signatures, written_as, is_arithmetic=True)


_FUNCTIONS = (
    _arithmetic("add", "({} + {})", _OF_TWO, ast.Add, counting(np.add)),
    _arithmetic("subtract", "({} - {})", _OF_TWO | {(DATE, DATE): DURATION}, ast.Sub, np.subtract),
    _arithmetic("multiply", "({} * {})", _OF_TWO, ast.Mult, np.multiply),
    _arithmetic("power", "({} ** {})", _OF_TWO, ast.Pow, np.power, pow, "pow"),
    _arithmetic("negative", "(-{})", _OF_ONE, ast.USub, np.negative),
    _arithmetic("square", "np.square({})", _OF_ONE, np.square),
    Function("divide", "({} / {})", _OF_TWO | {(DURATION, DURATION): NUMBER}, (ast.Div, np.divide)),
    Function("floor_divide", "({} // {})", _OF_TWO, (ast.FloorDiv, np.floor_divide)),
    Function("remainder", "({} % {})", _OF_TWO, (ast.Mod, np.remainder)),
    *(_arithmetic(name, f"np.{name}({{}})", _OF_ONE, getattr(np, name)) for name in _NUMPY_NAMES),
    _arithmetic("logit", "scipy.special.logit({})", _OF_ONE, special.logit),
    _arithmetic("expit", "scipy.special.expit({})", _OF_ONE, special.expit),
    Function("abs", "np.abs({})", _OF_ONE, (np.abs, abs, "abs")),
    Function("round", "np.round({}, {})", _OF_TWO, (np.round, round, "round")),
    Function("minimum", "np.minimum({}, {})", _OF_TWO, (np.minimum,)),
    Function("maximum", "np.maximum({}, {})", _OF_TWO, (np.maximum,)),
    Function("as_integer", "{}.astype(np.int64)", _OF_ONE),
    Function("as_number", "{}.astype(np.float64)", _OF_ONE | {(TEXT,): NUMBER}),
    Function("equal", "({} == {})", _COMPARISON, (ast.Eq, "eq")),
    Function("not_equal", "({} != {})", _COMPARISON, (ast.NotEq, "ne")),
    Function("less", "({} < {})", _COMPARISON, (ast.Lt, "lt")),
    Function("at_most", "({} <= {})", _COMPARISON, (ast.LtE, "le")),
    Function("greater", "({} > {})", _COMPARISON, (ast.Gt, "gt")),
    Function("at_least", "({} >= {})", _COMPARISON, (ast.GtE, "ge")),
    Function("is_in", "np.isin({}, {})", _MEMBERSHIP, (np.isin, "isin")),
    Function("and", "({} & {})", _CONDITIONS, (ast.BitAnd,)),
    Function("or", "({} | {})", _CONDITIONS, (ast.BitOr,)),
    Function("not", "({} == 0)", {(NUMBER,): BOOLEAN}, (ast.Invert, np.logical_not)),
    Function("where", "np.where({}, {}, {})", _CHOICE, (np.where,)),
    *(Function(part, f"{{}}.dt.{part}", {(DATE,): NUMBER}, (f"dt.{part}",)) for part in _PARTS_OF_A_DATE),
    Function("days", "{}.dt.days", {(DURATION,): NUMBER}, ("dt.days",)),
    Function("seconds", "{}.dt.total_seconds()", {(DURATION,): NUMBER}, ("dt.total_seconds",)),
)
FUNCTIONS = {function.name: function for function in _FUNCTIONS}


def function_written_as(spelling: Any) -> Function | None:
    """The listed function that an operator's class, a Python function or a method's name stands for."""
    for function in _FUNCTIONS:
        for known in function.written_as:
            if known is spelling or (isinstance(spelling, str) and known == spelling):
                return function
    return None
