"""The design matrix as patsy itself builds it, for the cross-check.

Nothing here touches the compact design. Each factor is evaluated again from the stored variables, its values are
matched to their levels afresh, and patsy multiplies out the contrasts and interactions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy
from scipy import sparse

from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.formula.expansion import Term
from analysis.rows.columns import Coded
from analysis.rows.rows import Rows

_WIDE = 8  # columns from which a term with factors is built once for each of its cells, not once for each row
_MOSTLY_ZERO = 0.15  # share of entries that are not zero, below which sparse products are the faster


class _Lookup:
    """A factor for patsy, whose values are ready in the data."""

    origin = None

    def __init__(self, code: str) -> None:
        self.code = code

    def name(self) -> str:
        return self.code

    def memorize_passes_needed(self, state: Any, environment: Any) -> int:
        return 0

    def eval(self, state: Any, data: Any) -> Any:
        return data[self.code]


@dataclass(frozen=True, eq=False)
class PatsyDesign:
    """Terms and their factors. It holds no rows, so it is cheap to send to the workers of a cluster."""

    terms: tuple[Term, ...]
    factors: dict[str, Factor]

    def __reduce__(self) -> tuple[Any, ...]:
        return PatsyDesign, (self.terms, self.factors)  # patsy's own objects refuse pickling

    @cached_property
    def _info(self) -> Any:
        lookups = {code: _Lookup(code) for code in self.factors}
        example = {code: _example(factor) for code, factor in self.factors.items()}
        terms = [patsy.Term([lookups[code] for code in term]) for term in self.terms]
        return patsy.design_matrix_builders([terms], lambda: iter([example]), patsy.EvalEnvironment([]))[0]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._info.column_names)

    @cached_property
    def _wide_terms(self) -> list[Any]:
        """Those with many columns, all of which come from the levels of factors."""
        return [
            term
            for term, place in self._info.term_slices.items()
            if place.stop - place.start >= _WIDE and all(self.factors[each.code].width == 1 for each in term.factors)
        ]

    def dense(self, rows: Rows) -> Array:
        """The matrix, (rows, columns)."""
        return _build(self._info, self._data(rows), len(rows))

    def sparse_or_dense(self, rows: Rows, fixed: Mapping[str, Any] | None = None) -> Any:
        """The same matrix for a long block of rows: sparse where indicators make most of it zero.

        `fixed` gives some factors one value in every row.
        """
        data = self._data(rows)
        for code, value in (fixed or {}).items():
            data[code] = _constant(self.factors[code], value, len(rows))
        if not self._wide_terms:
            return _build(self._info, data, len(rows))
        parts: list[Any] = [
            self._by_cell(term, data)
            if term in self._wide_terms
            else _build(self._info.subset([term]), data, len(rows))
            for term in self._info.terms
        ]
        if sum(each.size for each in parts) < _MOSTLY_ZERO * len(rows) * len(self.names):
            return sparse.hstack([sparse.csr_array(each) for each in parts], format="csr")
        return np.hstack([each.toarray() if sparse.issparse(each) else each for each in parts])

    def values_per_row(self) -> int:
        """About how many numbers `sparse_or_dense` holds for each row."""
        total = 0.0
        for term, subterms in self._info.term_codings.items():
            for subterm in subterms:
                contrasts = subterm.contrast_matrices.values() if term in self._wide_terms else ()
                total += subterm.num_columns * math.prod((each.matrix != 0).mean() for each in contrasts)
        return math.ceil(total)

    def on_every_cell(self) -> tuple[Array, Array]:
        """The matrix on a row for each cell of each term, and beside it one with an indicator for each such cell.

        A number's "cells" are its columns, each at 1 in turn. Outside a row's own term, numbers are 0 and factors are
        at their first level. Two sets of coefficients that agree on these rows agree on all.
        """
        sizes = {code: len(factor.levels) or factor.width for code, factor in self.factors.items()}
        cells = [dict(zip(term, cell)) for term in self.terms for cell in np.ndindex(*(sizes[code] for code in term))]
        data: dict[str, Any] = {}
        marks = {}  # for each factor, (rows, its levels or columns)
        for code, factor in self.factors.items():
            positions = np.array([cell.get(code, 0 if factor.is_categorical else -1) for cell in cells])
            marks[code] = (positions[:, None] == np.arange(sizes[code])).astype(float)
            data[code] = pd.Categorical.from_codes(positions, _levels(factor)) if factor.is_categorical else marks[code]
        indicators = []
        for term in self.terms:
            product = np.ones((len(cells), 1))
            for code in term:
                product = (product[:, :, None] * marks[code][:, None, :]).reshape(len(cells), -1)
            indicators.append(product)
        return _build(self._info, data, len(cells)), np.hstack(indicators)

    def _by_cell(self, term: Any, data: dict[str, Any]) -> Any:
        """patsy's row for each cell of the term's factors, with its numbers at 1; then each row times its numbers."""
        factors = {each.code: data[each.code] for each in term.factors if self.factors[each.code].is_categorical}
        numbers = [each.code for each in term.factors if each.code not in factors]
        shape = [len(column.categories) for column in factors.values()]
        cells, seen = pd.factorize(np.ravel_multi_index([column.codes for column in factors.values()], shape))
        examples: dict[str, Any] = {code: np.ones(len(seen)) for code in numbers}
        for (code, column), positions in zip(factors.items(), np.unravel_index(seen, shape)):
            examples[code] = pd.Categorical.from_codes(positions, dtype=column.dtype)
        matrix = sparse.csr_array(_build(self._info.subset([term]), examples, len(seen)))[cells]
        for code in numbers:
            matrix = sparse.diags_array(data[code]) @ matrix
        return matrix

    def _data(self, rows: Rows) -> dict[str, Any]:
        return {code: self.factor_values(code, rows) for code in self.factors}

    def factor_values(self, code: str, rows: Rows) -> Any:
        return _values(code, self.factors[code], rows)


def _example(factor: Factor) -> Any:
    """What shows patsy a factor's levels and contrast, or its width."""
    if factor.is_categorical:
        return patsy.builtins.C([], factor.contrast, factor.levels)
    return np.zeros((1, factor.width))


