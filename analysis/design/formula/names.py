"""Which names in a factor's code are columns, and which are the caller's values or patsy's functions."""

import ast
import builtins
import copy
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from analysis.design.contrasts import NamedContrast
from analysis.design.formula.expressions import Expression, explained
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing

_PATSY = {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}
_DEFAULTS = vars(builtins) | {"np": np, "pd": pd} | _PATSY
_IN_PLACE_OF_R = {
    "factor": "Write C(x).",
    "relevel": "Write C(x, Treatment('level')), or use reference=.",
    "offset": "Compute it as a column, and name that in offset=.",
    "poly": "Write x + I(x**2).",
    "ns": "Write cr(x, df=4, constraints='center').",
    "rcs": "Write cr(x, df=4, constraints='center').",
    "cbind": 'For successes out of a total, write "successes ~ x" with trials="total".',
    "ifelse": "Write np.where.",
}


def no_column(name: str, data: pd.DataFrame) -> AnalysisError:
    if name in data.index.names:
        return AnalysisError(f"{name!r} is the index of the data, not a column. Call reset_index() on them first.")
    columns = data.attrs.get("header", data.columns)  # those of the file, where only some were read
    return AnalysisError(
        f"The data have no column {name!r}.{suggestion(name, columns)} The columns are {listing(columns, 12)}."
    )


def candidate_names(code: str) -> list[str]:
    """Every name in a factor's code that could be a column."""
    names = []
    for node in ast.walk(tree := ast.parse(code, mode="eval")):
        if isinstance(node, ast.Call) and _is_named(node.func, "Q") and node.args:
            names.append(str(getattr(node.args[0], "value", "")))
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    spelt = (node for node in ast.walk(tree) if isinstance(node, ast.Name) and id(node) not in called)
    return names + [ast.get_source_segment(code, node) or node.id for node in spelt]


def _is_named(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


class _Resolver(ast.NodeTransformer):
    """Replaces each name by an alias. A caller's array with one value a row joins the table as `extra`."""

    def __init__(self, code: str, data: Any, caller: Mapping[str, Any], extra: dict[str, Any]) -> None:
        self.code, self.data, self.caller, self.extra = code, data, caller, extra
        self.columns: dict[str, str] = {}
        self.constants: dict[str, Any] = {}
        self.bound: frozenset[str] = frozenset()  # the parameters of the lambda or comprehension being visited

    def column(self, name: str) -> ast.Name:
        aliases = {column: alias for alias, column in self.columns.items()}
        alias = aliases.get(name, f"_column{len(aliases)}")
        self.columns[alias] = name
        return ast.Name(alias, ast.Load())

    def constant(self, value: Any) -> ast.Name:
        alias = f"_constant{len(self.constants)}"
        plain = isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list | dict | set)
        self.constants[alias] = copy.deepcopy(value) if plain else value
        return ast.Name(alias, ast.Load())

    def outside(self, node: ast.AST) -> Any:
        """The value of code that names no column."""
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        values = {name: self.caller[name] for name in names if name in self.caller}
        values = {name: value for name, value in values.items() if name not in _PATSY or callable(value)}
        return eval(ast.unparse(node), _DEFAULTS | values)

    def in_data(self, name: str) -> str | None:
        if name in self.data.columns:
            return name
        # Python normalises identifiers: the micro sign in a column's name reaches us as the Greek letter.
        same = (each for each in self.data.columns if unicodedata.normalize("NFKC", str(each)) == name)
        return None if name.isascii() else next(same, None)

    def from_caller(self, node: ast.expr) -> ast.Name:
        value = self.outside(node)
        if not isinstance(value, np.ndarray | pd.Series | pd.Categorical | list) or len(value) != len(self.data) > 0:
            return self.constant(value)
        if np.ndim(value) == 2:
            names = [f"{ast.unparse(node)}[{j}]" for j in range(np.shape(value)[1])]
            self.extra.update(zip(names, np.transpose(value)))
            return ast.Call(self.constant(np.column_stack), [ast.List(list(map(self.column, names)))], [])  # type: ignore[return-value]
        self.extra[ast.unparse(node)] = value
        return self.column(ast.unparse(node))

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return self.within(node, {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)})

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        first = node.generators[0]
        outer, first.iter = self.visit(first.iter), ast.Constant(None)  # this part is evaluated outside the scope
        targets = (name for each in node.generators for name in ast.walk(each.target))
        self.within(node, {name.id for name in targets if isinstance(name, ast.Name)})
        first.iter = outer
        return node

    visit_GeneratorExp = visit_ListComp

    def within(self, node: ast.AST, names: set[str]) -> ast.AST:
        outer, self.bound = self.bound, self.bound | names
        self.generic_visit(node)
        self.bound = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self.bound:
            return node
        if (name := self.in_data(node.id)) is not None:
            return self.column(name)
        if node.id not in self.caller and node.id not in _DEFAULTS:
            raise no_column(node.id, self.data)
        return self.from_caller(node)

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript) -> ast.AST:
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        if isinstance(node, ast.Attribute) and (dotted := ast.unparse(node)) in self.data.columns:
            raise AnalysisError(f"Write the column {dotted!r} as Q({dotted!r}) in the formula: its name has a dot.")
        known = all(name in self.caller or name in _DEFAULTS for name in names) and self.bound.isdisjoint(names)
        module = names == ["np"] and hasattr(np, getattr(node, "attr", ""))
        if "Q" not in names and known and (module or not any(self.in_data(name) for name in names)):
            return self.from_caller(node)
        return self.generic_visit(node)

    visit_Subscript = visit_Attribute

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        if node.arg in ("knots", "levels", "bins", "labels", "constraints") and isinstance(node.value, ast.Name):
            return ast.keyword(node.arg, self.constant(self.outside(node.value)))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _is_named(node.func, "Q") and len(node.args) == 1:
            name = self.outside(node.args[0])
            if name not in self.data.columns:
                raise no_column(name, self.data)
            return self.column(name)
        if _is_named(node.func, "I") and len(node.args) == 1:
            return self.visit(node.args[0])
        if isinstance(node.func, ast.Name):  # a column is never a function
            name = node.func.id
            function = self.caller[name] if name in self.caller and callable(self.caller[name]) else _DEFAULTS.get(name)
            if function is None:
                remedy = f" Write np.{name}." if hasattr(np, name) else suggestion(name, _PATSY)
                remedy = f" {_IN_PLACE_OF_R[name]}" if name in _IN_PLACE_OF_R else remedy
                raise AnalysisError(f"The term {self.code} calls {name}(), which is not defined.{remedy}")
            callee: ast.expr = self.constant(function)
        else:
            callee = self.visit(node.func)
        return ast.Call(callee, [self.visit(each) for each in node.args], [self.visit(each) for each in node.keywords])


