"""A grand total that no known word labels, found by being the exact sum of the rows above it.

If the rows add up to twice the total, they hold subtotals too. Each of those is the sum of the rows since the last.
"""

import re
from math import isclose

import numpy as np
import pyarrow as pa

from analysis.reading.grid.header import looks_numeric
from analysis.reading.grid.whole_table import FEWEST_TERMS, FOOT_ROWS, WholeTable, numbers_or_nan
from analysis.reading.types.column import Source


def ends_in_its_total(column: pa.ChunkedArray, source: Source) -> bool:
    """Whether the column's last number is the total of the others."""
    if not _ends_in_a_leap(column[-FOOT_ROWS:].to_pylist()):
        return False
    numbers = numbers_or_nan(column, source)
    numbers = numbers[np.isfinite(numbers)]
    return len(numbers) > 0 and _subtotals(numbers[:-1], numbers[-1]) is not None


def _ends_in_a_leap(cells: list[str]) -> bool:
    """Whether the last number is at least half the sum of those before it, as a total is even below subtotals."""
    numerals = [re.sub(r"[^\d.,]", "", cell) for cell in cells if looks_numeric(cell)]
    for thousands in ",.":
        try:
            numbers = [float(numeral.replace(thousands, "").replace(",", ".")) for numeral in numerals]
        except ValueError:
            continue
        if len(numbers) > FEWEST_TERMS and numbers[-1] >= sum(numbers[:-1]) / 2 > 1:
            return True
    return False


def leave_out_exact_totals(table: WholeTable) -> None:
    """Leave out the grand total, if there is one, and its subtotals. A last row that begins like data is none."""
    rows = np.flatnonzero(table.is_data)
    if len(rows) <= FEWEST_TERMS:
        return
    last = int(rows[-1])
    label = table.cell(last, 0)
    candidates = sorted(row for row in table.summaries if row > last)
    if not label or (not looks_numeric(label) and table.is_unique(last, 0)):
        candidates.append(last)
    for candidate in candidates:
        above = table.data_rows(0, candidate)
        figures = table.figures(candidate)
        findings = [_subtotals(table.numbers(position)[above], figure) for position, figure in figures.items()]
        confirmed = [subtotals for subtotals in findings if subtotals is not None]
        if confirmed and (len(confirmed) >= len(figures) / 2 or not table.cell(candidate, 0)):
            for row in [*above[confirmed[0]].tolist(), candidate]:
                table.leave_out(row, 0)
            return


def _subtotals(terms: np.ndarray, total: float) -> list[int] | None:
    """The indices of the terms that must be subtotals for this to be the total; None if it is not the total."""
    terms = np.nan_to_num(terms)
    if (terms > 0).sum() <= FEWEST_TERMS or total <= terms.max():
        return None
    if isclose(terms.sum(), total):
        return []
    if not isclose(terms.sum(), 2 * total):
        return None
    subtotals = []
    start = 0
    running_sum = 0.0
    for index, term in enumerate(terms.tolist()):
        if index - start > 1 and isclose(term, running_sum):
            subtotals.append(index)
            start = index + 1
            running_sum = 0.0
        else:
            running_sum += term
    return subtotals if isclose(terms[subtotals].sum(), total) else None
