"""How the rows that were left out for missing values differ from those that were analysed."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from analysis.design.dropped_values import ColumnSums
from analysis.model.model import Model
from analysis.rows.rows import Rows
from analysis.rows.table import add_up


class ColumnComparison(NamedTuple):
    """One column's observed values in both sets of rows. It is compared by its `levels`, or without any by its mean."""

    name: str
    levels: tuple[Any, ...]
    analysed: ColumnSums
    left_out: ColumnSums


def compare_left_out(model: Model) -> Iterator[ColumnComparison]:
    """The outcome and then the predictors, as far as the rows left out have them. Sampling weights are not applied."""
    design = model.design
    outcome = model.outcome
    for name, left_out in design.dropped_rows.observed.items():
        if not left_out.size:
            continue

        def sums(rows: Rows, name: str = name) -> ColumnSums:
            if not len(rows):
                return ColumnSums()
            rows = design.observed_part(rows, name)
            return ColumnSums.of(rows.variables[name], rows.count)

        analysed = add_up(design.rows.gather(sums))
        levels = design.variables[name].levels if name in design.variables else ()
        if name == design.outcome.column:
            levels = outcome.levels
        if levels and analysed.levels is not None and left_out.levels is not None:
            yield ColumnComparison(name, tuple(dict.fromkeys([*levels, *left_out.levels])), analysed, left_out)
        elif not levels and not math.isnan(analysed.total):  # A date or a text has no mean.
            yield ColumnComparison(name, (), analysed, left_out)
