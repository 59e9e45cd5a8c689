"""Factors and terms to named columns. patsy decides names, order and contrasts without seeing a row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import patsy

from analysis import limits
from analysis.arrays import Array
from analysis.design.formula.expressions import Expression, explained
from analysis.design.formula.parser import Term, term_name
from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.rows.columns import UNSEEN, Coded, Values, as_coded, encode

_ROUNDING = 1e-14  # Poly's zeros come out as 1e-17, which would hide an empty column


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor of the formula: categorical, with the subjects at each level in `level_sizes`, or `width` numbers."""

    expression: Expression
    level_sizes: dict[Any, float] = field(default_factory=dict)
    contrast: Any = None
    width: int = 1

    @property
    def is_categorical(self) -> bool:
        return bool(self.level_sizes)

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(self.level_sizes)

    @property
    def name(self) -> str:
        """In the user's words: the column, or the code where it is more than a column."""
        return self.expression.column or self.expression.code

    @property
    def reference(self) -> Any:
        """The level that Treatment coding leaves out; under other codings, the first."""
        chosen = getattr(self.contrast, "reference", None)
        return self.levels[0] if chosen is None else chosen if chosen in self.level_sizes else self.levels[chosen]

    def code(self, values: Values) -> Array:
        """Evaluated values as the matrix holds them: numbers as they are, levels as their positions."""
        if not self.is_categorical:
            if isinstance(values, Coded):
                raise AnalysisError(
                    f"{self.name!r} held numbers in the fitted data, but here it holds {listing(values.levels, 3)}. "
                    "Convert it with pd.to_numeric."
                )
            return values
        codes = encode(values, self.levels)
        if len(codes) and codes.min() == UNSEEN:
            coded = as_coded(values)
            unseen = [coded.levels[code] for code in np.unique(coded.codes[codes == UNSEEN])]
            raise AnalysisError(
                f"{self.name!r} has {listing(unseen)}, which the fitted data did not have. The levels are "
                f"{listing(self.levels)}. Recode or drop those rows, or refit with them."
            )
        return codes


class Piece(NamedTuple):
    """One factor's part in a subterm: its contrast matrix (levels by columns), or None for `width` numbers."""

    factor: str
    width: int
    contrast: Array | None = None


Subterm = tuple[Piece, ...]  # its columns are all products of the pieces' columns, the first varying fastest


def subterm_width(subterm: Subterm) -> int:
    return math.prod(piece.width for piece in subterm)


@dataclass(frozen=True, eq=False)
class Coding:
    """The columns of a model: their `names`, the `subterms` that make them, and each term's slice of them."""

    names: tuple[str, ...]
    subterms: tuple[Subterm, ...]
    terms: dict[Term, slice]


class _StandIn:
    """Shows patsy a factor's levels or width, through its factor protocol."""

    origin = None

    def __init__(self, code: str, factor: Factor) -> None:
        self.code, self.factor = code, factor

    def name(self) -> str:
        return self.code

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return 0

    def eval(self, state: Any, data: Any) -> Any:
        factor = self.factor
        return (
            patsy.builtins.C([], factor.contrast, factor.levels)
            if factor.is_categorical
            else np.zeros((1, factor.width))
        )


def check_size(
    parameters: int,
    cause: str,
    remedy: str = "Merge rare levels, drop an interaction, or pass an identifier as cluster= instead.",
) -> None:
    if parameters > limits.PARAMETERS:
        raise AnalysisError(
            f"The model has {parameters:,} parameters or more, and the limit is {limits.PARAMETERS:,}. {cause} {remedy}"
        )


def _check_terms(terms: Sequence[Term], factors: Mapping[str, Factor]) -> None:
    """Refuse from lower bounds on the number of columns, before patsy builds any contrast matrix."""

    def columns(term: Term, left_out: int) -> int:
        sizes = (
            len(factors[code].level_sizes) - left_out if factors[code].is_categorical else factors[code].width
            for code in term
        )
        return math.prod(sizes)

    largest = max(terms, key=lambda term: columns(term, 0), default=())
    least = max(columns(largest, 0), sum(columns(term, 1) for term in terms))
    check_size(least, f"The largest term is {term_name(largest)}.")


