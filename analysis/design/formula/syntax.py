"""The text of a formula as a tree. patsy parses it; this adds backticks, the dot, and errors that underline a fault.

The tree says nothing about the data, so it can tell which columns to read from a file before any are read.
"""

import ast
import tokenize
from dataclasses import dataclass
from functools import lru_cache

from patsy import PatsyError

from analysis import limits
from analysis.design.formula.patsy_internals import Parsed, parse_tree, read_node
from analysis.design.formula.quoting import mask_backticks, quote_name, respace
from analysis.design.formula.random_terms import RandomTerm, find_random_intercept, not_a_column
from analysis.errors import AnalysisError
from analysis.messages import listing

_CONTEXT_BEFORE = 60  # characters of a long formula that an error shows before the fault
_CONTEXT_AFTER = 100
_USUAL_REMEDY = "Join predictors with +, and put a name that has spaces or symbols in backticks: `the name`."
_HABITS = {  # of other languages, which are bad syntax here
    "^": "Write ** for R's ^, as in (a + b)**2 for interactions, or I(age**2) for a square.",
    "#": "Write a * b for Stata's a##b, a:b for a#b, and I(x**2) for c.x#c.x.",
    "as.factor": "Write C(x) for R's as.factor(x).",
    "%in%": "Write x.isin([…]) for R's %in%.",
}


@dataclass(frozen=True)
class Code:
    """A factor's code, as results show it and as Python runs it. `column` is the name, where it is no more than one."""

    shown: str
    python: str
    column: str | None = None

    @classmethod
    def of_column(cls, name: str) -> "Code":
        return cls(name, name if quote_name(name) == name else f"Q({name!r})", name)


@dataclass(frozen=True)
class Node:
    """Part of a formula, which covers its text from `start` to `end`.

    `kind` is an operator, or one of "code", ".", "0", "1" and "number". A chain such as a + b - c is one node of the
    kind "+", whose operands are a, b, and c under a "remove" node. So a long formula is not a deep tree.
    """

    kind: str
    start: int
    end: int
    operands: tuple["Node", ...] = ()
    code: Code | None = None

    def leaves(self) -> list["Node"]:
        if not self.operands:
            return [self]
        return [leaf for operand in self.operands for leaf in operand.leaves()]


@dataclass(frozen=True, eq=False)
class Syntax:
    """The two sides of a formula. Positions count from the start of `text`, which has no space around it.

    `group` is the column of `(1 | group)`, which is no part of the tree.
    """

    text: str
    left: Node
    right: Node
    leaves: tuple[Node, ...]
    group: str | None = None

    @property
    def has_dot(self) -> bool:
        return any(leaf.kind == "." for leaf in self.leaves)

    @property
    def codes(self) -> list[Code]:
        """The code of every factor that is written out, those that are removed included."""
        return [leaf.code for leaf in self.leaves if leaf.code is not None]

    def typed(self, node: Node) -> str:
        return self.text[node.start : node.end]


def read_syntax(text: str) -> Syntax:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise AnalysisError(
            f"The formula has {len(text):,} characters, and the limit is {limits.FORMULA_CHARACTERS:,}.",
            "Use fewer terms or shorter column names.",
        )
    return _read_syntax(text.strip())


@lru_cache(maxsize=256)
def _read_syntax(text: str) -> Syntax:
    try:
        masked = mask_backticks(text)
        random_term = find_random_intercept(text, masked)
        root = parse_tree(masked if random_term is None else _without(masked, random_term))
        if len(root.operands) < 2:
            raise AnalysisError(f"The formula {listing([text])} has no outcome.", 'Write it as "outcome ~ predictors".')
        left, right = (_node(text, read_node(side)) for side in root.operands)
        group = None if random_term is None else _group_column(text, random_term)
        return Syntax(text, left, right, (*left.leaves(), *right.leaves()), group)
    except PatsyError as error:
        if error.origin is None:
            raise unreadable(text, error.message, 0, len(text)) from None
        raise unreadable(text, error.message, error.origin.start, error.origin.end) from None
    except (tokenize.TokenError, SyntaxError, AssertionError, RecursionError):
        raise AnalysisError(
            f"The formula {listing([text])} cannot be read.", "Check its brackets and quotes."
        ) from None


def _without(masked: str, term: RandomTerm) -> str:
    """The text with the term and one sign beside it blanked out, so that all else keeps its position."""
    before = masked[: term.start].rstrip()
    after = masked[term.end :]
    if before.endswith("+"):
        return before[:-1].ljust(term.end) + after
    return f"{before}1".ljust(term.end) + after  # It comes first, where a 1 changes nothing.


def _group_column(text: str, term: RandomTerm) -> str:
    typed = text[term.bar + 1 : term.end - 1].strip()
    try:
        column = _factor(typed, 0, len(typed)).code
    except AnalysisError:
        column = None
    if column is None or column.column is None:
        raise not_a_column(text[term.start : term.end])
    return column.column


def _node(text: str, parsed: Parsed) -> Node:
    if parsed.kind == "code":
        return _factor(text, parsed.start, parsed.end)
    if parsed.kind == "~":
        raise unreadable(text, "it has more than one ~", parsed.start, parsed.end)
    if parsed.kind in ("+", "-"):
        return _chain(text, parsed)
    operands = tuple(_node(text, read_node(each)) for each in parsed.operands)
    return Node(parsed.kind, parsed.start, parsed.end, operands)


def _chain(text: str, whole: Parsed) -> Node:
    """Unwind ((a + b) - c) from its right end, in a loop because there may be thousands of links."""
    links = []
    rest: Parsed | None = whole
    while rest is not None and rest.kind in ("+", "-"):
        *before, last = map(read_node, rest.operands)
        link = _node(text, last)
        links.append(link if rest.kind == "+" else Node("remove", rest.start, rest.end, (link,)))
        rest = before[0] if before else None
    if rest is not None:
        links.append(_node(text, rest))
    return Node("+", whole.start, whole.end, tuple(reversed(links)))


def _factor(text: str, start: int, end: int) -> Node:
    typed = text[start:end]
    if typed == ".":
        return Node(".", start, end)
    shown, python = respace(typed)
    try:
        tree = ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise unreadable(text, "bad syntax", start, end) from None
    column = python if isinstance(tree, ast.Name) else quoted_name(tree)
    return Node("code", start, end, code=Code(shown, python, column))


def quoted_name(node: ast.AST) -> str | None:
    """The name in `Q('name')`, or None for any other code."""
    match node:
        case ast.Call(ast.Name("Q"), [ast.Constant(name)]):
            return str(name)
    return None


def unreadable(text: str, reason: str, start: int, end: int) -> AnalysisError:
    """The error for bad syntax, with the text from `start` to `end` underlined."""
    first = max(0, start - _CONTEXT_BEFORE)
    line = text[first : start + _CONTEXT_AFTER].replace("\n", " ")
    underline = " " * (start - first) + "^" * min(_CONTEXT_AFTER, end - start)
    remedy = next((advice for habit, advice in _HABITS.items() if habit in text[start:end]), _USUAL_REMEDY)
    return AnalysisError(f"The formula cannot be read: {reason}.\n    {line}\n    {underline}\n{remedy}")
