"""Rows of data as a CSV, Parquet or Excel file. They come a part at a time, so all of them need not fit in memory."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from analysis.errors import AnalysisError
from analysis.writing.destination import PathLike, explaining_failure
from analysis.writing.transactions import transaction

SHEET_ROWS = 1_048_576  # Excel's limits
_CELL_CHARACTERS = 32_767
_CELL_DIGITS = 15
_BYTES_IN_MEMORY = 2**26  # beyond which a file that is being made waits on the disk
_OTHER_FORMATS = "Write .csv or .parquet instead."


def write_rows(path: PathLike, parts: Iterable[pa.Table]) -> None:
    """Write one or more tables of the same columns, in the format that the path's suffix names: whole or not at all."""
    write = _WRITERS[Path(path).suffix.lower()]
    parts = iter(parts)
    first = next(parts)
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as content:
        with explaining_failure(path):
            write(content, first.schema, itertools.chain([first], (_with_types(part, first.schema) for part in parts)))
        content.seek(0)
        with transaction(path) as changes:
            changes.write(changes.main, content)


def _with_types(part: pa.Table, schema: pa.Schema) -> pa.Table:
    """Whole numbers come as fractions from a part in which some are missing."""
    try:
        return part.cast(schema)
    except pa.ArrowException as error:
        raise AnalysisError(
            f"A column has different types in different parts of the data: {error}.", "Store it as one type in all."
        ) from error


def _write_csv(stream: IO[bytes], schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    from pyarrow import csv

    with csv.CSVWriter(stream, _with_plain_dates(schema.empty_table()).schema) as writer:
        for part in parts:
            writer.write_table(_with_plain_dates(part))


def _with_plain_dates(part: pa.Table) -> pa.Table:
    """Times as text without a fraction of zeros, and midnight as the date alone."""
    for place, field in enumerate(part.schema):
        if pa.types.is_timestamp(field.type):
            text = pc.replace_substring_regex(part.column(place).cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
            part = part.set_column(place, field.name, text)
    return part


def _write_parquet(stream: IO[bytes], schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(stream, schema) as writer:
        for part in parts:
            writer.write_table(part)


def _write_workbook(stream: IO[bytes], schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        with Workbook(stream, options) as workbook:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(schema) - 1, _CELL_DIGITS + 4)
            for row, values in enumerate(itertools.chain([schema.names], _rows_of_sheet(parts))):
                for column, value in enumerate(values):
                    write_cell(sheet, row, column, value)


def _rows_of_sheet(parts: Iterator[pa.Table]) -> Iterator[tuple[Any, ...]]:
    count = 0
    for part in parts:
        count += len(part)
        check_fits_sheet(count)
        for batch in part.to_batches(max_chunksize=10_000):
            yield from zip(*(column.to_pylist() for column in batch.columns))


def check_fits_sheet(rows: int) -> None:
    if rows >= SHEET_ROWS:
        raise AnalysisError(f"A worksheet holds at most {SHEET_ROWS - 1:,} rows below its header.", _OTHER_FORMATS)


def write_cell(sheet: Any, row: int, column: int, value: Any, style: Any = None) -> None:
    """Put a value in a worksheet of XlsxWriter's. Text stays text, and so does a number whose digits would be lost."""
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif (isinstance(value, float) and math.isfinite(value)) or (type(value) is int and abs(value) < 10**_CELL_DIGITS):
        sheet.write_number(row, column, value, style)
    elif isinstance(value, date) and value.year > 1900 and not (isinstance(value, datetime) and value.tzinfo):
        sheet.write_datetime(row, column, value, style)
    else:
        _write_text(sheet, row, column, str(value), style)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if len(text) > _CELL_CHARACTERS:
        raise AnalysisError(
            f"A text in row {row + 1:,} of the worksheet has more than the {_CELL_CHARACTERS:,} characters of a cell.",
            _OTHER_FORMATS,
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this into the file as XML.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *([] if style is None else [style]))
    else:
        sheet.write_string(row, column, text, style)


_WRITERS: dict[str, Callable[[IO[bytes], pa.Schema, Iterator[pa.Table]], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
ROW_SUFFIXES = tuple(_WRITERS)
