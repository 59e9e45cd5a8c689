"""A formula's text to its outcome and terms, and a constraint's text to its matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from patsy import DesignInfo, PatsyError

from analysis.arrays import Array
from analysis.design.formula.expansion import Expander, Nesting, Term
from analysis.design.formula.quoting import replace_backticks
from analysis.design.formula.syntax import Code, Syntax, read_syntax
from analysis.errors import AnalysisError
from analysis.messages import Message, listing


@dataclass(frozen=True)
class Formula:
    """The `outcome` and `terms` hold each factor's code as results show it, and `python` maps that to what is run.

    `nestings` and `removed_in_vain` are left for the data to judge; `Expander` describes them.
    """

    text: str
    outcome: str
    terms: tuple[Term, ...]
    python: dict[str, str]
    nestings: tuple[Nesting, ...] = ()
    removed_in_vain: tuple[str, ...] = ()

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(code for term in self.terms for code in term))

    def right_side_without(self, constant: str) -> str:
        """The right side as text, with a factor that is constant taken out of every term.

        >>> parse("y ~ a + a:b + b:x").right_side_without("b")
        '1 + a + x'
        """
        terms = [":".join(self.python[code] for code in term if code != constant) for term in self.terms]
        intercept = "1" if "" in terms else "0"
        return " + ".join([intercept, *dict.fromkeys(filter(None, terms))])


def term_name(term: Term) -> str:
    return ":".join(term) or "Intercept"


def parse(text: str, dot: Sequence[str] = ()) -> Formula:
    """Split a formula into its outcome and terms. A dot stands for the columns in `dot`.

    >>> parse("y ~ a * np.log(x)").terms
    ((), ('a',), ('np.log(x)',), ('a', 'np.log(x)'))
    >>> parse("y ~ . - id", dot=["id", "monthly fee"]).terms
    ((), ('monthly fee',))
    """
    return _parse(text, read_syntax(text), tuple(dot))


@lru_cache(maxsize=256)
def _parse(text: str, syntax: Syntax, dot: tuple[str, ...]) -> Formula:
    outcome = outcome_code(syntax)
    # The dot spells a column as the rest of the formula does, so that ". - Q('id')" finds it.
    spelt = {code.column: code for code in syntax.codes}
    dot_codes = [spelt.get(name) or Code.of_column(name) for name in dot]
    expander = Expander(syntax, dot_codes)
    terms = tuple(expander.terms())
    python = _python_by_name([*syntax.codes, *dot_codes])
    return Formula(text, outcome.shown, terms, python, tuple(expander.nestings), tuple(expander.removed_in_vain))


def outcome_code(syntax: Syntax) -> Code:
    """The one factor left of the tilde."""
    left = syntax.left
    if left.code is not None:
        return left.code
    typed = syntax.typed(left)
    if not left.operands:
        raise AnalysisError(
            f"The formula has no outcome: {typed} cannot be one.",
            f"Name a column left of '~'. For a column of that name, write `{typed}`.",
        )
    if left.kind == "+" and all(operand.code is not None for operand in left.operands):
        raise AnalysisError(
            "The formula has more than one outcome left of '~'.",
            Message(
                "Name one, or write I({typed}) for their sum. For successes out of a total, write "
                '"successes ~ x" with {trials="total"}.',
                typed=typed,
            ),
        )
    raise AnalysisError(
        f"{typed} is not arithmetic left of '~': in a formula, + - * / and ** combine terms.",
        f"To compute the outcome, write I({typed}).",
    )


def _python_by_name(codes: list[Code]) -> dict[str, str]:
    """The Python code behind each name that results show. Without its backticks, no name may look like another."""
    first: dict[str, Code] = {}
    for code in codes:
        other = first.setdefault(code.shown, code)
        same_column = code.column is not None and code.column == other.column
        if code.python != other.python and not same_column:
            raise AnalysisError(
                f"{other.python} and {code.python} would both be shown as {code.shown}.",
                "Write the two alike, or write Q('the name') in place of the backticks.",
            )
    return {shown: code.python for shown, code in first.items()}


def linear_constraints(names: list[str], texts: Sequence[str]) -> tuple[Array, Array]:
    """The matrix A and vector b of constraints Aβ = b, written in patsy's syntax. Backticks may be kept or left out."""
    if not any("`" in name for name in names):
        texts = [replace_backticks(text, str) for text in texts]
    try:
        constraint = DesignInfo(names).linear_constraint(texts)
    except (PatsyError, ValueError, TypeError, AssertionError) as error:
        reason = str(error).rstrip()
        raise AnalysisError(
            f"The constraint cannot be read: {reason}\nSpell coefficients as the fit does: {listing(names, 12)}."
        ) from None
    return constraint.coefs, constraint.constants[:, 0]
