"""Rows chosen by a query in pandas' syntax.

pandas evaluates each comparison. They are combined here in three-valued logic, as in SQL and R: a comparison with a
missing value is unknown, and so is its negation, while `unknown or true` is true.
"""

import ast
import operator
import re
import warnings
from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from analysis.dask_frames import dummy_frame, empty_frame
from analysis.errors import AnalysisError, suggestion, warn
from analysis.reading.column_names import no_such_column
from analysis.reading.types.column import check_usable

_TOKEN = re.compile(
    r"""(?P<text>[rR]?(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))|`(?P<quoted>[^`]*)`"""
    r"|(?P<name>(?<![\w.])[^\W\d]\w*(?!\w|\s*\(|\s*=(?!=)))|&&?|\|\|?"
)
_WORDS = {"and", "or", "not", "in", "is", "True", "False", "None", "inf"}
_ASK_ABOUT_MISSING = {"isna", "isnull", "notna", "notnull", "fillna"}
_EXAMPLE = (
    "Write a condition such as \"age >= 18 and city == 'Seoul'\", with text and dates in quotes ('2024-01-31'), "
    "unusual names in `backticks`, and age.notna() for values that are not missing."
)


def query_names(query: str) -> list[str]:
    """The names in a query that may be columns.

    >>> query_names("`birth weight` > 2 and city.isin(['Seoul'])")
    ['birth weight', 'city']
    """
    return list(_parse(query)[1].values())


def select_rows(frame: Any, query: str) -> Any:
    """The rows of a pandas or Dask DataFrame for which the query is known to be true."""
    tree, names = _parse(query)
    for name in names.values():
        if name not in frame.columns:
            header = (frame if isinstance(frame, pd.DataFrame) else empty_frame(frame)).attrs.get("header")
            error = no_such_column(name, header or list(frame.columns), f"For the query {query!r}, the data have")
            raise AnalysisError(f"{error} Text in a query needs quotes.")
    check_usable(frame, names.values())
    if isinstance(frame, pd.DataFrame):
        selected = _select(frame, query)
        empty = selected.empty
        if not empty:
            _warn_of_absent_text(tree, {alias: frame[name] for alias, name in names.items()})
    else:
        _select(dummy_frame(frame), query)  # a faulty query fails now, not on a worker
        selected = frame.map_partitions(_select, query, meta=empty_frame(frame), enforce_metadata=False)
        empty = not len(selected.partitions[0]) and not len(selected)
    if empty:
        raise AnalysisError(f"No rows satisfy the query {query!r}. Check the spelling and letter case of its values.")
    return selected


