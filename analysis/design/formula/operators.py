"""Python's operators, where on columns they would quietly compute something other than what the code says.

Where the meaning is plain it is computed: a sum of booleans is a count, and ~ turns a 0/1 column around. Where it is
not, as with R's ^ for a power, the term is refused.
"""

import ast
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import AnalysisError

_ADDING_METHODS = ("add", "radd", "sub", "rsub", "subtract")


def check_operators(code: str, tree: ast.expr) -> None:
    """Refuse R's power and random effect, and a comparison that lacks its brackets."""
    for node in ast.walk(tree):
        if _is_operation(node, ast.BitXor) and not _holds_comparison(node):
            raise AnalysisError(
                f"In the term {code}, ^ is Python's exclusive or.",
                "For a power write **, as in I(age**2); for 'one or the other' write I(a != b).",
            )
        if isinstance(node, ast.Compare) and _lacks_brackets(node):
            raise AnalysisError(
                f"In the term {code}, Python would compute & or | before the comparison.",
                "Put each comparison in brackets, as in I((a > 1) & (b > 2)).",
            )
    if _is_operation(tree, ast.BitOr) and not _holds_comparison(tree):
        raise AnalysisError(
            f"The term {code} looks like a random effect without its brackets.",
            f"Write (1 | group) for a random intercept; for 'or' write I({code}).",
        )


def _is_operation(node: ast.AST, operator: Any) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operator)


def _holds_comparison(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Compare) for node in ast.walk(tree))


def _lacks_brackets(comparison: ast.Compare) -> bool:
    """Whether it is like `flag & age > 40`. An operand in brackets would not reach the end of the comparison."""
    first, *middle, last = [comparison.left, *comparison.comparators]
    bare = list(middle)
    if first.col_offset == comparison.col_offset:
        bare.append(first)
    if last.end_col_offset == comparison.end_col_offset:
        bare.append(last)
    return any(_is_operation(operand, ast.BitAnd | ast.BitOr) for operand in bare)


def _as_count(value: Any) -> Any:
    """Booleans as 0 and 1, since numpy's True + True is True. Anything else stays as it is."""
    is_boolean = getattr(getattr(value, "dtype", None), "kind", None) == "b"
    return value.astype(np.int64) if is_boolean else value


def _logical_not(value: Any) -> Any:
    """The opposite of booleans or of a 0/1 column, of which Python's ~ would make -1 and -2."""
    if np.asarray(value).dtype.kind == "b":
        return ~value
    if not np.isin(value, (0, 1)).all():
        raise ValueError("~ means 'not', so it needs True and False, or 0 and 1. For a negative, write -")
    return value == 0


def _as_condition(value: Any) -> Any:
    """A column beside & or |, which would combine the bits of other whole numbers: 2 & 1 is 0."""
    if isinstance(value, pd.Series) and value.dtype.kind in "iu" and not value.isin((0, 1)).all():
        raise ValueError("& and | need True and False, or 0 and 1. Write comparisons, as in (a > 0) & (b > 0)")
    return value


# The names that `compile_term` adds to the code.
HELPERS = {helper.__name__: helper for helper in (_as_count, _logical_not, _as_condition)}


def counting(function: Any) -> Any:
    """The function itself, or for `np.add` one that counts booleans as + does."""
    return _add if function is np.add else function


def _add(first: Any, second: Any) -> Any:
    return _as_count(first) + _as_count(second)


def _call(helper: str, argument: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(helper, ast.Load()), [argument], [])


class _PlainArithmetic(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub):
            node.left = _call("_as_count", node.left)
            node.right = _call("_as_count", node.right)
        is_bit_mask = isinstance(node.left, ast.Constant) or isinstance(node.right, ast.Constant)  # as in flags & 4
        if isinstance(node.op, ast.BitAnd | ast.BitOr) and not is_bit_mask:
            node.left = _call("_as_condition", node.left)
            node.right = _call("_as_condition", node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Invert):
            return _call("_logical_not", node.operand)
        if isinstance(node.op, ast.USub):  # pandas reads a minus before booleans as "not"
            node.operand = _call("_as_count", node.operand)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in _ADDING_METHODS:
            node.args = [_call("_as_count", each) for each in node.args]
        return node


@lru_cache(maxsize=1024)
def compile_term(source: str) -> CodeType:
    """The code, ready to be evaluated among `HELPERS`."""
    tree = _PlainArithmetic().visit(ast.parse(source, mode="eval"))
    return compile(ast.fix_missing_locations(tree), "<formula>", "eval")
