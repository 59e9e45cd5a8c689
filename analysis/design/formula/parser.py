"""The text of a formula to its terms. patsy parses; this adds limits, and errors that underline the fault."""

import ast
import math
import tokenize
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

from patsy import DesignInfo, ModelDesc, PatsyError
from patsy.infix_parser import ParseNode
from patsy.parse_formula import parse_formula

from analysis import limits
from analysis.arrays import Array
from analysis.errors import AnalysisError
from analysis.messages import listing

Term: TypeAlias = tuple[str, ...]  # the code of each factor; the intercept has none


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: str
    terms: tuple[Term, ...]

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(code for term in self.terms for code in term))


def term_name(term: Term) -> str:
    return ":".join(term) or "Intercept"


def parse(text: str) -> Formula:
    """Split a formula into its outcome and terms.

    >>> parse("y ~ a * np.log(x)").terms
    ((), ('a',), ('np.log(x)',), ('a', 'np.log(x)'))
    """
    if not isinstance(text, str):
        raise AnalysisError('The formula must be text, and comes before the data: fit("y ~ x", data).')
    if len(text) > limits.FORMULA_CHARACTERS:
        raise AnalysisError(
            f"The formula has {len(text):,} characters, and the limit is {limits.FORMULA_CHARACTERS:,}. "
            "Use fewer terms or shorter column names."
        )
    return _parse(text)


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    try:
        tree = _balanced(parse_formula(text))
        _count_terms(tree)
        description = ModelDesc.from_formula(tree)
    except PatsyError as error:
        raise _broken(error.message, error.origin) from None
    except (tokenize.TokenError, SyntaxError, AssertionError, RecursionError):
        raise AnalysisError(f"The formula {listing([text])} cannot be read. Check its brackets and quotes.") from None
    left, right = description.lhs_termlist, description.rhs_termlist
    if len(right) > limits.PARAMETERS:
        raise _too_many_terms()
    if not left or not left[0].factors:
        raise AnalysisError(f'The formula {listing([text])} has no outcome. Write it as "outcome ~ predictors".')
    if len(left) > 1 or len(left[0].factors) > 1:
        raise AnalysisError(
            "The formula has more than one outcome left of '~'. Name one; for successes out of a total, "
            'write "successes ~ x" with trials="total".'
        )
    for factor in (factor for term in left + right for factor in term.factors):
        try:
            ast.parse(factor.code, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            reason = "'.' does not stand for the other columns, so list them" if factor.code == "." else "bad syntax"
            raise _broken(reason, factor.origin) from None
    formula = Formula(text, left[0].name(), tuple(tuple(each.code for each in term.factors) for term in right))
    if formula.outcome in formula.factors:
        raise AnalysisError(f"{formula.outcome!r} is on both sides of the formula. Remove it from the predictors.")
    return formula


def _broken(reason: str, origin: Any) -> AnalysisError:
    place = ""
    if origin is not None:
        start = max(0, origin.start - 60)
        line = origin.code[start : origin.start + 100]
        place = f"\n    {line}\n    {' ' * (origin.start - start)}{'^' * min(100, origin.end - origin.start)}"
    return AnalysisError(
        f"The formula cannot be read: {reason}.{place}\n"
        "Join predictors with +, and write a name that has spaces or symbols as Q('the name')."
    )


def _balanced(node: ParseNode) -> ParseNode:
    """Regroup a + b + c + d as (a + b) + (c + d): patsy recurses once for each level of the tree."""
    chain = []
    while node.type == "+" and len(node.args) == 2 and node.args[1].type in ("PYTHON_EXPR", ":", "*"):
        chain.append(node)
        node = node.args[0]
    first = ParseNode(node.type, node.token, [_balanced(each) for each in node.args], node.origin)
    if not chain:
        return first

    def join(items: list[ParseNode]) -> ParseNode:
        half = len(items) // 2
        pair = [join(items[:half]), join(items[half:])] if half else None
        return ParseNode("+", chain[0].token, pair, chain[0].origin) if pair else items[0]

    rest = join([_balanced(link.args[1]) for link in reversed(chain)])
    return ParseNode("+", chain[0].token, [first, rest], chain[0].origin)


def _count_terms(node: ParseNode) -> int:
    """A bound on the terms that a formula expands to, so that a*b*c*… is refused before it is expanded."""
    counts = [_count_terms(each) for each in node.args]
    total = sum(counts) if counts else 1
    if node.type in ("*", ":"):
        total = math.prod(counts) + (total if node.type == "*" else 0)
    elif node.type == "**" and node.args[1].type == "NUMBER" and node.args[1].token.extra.isdigit():
        total = sum(math.comb(counts[0], k) for k in range(1, min(int(node.args[1].token.extra), counts[0], 20) + 1))
    if total > 2 * limits.PARAMETERS:
        raise _too_many_terms()
    return total


def _too_many_terms() -> AnalysisError:
    return AnalysisError(
        f"The formula expands to more terms than the limit of {limits.PARAMETERS:,} parameters. "
        "Use fewer predictors or interactions: (a + b + c)**2 keeps those of two variables."
    )


def linear_constraints(names: list[str], text: Any) -> tuple[Array, Array]:
    """The matrix A and vector b of constraints Aβ = b, written in patsy's syntax."""
    try:
        constraint = DesignInfo(names).linear_constraint(text)
    except (PatsyError, ValueError, TypeError, AssertionError) as error:
        reason = str(error).rstrip()
        raise AnalysisError(
            f"The constraint cannot be read: {reason}\nSpell coefficients as the fit does: {listing(names, 12)}."
        ) from None
    return constraint.coefs, constraint.constants[:, 0]