def _parse(query: str) -> tuple[ast.expr, dict[str, str]]:
    """The query with an alias for each column, and the columns by alias."""
    aliases: dict[str, str] = {}

    def rewrite(token: re.Match[str]) -> str:
        if token["text"] or token["name"] in _WORDS:
            return token[0]
        if token[0][0] in "&|":  # as in pandas, these bind like `and` and `or`
            return " and " if token[0][0] == "&" else " or "
        return aliases.setdefault(token["name"] or token["quoted"], f"column_{len(aliases)}")

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({_TOKEN.sub(rewrite, query)}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise AnalysisError(f"Cannot understand the query {query!r}. Equality is ==. {_EXAMPLE}") from error
    return tree, {alias: name for name, alias in aliases.items()}


def _select(frame: pd.DataFrame, query: str) -> pd.DataFrame:
    tree, names = _parse(query)
    scope = {alias: _widened(frame[name]) for alias, name in names.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            return frame[_truth(tree, scope).to_numpy(bool, na_value=False)]
    except (AnalysisError, MemoryError):
        raise
    except Exception as error:  # the query is the user's code, and may fail in any way
        reason = re.sub(r"column_\d+", lambda alias: names.get(alias[0], alias[0]), str(error)).rstrip(".")
        raise AnalysisError(f"Cannot evaluate the query {query!r}: {reason}. {_EXAMPLE}") from error


def _widened(column: pd.Series) -> pd.Series:
    """Narrow integers would overflow in arithmetic."""
    narrow = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu" and column.dtype.itemsize < 8
    return column.astype("int64") if narrow else column


def _truth(node: ast.expr, scope: dict[str, Any]) -> pd.arrays.BooleanArray:
    if isinstance(node, ast.BoolOp):
        combine = operator.and_ if isinstance(node.op, ast.And) else operator.or_
        return reduce(combine, (_truth(value, scope) for value in node.values))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return ~_truth(node.operand, scope)
    if isinstance(node, ast.Compare) and len(node.ops) > 1:
        sides = pairwise([node.left, *node.comparators])
        return _truth(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for op, (a, b) in zip(node.ops, sides)]), scope)
    dates = {}
    for column, literal in _compared(node, scope):
        if (date := _check_literal(column, literal.value)) is not None:
            dates[repr(literal.value)] = date
    source = ast.unparse(node)
    values = dict(scope)
    for number, (spelling, date) in enumerate(dates.items()):
        source, values[f"date_{number}"] = source.replace(spelling, f"date_{number}"), date
    result = pd.eval(source, engine="python", resolvers=[values], local_dict={}, global_dict={})
    if not isinstance(result, pd.Series) or pd.api.types.infer_dtype(result.dropna()) not in ("boolean", "empty"):
        raise TypeError("it does not give true or false for each row")
    truth = pd.array(result, dtype="boolean")
    for alias in set(_relied_on(node)) & set(scope):
        truth[scope[alias].isna().to_numpy()] = pd.NA
    return truth


def _relied_on(node: ast.AST) -> Iterator[str]:
    """The names whose being missing leaves the result unknown."""
    if isinstance(node, ast.Name):
        yield node.id
    elif not (isinstance(node, ast.Attribute) and node.attr in _ASK_ABOUT_MISSING):
        for child in ast.iter_child_nodes(node):
            yield from _relied_on(child)


def _compared(node: ast.AST, scope: dict[str, Any]) -> Iterator[tuple[pd.Series, ast.Constant]]:
    """Each column that is compared directly with literals, with each of them."""
    pairs: list[tuple[ast.expr, ast.expr]] = []
    if isinstance(node, ast.Compare):
        pairs = [(node.left, node.comparators[0]), (node.comparators[0], node.left)]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in ("isin", "between"):
        pairs = [(node.func.value, argument) for argument in node.args[:2]]
    for name, other in pairs:
        if isinstance(name, ast.Name) and name.id in scope:
            for literal in other.elts if isinstance(other, ast.List | ast.Tuple) else [other]:
                if isinstance(literal, ast.Constant):
                    yield scope[name.id], literal


def _check_literal(column: pd.Series, value: Any) -> pd.Timestamp | None:
    """Refuse a comparison that could never hold. A date comes back as one."""
    if value is None:
        raise TypeError("nothing equals None")
    if column.dtype.kind == "M":
        if not isinstance(value, str) or not re.match(r"\d{4}[-/]\d\d?[-/]\d", value):
            raise TypeError(f"{column.name!r} holds dates, and {value!r} is not a date written year first")
        date = pd.Timestamp(value)
        return date if date.tz else date.tz_localize(column.dt.tz)
    kind = column.cat.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if kind.kind in "iufb" and isinstance(value, str):
        raise TypeError(f"{column.name!r} does not hold text, so {value!r} needs no quotes")
    if not isinstance(value, str) and pd.api.types.infer_dtype(np.asarray(column.dropna().iloc[:9])) == "string":
        raise TypeError(f"{column.name!r} holds text or labels, not the number {value!r}")
    return None


def _warn_of_absent_text(tree: ast.expr, scope: dict[str, Any]) -> None:
    """`city != 'Seol'` keeps every row, which is seldom what was meant."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn):
            continue
        for column, literal in _compared(node, scope):
            if column.dtype.kind != "M" and isinstance(literal.value, str) and not (column == literal.value).any():
                nearest = suggestion(literal.value, column.dropna().unique()[:1000])
                warn(f"The query names {literal.value!r}, which no row of column {column.name!r} holds.{nearest}")
