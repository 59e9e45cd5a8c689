"""The `Design` of a model, its variants on the same rows, and new data under the same coding."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.contrasts import Coding, Factor, code_terms, cut_down
from analysis.design.formula.expressions import Expression
from analysis.design.formula.parser import Formula, Term
from analysis.design.model_frame import DroppedRows, SpecialColumns, check_columns, check_finite, read_model_frame
from analysis.design.variables import Variable, find_variables
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing
from analysis.rows.collapse import collapse
from analysis.rows.columns import Values, is_missing
from analysis.rows.rows import Rows
from analysis.rows.table import Table


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of a model and how they are coded.

    `rows` has one row for each row used. `distinct` has identical ones merged, and serves every sum that is linear
    in the outcome. `examples` holds an empty column of each variable, to show its type.
    """

    formula: Formula
    outcome: Expression
    factors: dict[str, Factor]
    coding: Coding
    special_columns: SpecialColumns
    dropped_rows: DroppedRows
    rows: Table
    distinct: Table
    examples: dict[str, Values]
    clusters: int = 0

    @cached_property
    def size(self) -> int:
        return sum(self.rows.gather(len))

    @cached_property
    def distinct_size(self) -> int:
        return sum(self.distinct.gather(len))

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the predictors use, in the order of the formula."""
        return list(dict.fromkeys(name for factor in self.factors.values() for name in factor.expression.variables))

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return find_variables(self.factors, self.examples, self.distinct)

    def variable(self, name: str) -> Variable:
        if not isinstance(name, str) or name not in self.variables:
            names = list(self.variables)
            code = self.factors.get(name) if isinstance(name, str) else None
            hint = suggestion(code.expression.variables[0] if code else name, names)
            hint = hint or " To ask about it, add it to the formula and fit again."
            held = f"Its variables are {listing(names, 20)}." if names else "It has no predictors."
            raise AnalysisError(f"{name!r} is not a variable of the model.{hint} {held}")
        return self.variables[name]

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """The same rows under some of the terms, coded as patsy would code that formula."""
        return self._with_coding(code_terms(terms, self.factors))

    def without_terms(self, dropped: Collection[Term]) -> "Design":
        """As `with_terms` for the rest of the design's own terms, and usually much faster."""
        terms = [term for term in self.coding.terms if term not in dropped]
        return self._with_coding(cut_down(self.coding, terms, self.factors) or code_terms(terms, self.factors))

    def _with_coding(self, coding: Coding) -> "Design":
        used = {code for term in coding.terms for code in term}
        design = replace(
            self, factors={code: each for code, each in self.factors.items() if code in used}, coding=coding
        )
        vars(design).update(size=self.size, distinct_size=self.distinct_size)
        return design

    def with_factors(self, added: Mapping[str, Factor], terms: Sequence[Term]) -> "Design":
        """The same rows under other terms, which may use new factors of the same variables."""

        def extend(part: Rows) -> Rows:
            return replace(part, factors=part.factors | evaluate_factors(added, part.variables)) if len(part) else part

        rows = self.rows.map(extend)
        distinct = rows if self.distinct is self.rows else self.distinct.map(extend)
        return replace(self, factors=self.factors | dict(added), rows=rows, distinct=distinct).with_terms(terms)

    def with_outcome(self, rows: Table, *, categorical: bool) -> "Design":
        """The design once `rows` carry their coded outcome."""
        columns = self.columns
        if not all(factor.expression.by_row for factor in self.factors.values()):
            return replace(self, rows=rows, distinct=rows)
        distinct = rows.map(lambda part: collapse(part, columns, categorical=categorical))
        size, distinct_size = sum(rows.gather(len)), sum(distinct.gather(len))
        design = replace(self, rows=rows, distinct=distinct if distinct_size < size else rows)
        vars(design).update(size=size, distinct_size=distinct_size)
        return design


def evaluate_factors(factors: Mapping[str, Factor], variables: Mapping[str, Values]) -> dict[str, Array]:
    """The factors at new values of their variables."""
    for code, factor in factors.items():
        if not factor.expression.by_row:
            raise AnalysisError(
                f"The value of {code} in one row depends on the other rows, so it cannot be computed at new values. "
                "Compute it as a column first, or use center(), standardize() or fixed cut points."
            )
    return {code: factor.code(factor.expression.evaluate(variables)) for code, factor in factors.items()}


def prepare(
    design: Design, frame: pd.DataFrame, special_columns: SpecialColumns, *, outcome: bool = False
) -> tuple[Rows, Array]:
    """New data coded as the fitted data were: the complete rows, and their positions in the frame."""
    names = [*design.columns, *(design.outcome.variables if outcome else ())]
    check_columns(frame, [*names, *special_columns.named().values()])
    model_frame = read_model_frame(frame, names, special_columns, design.outcome.column if outcome else None)
    rows, positions = (
        model_frame.rows,
        np.arange(len(frame)) if model_frame.positions is None else model_frame.positions,
    )
    if not len(rows):
        return rows, positions
    factors: dict[str, Any] = evaluate_factors(design.factors, rows.variables)
    undefined = np.zeros(len(rows), bool)
    for code, values in factors.items():
        if values.dtype.kind in "Mm":
            raise AnalysisError(f"{code} held numbers in the fitted data, but here it holds dates. Convert it.")
        if design.factors[code].expression.column is None:
            check_finite(code, values, rows.index)
            undefined |= values < 0 if design.factors[code].is_categorical else is_missing(values)
    if outcome:
        factors[design.outcome.code] = design.outcome.evaluate(rows.variables)
        undefined |= is_missing(factors[design.outcome.code])
    rows = replace(rows, factors=factors)
    return (rows[np.flatnonzero(~undefined)], positions[~undefined]) if undefined.any() else (rows, positions)