def _levels(factor: Factor) -> pd.Index:
    return pd.Index(factor.levels, dtype=object, tupleize_cols=False)


def _constant(factor: Factor, value: Any, size: int) -> Any:
    if factor.is_categorical:
        return pd.Categorical.from_codes(np.full(size, factor.levels.index(value)), _levels(factor))
    return np.full(size, value, dtype=float)


def _values(code: str, factor: Factor, rows: Rows) -> Any:
    """A factor's numbers, or its levels as a Categorical, which patsy reads without a loop."""
    levels = _levels(factor)
    if not factor.expression.by_row:  # it cannot be evaluated on part of the rows
        return pd.Categorical.from_codes(rows.factors[code], levels) if factor.is_categorical else rows.factors[code]
    values = factor.expression.evaluate(rows.variables)
    if not factor.is_categorical:
        return np.asarray(values, dtype=float)
    if isinstance(values, Coded):
        codes = values.codes
        seen = values.levels
    else:
        codes, seen = pd.factorize(values)
    position = {level: place for place, level in enumerate(factor.levels)}
    places = np.array([position.get(level, -1) for level in pd.Index(seen, tupleize_cols=False).tolist()])
    return pd.Categorical.from_codes(places[codes], levels)


def _build(info: Any, data: dict[str, Any], size: int) -> Array:
    if not info.factor_infos:  # patsy cannot tell the number of rows from an intercept alone
        return np.ones((size, 1))
    return np.asarray(patsy.build_design_matrices([info], data, patsy.NAAction(NA_types=[]))[0])