def code_terms(terms: Sequence[Term], factors: Mapping[str, Factor]) -> Coding:
    _check_terms(terms, factors)
    stand_ins = {code: _StandIn(code, factors[code]) for term in terms for code in term}
    described = [patsy.Term([stand_ins[code] for code in term]) for term in terms]
    with explained(" + ".join(code for code in stand_ins if factors[code].contrast is not None) or "of a factor"):
        (info,) = patsy.design_matrix_builders([described], lambda: iter([{}]), patsy.EvalEnvironment([]))
    check_size(len(info.column_names), "That is the sum over its terms.")

    def piece(stand_in: _StandIn, subterm: Any) -> Piece:
        if stand_in not in subterm.contrast_matrices:
            return Piece(stand_in.code, stand_in.factor.width)
        matrix = subterm.contrast_matrices[stand_in].matrix
        if stand_in.factor.contrast is not None:
            matrix = np.where(np.abs(matrix) < _ROUNDING * np.abs(matrix).max(axis=0), 0.0, matrix)
        return Piece(stand_in.code, matrix.shape[1], matrix)

    subterms = (subterm for coded in info.term_codings.values() for subterm in coded)
    return Coding(
        names=tuple(info.column_names),
        subterms=tuple(tuple(piece(each, subterm) for each in subterm.factors) for subterm in subterms),
        terms={tuple(each.code for each in term.factors): place for term, place in info.term_slices.items()},
    )


def cut_down(coding: Coding, terms: Sequence[Term], factors: Mapping[str, Factor]) -> Coding | None:
    """The columns of some of a coding's terms, without asking patsy; None where it might code them otherwise.

    It does not where every categorical factor of a term has the rest of that term among the others.
    """
    kept = set(map(frozenset, terms))
    if any(term - {code} not in kept for term in kept for code in term if factors[code].is_categorical):
        return None
    starts = dict(zip(accumulate(map(subterm_width, coding.subterms), initial=0), coding.subterms))
    places = [coding.terms[term] for term in terms]
    ends = pairwise(accumulate((place.stop - place.start for place in places), initial=0))
    return Coding(
        names=tuple(name for place in places for name in coding.names[place]),
        subterms=tuple(starts[place.start] for place in places),
        terms={term: slice(*each) for term, each in zip(terms, ends)},
    )


def choose_contrast(expression: Expression, levels: tuple[Any, ...], declared: Sequence[Any], reference: Any) -> Any:
    """The contrast of a factor, checked against the levels in use. `reference` is None or one of them."""
    contrast, code = expression.contrast, expression.code
    if reference is not None:
        plain = contrast is None or contrast is patsy.Treatment or isinstance(contrast, patsy.Treatment)
        if not plain or getattr(contrast, "reference", None) not in (None, reference):
            raise AnalysisError(f"reference= and the term {code} each set its coding. Keep one of them.")
        return patsy.Treatment(reference)
    chosen = getattr(contrast, "reference", getattr(contrast, "omit", None))
    # patsy reads an integer that is no level as a position, which among numeric levels is surely a slip.
    by_position = isinstance(chosen, int) and (chosen < 0 or isinstance(levels[0], str))
    if chosen is not None and chosen not in levels and not by_position:
        raise AnalysisError(f"The term {code} names {chosen!r}, but the levels in the rows used are {listing(levels)}.")
    matrix = contrast.matrix if isinstance(contrast, NamedContrast) else contrast
    if not isinstance(matrix, np.ndarray):
        return contrast
    if matrix.ndim == 2 and len(matrix) == len(declared):
        matrix = matrix[[list(declared).index(level) for level in levels]]
    if matrix.ndim != 2 or len(matrix) != len(levels):
        raise AnalysisError(f"The contrast matrix of {code} needs one row for each of {listing(levels)}.")
    return NamedContrast(matrix, contrast.suffixes) if isinstance(contrast, NamedContrast) else matrix


@dataclass(frozen=True, eq=False)
class NamedContrast:
    """A patsy `ContrastMatrix` that can be pickled."""

    matrix: Array
    suffixes: list[str]

    def __call__(self) -> Any:
        return patsy.ContrastMatrix(self.matrix, self.suffixes)


SCHEMES = {"Treatment": patsy.Treatment, "Sum": patsy.Sum}
