"""From a grid of text, whether it was delimited or a worksheet, to typed columns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.errors import warn
from analysis.messages import Joined, Message, Option, listing
from analysis.reading.column_names import distinct_names, requests, text_positions
from analysis.reading.grid.body import Body, find_body
from analysis.reading.grid.text_grid import Columns, Grid, Top
from analysis.reading.read_options import ReadOptions
from analysis.reading.types.cells import convert
from analysis.reading.types.column import Column, Contents, Request, Source

_THREADED_ROWS = 20_000  # below this, starting threads costs more than it saves


def read_grid(
    parse: Callable[[list[int]], tuple[Grid, Columns]], top: Top, options: ReadOptions, source: Source, row_word: str
) -> Contents:
    """Type the wanted columns.

    `parse` gives the grid and its columns at some positions. `row_word` is what the file's users call a row.
    """
    header = top.header
    names = distinct_names(header)
    wanted = requests(header, options)
    grid, cells = parse(sorted({0, *(request.position for request in wanted)}))
    body = find_body(grid, header, cells, source, text_positions(header, options))
    _warn_of_rows_left_out(top, grid, body, row_word)
    if not body.is_data.all():
        cells = {position: column.filter(body.is_data) for position, column in cells.items()}

    def place(index: int) -> str:
        return f"{row_word} {grid.line(int(np.flatnonzero(body.is_data)[index]))}"

    def typed(request: Request) -> Column:
        return convert(cells[request.position], request, replace(source, place=place))

    wanted = [request for request in wanted if header[request.position] or not _is_empty(cells[request.position])]
    if len(cells[0]) > _THREADED_ROWS:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            columns = list(pool.map(typed, wanted))
    else:
        columns = list(map(typed, wanted))
    return Contents(
        header=[name for name, written in zip(names, header) if written],
        columns={request.name: column for request, column in zip(wanted, columns)},
    )


def _is_empty(cells: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py())


def _warn_of_rows_left_out(top: Top, grid: Grid, body: Body, row_word: str) -> None:
    kinds = dict.fromkeys(top.further_lines, "a further row of the header")
    for index, text in body.notes.items():
        kinds[grid.line(index)] = f"the note {listing([text])}"
    for index, summary in body.summaries.items():
        kind = f"the summary {listing([summary.label])}" if summary.label else "the sum of the rows above"
        kinds[grid.line(index)] = kind
    if not kinds:
        return
    rows = listing((f"{row_word} {line} ({kind})" for line, kind in sorted(kinds.items())), 5, quote=False)
    remedy = None
    if body.summaries:
        names = distinct_names(top.header)
        labels = [names[position] for position in sorted({summary.position for summary in body.summaries.values()})]
        remedy = Message("To keep the summaries, pass {text}.", text=Option("text", labels))
    warn(Joined([f"Left out {rows}, as not being data.", remedy]))