def _check_operators(code: str, tree: ast.expr) -> None:
    """Refuse R's power and random effect, which Python would silently compute on the bits of whole numbers."""
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor) and not _holds_comparison(node):
            raise AnalysisError(
                f"In the term {code}, ^ is Python's exclusive or. For a power write **, as in I(age**2); "
                "for 'one or the other' write I(a != b)."
            )
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr) and not _holds_comparison(tree):
        raise AnalysisError(
            f"The term {code} looks like a random effect, which this package does not fit. For rows that share a "
            f"subject use cluster=, or add the group as a factor with C(); for 'or' write I({code})."
        )


def _holds_comparison(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Compare) for node in ast.walk(tree))


def resolve(code: str, data: pd.DataFrame, caller: Mapping[str, Any], extra: dict[str, Any]) -> Expression:
    """Bind the names in a factor's code: to columns first, then to the caller's values, then to patsy's."""
    if code.isidentifier() and code in data.columns:
        return Expression.of_column(code, code)
    node, resolver = ast.parse(code, mode="eval").body, _Resolver(code, data, caller, extra)
    options: dict[str, Any] = {}
    _check_operators(code, node)
    with explained(code):
        while isinstance(node, ast.Call) and _is_named(node.func, "C") and node.args:
            given = dict(zip(("contrast", "levels"), node.args[1:])) | {each.arg: each.value for each in node.keywords}
            if not given.keys() <= {"contrast", "levels"}:
                raise TypeError("C() takes only contrast= and levels=. Write C(x, Treatment('a')) for a reference")
            options = (
                {"categorical": True} | {str(key): resolver.outside(each) for key, each in given.items()} | options
            )
            node = node.args[0]
        source = ast.unparse(resolver.visit(node))
    if not resolver.columns:
        names = candidate_names(code)
        raise no_column(names[-1], data) if names else AnalysisError(f"The term {code} names no column. Remove it.")
    if options.get("levels") is not None:
        options["levels"] = tuple(pd.Index(list(options["levels"])).tolist())
    if isinstance(contrast := options.get("contrast"), patsy.ContrastMatrix):
        options["contrast"] = NamedContrast(np.array(contrast.matrix, dtype=float), list(contrast.column_suffixes))
    elif isinstance(contrast, np.ndarray | pd.DataFrame | list | tuple):
        with explained(code):
            options["contrast"] = np.array(contrast, dtype=float)
    return Expression(code, source, resolver.columns, resolver.constants, **options)
