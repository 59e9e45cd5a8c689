"""Freeze whatever in an expression looks at many rows, such as `center(x)` or `x.mean()`.

New data are then transformed as the fitted data were.
"""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.design.formula import transforms
from analysis.design.formula.expressions import Expression, explained
from analysis.errors import AnalysisError
from analysis.rows.columns import Coded, as_series
from analysis.rows.rows import Rows
from analysis.rows.summaries import Getter, moments
from analysis.rows.table import Table


class _Learner(ast.NodeTransformer):
    """Freezes calls from the inside out. `plain` stays True while every call is known to work row by row."""

    def __init__(self, expression: Expression, table: Table) -> None:
        self.expression, self.table = replace(expression, constants=dict(expression.constants)), table
        self.learnt: list[tuple[str, Any]] = []
        self.plain = True

    def constant(self, value: Any) -> ast.Name:
        alias = f"_constant{len(self.expression.constants)}"
        self.expression.constants[alias] = value
        return ast.Name(alias, ast.Load())

    def arguments(self, args: list[ast.expr], keywords: list[ast.keyword], rows: Rows | None) -> Any:
        source = ast.unparse(ast.Call(self.constant(_pack), args, keywords))
        if rows is None:
            return eval(source, dict(self.expression.constants))
        return self.expression.run(source, rows.variables)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.plain = False
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        expression = self.expression
        function = expression.constants.get(getattr(node.func, "id", ""))
        if isinstance(function, np.ufunc) or "_column" not in ast.unparse(node):
            return node
        if hasattr(function, "__patsy_stateful_transform__"):
            return self.stateful(node, function)
        source = ast.unparse(node)
        if not any(self.table.gather(lambda part: _summarises(expression, source, part))):
            self.plain = False
            return node
        if self.table.partitioned:
            value = self.across_partitions(node)
        else:
            value = expression.run(source, transforms.expanded(self.table, expression.code).variables)
        if np.ndim(value) == 0:
            self.learnt.append((getattr(node.func, "attr", getattr(function, "__name__", "value")), value))
        return self.constant(value)

    def across_partitions(self, node: ast.Call) -> Any:
        """The few summaries that can be combined from the parts."""
        source, method = ast.unparse(node), node.func
        if isinstance(method, ast.Attribute) and not node.args and not node.keywords:
            expression = self.expression
            if method.attr in ("min", "max"):
                ends = self.table.gather(lambda part: expression.run(source, part.variables) if len(part) else None)
                return getattr(pd.Series([end for end in ends if end is not None]), method.attr)()
            if method.attr in ("mean", "std"):
                found = moments(self.table, self.numbers(method.value))
                return found.mean if method.attr == "mean" else np.sqrt(found.variance / (1 - 1 / found.size))
        raise transforms.needs_all_rows(self.expression.code)

    def numbers(self, node: ast.expr) -> Getter:
        """A function that gives the values of some code in a part, all of them finite."""
        expression, source = self.expression, ast.unparse(node)

        def values(part: Rows) -> Any:
            found = np.asarray(expression.run(source, part.variables), dtype=float)
            if not np.isfinite(found).all():
                raise Undefined(replace(expression, source=source, categorical=False))
            return found

        return values

    def stateful(self, node: ast.Call, function: Any) -> ast.AST:
        expression = self.expression
        if function not in transforms.LEARNERS:
            args, kwargs = self.arguments(node.args, node.keywords, transforms.expanded(self.table, expression.code))
            frozen = transforms.memorise(function.__patsy_stateful_transform__, args, kwargs)
            return ast.Call(self.constant(frozen), node.args, node.keywords)
        if not node.args:
            raise TypeError("give its variable first, without a name")
        args, kwargs = self.arguments(node.args[1:], node.keywords, None)
        frozen = transforms.LEARNERS[function](self.table, self.numbers(node.args[0]), *args, **kwargs)
        self.learnt += frozen.constants().items()
        return ast.Call(self.constant(frozen), node.args[:1], [])


class Undefined(AnalysisError):
    """A transform's `argument` is not finite in some rows. They must go before it is learnt."""

    def __init__(self, argument: Expression) -> None:
        super().__init__(str(argument))
        self.argument = argument


def _pack(*args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
    return args, kwargs


def _summarises(expression: Expression, source: str, part: Rows) -> bool:
    """Whether code, such as `x.mean()`, gives a result whose size does not follow the number of rows."""
    if not len(part):
        return False
    try:
        results = [expression.run(source, part[np.arange(size) % len(part)].variables) for size in (11, 13)]
    except Exception:  # such as qcut with too few distinct values; the real evaluation will report real faults
        return False
    kinds = np.number | float | int | pd.Timestamp | np.ndarray | pd.Series
    return isinstance(results[0], kinds) and np.shape(results[0])[:1] != (11,) != np.shape(results[1])[:1] != (13,)


def _works_by_row(expression: Expression, part: Rows) -> bool:
    """Whether some rows, taken alone and out of order, get the values that they get among the rest."""
    if len(part) < 2:
        return True
    full = expression.evaluate(part.variables)
    rng = np.random.default_rng(0)
    for positions in (rng.integers(0, len(part), size) for size in (1, 3, 50)):
        try:
            alone, among = expression.evaluate(part[positions].variables), full[positions]
        except AnalysisError:
            return False
        if isinstance(alone, Coded) or isinstance(among, Coded):
            if list(map(str, as_series(alone))) != list(map(str, as_series(among))):
                return False
        elif alone.shape != among.shape or not np.allclose(alone.astype(float), among.astype(float), 1e-12, 0, True):
            return False
    return True


def learn(expression: Expression, table: Table) -> Expression:
    if expression.column is not None:
        return expression
    learner = _Learner(expression, table)
    with explained(expression.code):
        source = ast.unparse(learner.visit(ast.parse(expression.source, mode="eval")))
    learnt = replace(learner.expression, source=source, learnt=tuple(learner.learnt))
    if learner.plain or all(table.gather(lambda part: _works_by_row(learnt, part))):
        return learnt
    if table.partitioned or any(table.gather(lambda part: bool((part.subjects != 1).any()))):
        raise AnalysisError(
            f"The value of {expression.code} in one row depends on the other rows, so it would change with "
            "counts, trials or partitions. Compute it as a column first."
        )
    return replace(learnt, by_row=False)
