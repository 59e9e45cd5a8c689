"""Excel workbooks. Cells are written out as text without loss, and then read like those of a CSV file."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from analysis import limits
from analysis.errors import AnalysisError, suggestion, warn
from analysis.messages import listing
from analysis.reading.column_names import match
from analysis.reading.formats.textual import Parsed, read_grid
from analysis.reading.grid.header import PREVIEW_ROWS
from analysis.reading.grid.text_grid import Record, pack, read_top
from analysis.reading.read_options import Options
from analysis.reading.types.column import Source
from analysis.reading.types.numerals import decimal_mark

_DECIMAL = re.compile(r"\s*-?\d+[.,]\d").match


def read_workbook(path: Path, options: Options) -> Parsed:
    """Read one sheet of a workbook."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > limits.WORKBOOK_BYTES:
        raise AnalysisError(
            f"The workbook unpacks to {size / 2**20:,.0f} MB, and the limit is {limits.WORKBOOK_BYTES / 2**20:,.0f} "
            "MB. Save the sheet as CSV or Parquet."
        )
    import openpyxl

    text_cells: set[str] = set()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
            sheet = _choose_sheet(book.worksheets, options)
            top, records = read_top(_records(sheet, text_cells), options)
            # A sheet has no ragged rows: cells right of the last name are notes in the margin.
            width = len(top.header)
            grid = pack(((line, row[:width] + [""] * (width - len(row))) for line, row in records), top.header)
    # Numeric cells say nothing about the decimal mark of numbers that were typed as text.
    source = Source(decimal=decimal_mark(text_cells), text_cells=text_cells)
    return read_grid(lambda positions: (grid, grid.columns(positions)), top.header, options, source, "row")


def _records(sheet: Any, text_cells: set[str]) -> Iterator[Record]:
    """The rows as text. `text_cells` gathers the cells that look like decimals but are not stored as numbers."""
    sheet.reset_dimensions()  # many programs state them wrongly
    for line, values in enumerate(sheet.values, 1):
        row = [_as_text(value) for value in values]
        text_cells.update(value.strip() for value in values if isinstance(value, str) and _DECIMAL(value))
        while row and not row[-1]:
            row.pop()
        yield line, row


def _as_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def _choose_sheet(sheets: list[Any], options: Options) -> Any:
    """The sheet that was named; otherwise the first that has the wanted columns, or a table at all."""
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None:
        wanted = str(options.sheet)
        if isinstance(options.sheet, str) and (named := match([wanted], titles)):
            return sheets[named[wanted][0]]
        if wanted.isdecimal() and int(wanted) < len(sheets):
            return sheets[int(wanted)]
        raise AnalysisError(
            f"The workbook has no sheet {options.sheet!r}.{suggestion(wanted, titles)} Its sheets, numbered from 0, "
            f"are {listing(titles, 20)}."
        )
    sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(sheets) == 1:
        return sheets[0]
    scores = [_promise(sheet, options) for sheet in sheets]
    best = [sheet for sheet, score in zip(sheets, scores) if score == max(scores)]
    if len(best) > 1 and max(scores)[1]:
        warn(
            f"Read the sheet {best[0].title!r}, but the workbook also has a table on "
            f"{listing(sheet.title for sheet in best[1:])}. Choose with sheet= (--sheet)."
        )
    return best[0]


def _promise(sheet: Any, options: Options) -> tuple[int, bool, bool]:
    """How many wanted names one row of the sheet holds, whether it has a table, and whether it has anything."""
    rows = [row for _, row in islice(_records(sheet, set()), PREVIEW_ROWS) if row]
    names = max((len(match(options.names, row)) for row in rows), default=0) if options.names else 0
    return names, sum(sum(map(bool, row)) > 1 for row in rows) > 1, bool(rows)
