"""The text cells below a header, held as regular CSV so that Arrow can parse just the wanted columns."""

import csv
import io
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import pyarrow as pa

from analysis.errors import AnalysisError
from analysis.reading.grid.header import PREVIEW_ROWS, Row, find_header
from analysis.reading.read_options import Options
from analysis.reading.types.numerals import decimal_mark
from analysis.reading.types.words import tidy

Record = tuple[int, Row]  # the line on which a row begins, and its cells
_BLOCK_BYTES = 2**22  # no row may be longer


@dataclass(frozen=True)
class Top:
    """The beginning of a table: its names, the line where the data begin, and what those first rows show."""

    header: list[str]
    first_line: int
    width: int  # cells in a typical row, blank ones at its end included
    decimal: str | None


@dataclass(frozen=True)
class Grid:
    """Rows of `width` cells each. `ragged` gives the original width of those that did not fit the header."""

    body: pa.Buffer
    separator: str
    width: int
    line: Callable[[int], int]
    ragged: dict[int, int] = field(default_factory=dict)

    def columns(self, positions: Iterable[int]) -> dict[int, pa.ChunkedArray]:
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


def read_top(records: Iterator[Record], options: Options) -> tuple[Top, Iterator[Record]]:
    """Find the header, and return the records below it."""
    skipped = options.header or 0
    records = (record for record in records if record[0] > skipped)
    first = next((record for record in records if any(map(tidy, record[1]))), None)
    if first is None:
        raise AnalysisError(f"header={skipped} is past the last row of the file." if skipped else "The file is empty.")
    preview = [first, *islice(records, PREVIEW_ROWS)]
    rows = [[tidy(cell) for cell in row] for _, row in preview]
    if options.header is False:
        start, header = 0, [f"V{position + 1}" for position in range(len(rows[0]))]
    else:
        start = 1 + (0 if options.header is not None else find_header(rows, options, first[0] - 1))
        header = [" ".join(title.splitlines()) for title in rows[start - 1]]
    if start == len(rows):
        raise AnalysisError("The file has column names but no rows of data.")
    decimal = decimal_mark(cell for row in rows[start:] for cell in row if "." in cell or "," in cell)
    return Top(header, preview[start][0], len(rows[start]), decimal), chain(preview[start:], records)


def pack(records: Iterable[Record], header: Sequence[str]) -> Grid:
    """A grid of rows that may be of any length. Blank cells past the last name do not count."""
    width, lines, ragged = len(header), array("q"), {}
    named = max((position + 1 for position, title in enumerate(header) if title), default=width)
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(stream)
    for line, row in records:
        if len(row) != width:
            if len(row) < named or any(map(tidy, row[width:])):
                ragged[len(lines)] = len(row)
            row = row[:width] + [""] * (width - len(row))
        writer.writerow(row)
        lines.append(line)
    body = stream.detach()
    return Grid(pa.py_buffer(body.getvalue()), ",", width, lines.__getitem__, ragged)
