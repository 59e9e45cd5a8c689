"""The rows of a grid that are data: not empty rows, comments, repeated headers, totals or notes at the foot."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.errors import AnalysisError, warn
from analysis.messages import listing
from analysis.reading.column_names import fold
from analysis.reading.grid.header import Row
from analysis.reading.grid.text_grid import Grid
from analysis.reading.types.words import among, tidy

_FOOT_ROWS = 20
_FILLER = " \t\xa0\0\x1a-=`"  # rules, code fences and the end-of-file mark hold no data
_TOTAL = re.compile(
    r"(?i)((grand |sub-? ?)?totals?|totale|sum|summe|gesamt|mean|median|[합총소] ?계|총합|평균|合計|合计|总计)"
    r" ?:?(\(.*\))?"
).fullmatch
_SUMMARY = re.compile(r"(?i)(average|count|계) ?:?").fullmatch  # these may be data, so need a gap in their row
_NOTE = re.compile(r"(?i)# |// |\* |※|\(?\d+ rows|(sources?|notes?|출처|자료|주) ?[:)]|(generated|exported) ").match

Columns = dict[int, pa.ChunkedArray]


def data_rows(grid: Grid, header: Sequence[str], cells: Columns, unit: str) -> tuple[Columns, Callable[[int], str]]:
    """The columns without the other rows, and where each remaining row stands. `cells` include the first column.

    The parsed columns show which rows are suspect. Only if there are any are the other columns looked at.
    """
    count = len(cells[0])
    suspects = _suspects(grid, header, cells)
    keep = np.ones(count, bool)
    if len(suspects):
        whole = cells if len(cells) == len(header) else grid.columns(range(len(header)))
        taken = [whole[position].take(suspects) for position in range(len(header))]
        empty = np.logical_and.reduce([_is_filler(column) for column in taken])
        keep[suspects[empty]] = False
        keep[[index for index, width in grid.ragged.items() if width > len(header)]] = True
        texts = zip(*(column.filter(~empty).to_pylist() for column in taken))
        rows = {int(index): [tidy(cell) for cell in row] for index, row in zip(suspects[~empty], texts)}
        left_out = _not_data(rows, keep, header, whole)
        keep[list(left_out)] = False
        _refuse_ragged(grid, keep, header)
        if told := [f"{unit} {grid.line(index)} ({what})" for index, what in sorted(left_out.items()) if what]:
            warn(f"Left out {listing(told, 5, quote=False)}, as not being data.")
    if not keep.any():
        raise AnalysisError("The file has column names but no rows of data.")
    if not keep.all():
        cells = {position: column.filter(keep) for position, column in cells.items()}
    return cells, lambda index: f"{unit} {grid.line(int(np.flatnonzero(keep)[index]))}"


def _is_filler(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.equal(pc.utf8_trim(column, _FILLER), ""))


def _suspects(grid: Grid, header: Sequence[str], cells: Columns) -> np.ndarray:
    first, count = cells[0], len(cells[0])
    label = pc.utf8_trim(first, _FILLER + "\ufeff")
    suspect = among(label, [""])
    if suspect.any():
        blank = np.flatnonzero(suspect)
        suspect[blank] = np.logical_and.reduce([_is_filler(column.take(blank)) for column in cells.values()])
    titles = {spelling(header[0]) for spelling in (str, str.upper, str.lower, str.title)} - {""}
    suspect |= among(label, [*titles, "Subtotal", "subtotal", "SUBTOTAL", "소계"])
    suspect |= np.asarray(pc.starts_with(first, "# "))
    start = max(count - _FOOT_ROWS, 0)
    for index, row in enumerate(zip(*(column[start:].to_pylist() for column in cells.values())), start):
        title = tidy(row[0])
        suspect[index] |= not title or not any(row[1:]) or bool(_TOTAL(title) or _SUMMARY(title))
    if not header[0] and len(cells) > 1:  # an unnamed index column: a repeated header shows in another one
        suspect |= among(cells[max(cells)], [header[max(cells)]])
    suspect[list(grid.ragged)] = True
    return np.flatnonzero(suspect)


def _not_data(rows: dict[int, Row], keep: np.ndarray, header: Sequence[str], whole: Columns) -> dict[int, str | None]:
    """The suspect rows to leave out, each with the words for a warning if it deserves one."""
    titles = [fold(title) for title in header]
    left_out: dict[int, str | None] = {}
    for index, row in rows.items():
        alone = len(row) > 1 and not any(row[1:])
        if (len(row) > 1 and all(fold(cell) == title for cell, title in zip(row, titles))) or (
            alone and row[0].startswith("# ")
        ):
            left_out[index] = None
        elif row[0].lower() in ("subtotal", "소계") and not all(row):
            left_out[index] = "a subtotal"
    foot = []  # the unbroken run of suspect rows at the end
    for index in range(len(keep) - 1, 0, -1):
        if keep[index] and index not in rows:
            break
        foot.append(index)
    for index in foot:
        if keep[index] and index not in left_out:
            set_apart = index - foot[-1] < _FOOT_ROWS and not keep[foot[-1] : index].all()
            if not (what := _footer(rows[index], index, set_apart, keep, whole)):
                break
            left_out[index] = what
    return left_out


def _footer(row: Row, index: int, set_apart: bool, keep: np.ndarray, whole: Columns) -> str | None:
    """What a row at the foot is, if it is not data."""
    position, label = next((position, cell) for position, cell in enumerate(row) if cell)
    if len(row) > 1 and not any(row[1:]) and (_NOTE(label) or (set_apart and " " in label)):
        return f"the note {listing([label])}"
    if _TOTAL(label) or (_SUMMARY(label) and not all(row)):
        is_level = among(whole[position][: max(index - 3, 1)], [label]).any()
        return None if is_level else f"the summary {label!r}"
    if not row[0] and any(_is_sum(cell, whole[at][:index].filter(keep[:index])) for at, cell in enumerate(row) if cell):
        return "the sum of the rows above"
    return None


def _is_sum(cell: str, above: pa.ChunkedArray) -> bool:
    total, numbers = pd.to_numeric(cell, errors="coerce"), pd.to_numeric(above.to_pandas(), errors="coerce")
    return bool((numbers > 0).sum() > 3 and total > numbers.max() and np.isclose(total, numbers.sum(), rtol=1e-9))


def _refuse_ragged(grid: Grid, keep: np.ndarray, header: Sequence[str]) -> None:
    if not (ragged := [index for index in grid.ragged if keep[index]]):
        return
    width = grid.ragged[ragged[0]]
    cause = (
        "A value that contains the separator needs quotes, and a column of row names needs a name."
        if width > len(header)
        else "The row may be cut short; an empty value still needs its separator."
    )
    others = f" ({len(ragged):,} lines do not fit)" if len(ragged) > 1 else ""
    raise AnalysisError(
        f"The header has {len(header)} name{'s' * (len(header) != 1)}, but line {grid.line(ragged[0])} has {width} "
        f"value{'s' * (width != 1)}{others}. {cause} Correct the file or, if the header is not "
        f"{listing(header, 4)}, pass sep= (--sep) or header= (--header)."
    )
