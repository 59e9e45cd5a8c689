"""The text cells below a header, held as regular CSV so that Arrow can parse just the wanted columns."""

import csv
import io
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import pyarrow as pa

from analysis.errors import AnalysisError
from analysis.messages import Message, Option
from analysis.reading.grid.header import PREVIEW_ROWS, Row, find_header
from analysis.reading.grid.tall_headers import count_further_rows, with_groups
from analysis.reading.read_options import ReadOptions, as_list
from analysis.reading.types.words import tidy

NO_ROWS = "The file has column names but no rows of data."
_BLOCK_BYTES = 2**22  # no row may be longer

Columns = dict[int, pa.ChunkedArray]  # text cells, by the position of their column


class Record(NamedTuple):
    """A row's cells, and the line of the file on which it begins."""

    line: int
    cells: Row


@dataclass(frozen=True)
class Top:
    """The beginning of a table: its names, and the first rows of its data."""

    header: list[str]
    further_lines: list[int]  # those below the names that still belong to the header
    first_line: int  # of the data
    rows: list[Row]

    @property
    def width(self) -> int:
        """The number of cells in the first row of data, blank ones at its end included."""
        return len(self.rows[0])

    @property
    def samples(self) -> list[set[str]]:
        """The distinct cells of each column in these rows."""
        return [set(cells) for cells in zip_longest(*self.rows, fillvalue="")]


@dataclass(frozen=True)
class Grid:
    """Rows of `width` cells each."""

    body: pa.Buffer
    separator: str
    width: int
    line: Callable[[int], int]  # turns a row's index into its line in the file
    ragged: dict[int, int] = field(default_factory=dict)  # the width in the file of each row that did not fit

    def columns(self, positions: Iterable[int]) -> Columns:
        """Parse the columns at these positions."""
        import pyarrow.csv

        names = [str(position) for position in positions]
        table = pyarrow.csv.read_csv(
            self.body,
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(self.width))), block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
        return {int(name): table[name] for name in names}


def read_top(records: Iterator[Record], options: ReadOptions) -> tuple[Top, Iterator[Record]]:
    """Find the header, and return the records below it."""
    preview = _preview(records, skipped=options.header or 0)
    rows = [[tidy(cell) for cell in record.cells] for record in preview]
    if options.header is False:
        header = [f"V{position + 1}" for position in range(len(rows[0]))]
        return Top(header, [], preview[0].line, rows), chain(preview, records)

    index = find_header(rows, options, preview[0].line - 1) if options.header is None else 0
    names = with_groups(rows[index], rows[index - 1]) if index else rows[index]
    header = [" ".join(name.splitlines()) for name in names]
    if index + 1 == len(rows):
        raise AnalysisError(NO_ROWS)
    codes = chain(options.codes_for_all, *map(as_list, options.codes_by_column.values()))
    start = index + 1 + count_further_rows(rows[index + 1 :], set(map(str, codes)))
    further_lines = [record.line for record in preview[index + 1 : start]]
    return Top(header, further_lines, preview[start].line, rows[start:]), chain(preview[start:], records)


def _preview(records: Iterator[Record], skipped: int) -> list[Record]:
    """Take the first records, beginning at the first filled one below the skipped lines."""
    for record in records:
        if record.line > skipped and any(map(tidy, record.cells)):
            return [record, *islice(records, PREVIEW_ROWS)]
    if skipped:
        raise AnalysisError(Message("{given} is past the last row of the file.", given=Option("header", skipped)))
    raise AnalysisError("The file is empty.")


def named_width(header: Sequence[str]) -> int:
    """The number of columns up to the last one that has a name."""
    return max((position + 1 for position, name in enumerate(header) if name), default=len(header))


def pack(records: Iterable[Record], header: Sequence[str]) -> Grid:
    """A grid of rows that may be of any length. Blank cells past the last name do not count."""
    width = len(header)
    least_width = named_width(header)
    lines = array("q")
    ragged = {}
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(stream)
    for line, cells in records:
        if len(cells) != width:
            if len(cells) < least_width or any(map(tidy, cells[width:])):
                ragged[len(lines)] = len(cells)
            cells = cells[:width] + [""] * (width - len(cells))
        writer.writerow(cells)
        lines.append(line)
    body = stream.detach()
    return Grid(pa.py_buffer(body.getvalue()), ",", width, lines.__getitem__, ragged)
