"""From a grid of text, whether it was delimited or a worksheet, to typed columns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from analysis.reading.column_names import distinct_names, requests
from analysis.reading.grid.body import Columns, data_rows
from analysis.reading.grid.text_grid import Grid
from analysis.reading.read_options import Options
from analysis.reading.types.cells import convert
from analysis.reading.types.column import Column, Request, Source

Parsed = tuple[list[str], dict[str, Column]]  # the file's whole header, and the wanted columns by name
_THREADED_ROWS = 20_000  # below this, starting threads costs more than it saves


def read_grid(
    parse: Callable[[list[int]], tuple[Grid, Columns]],
    header: list[str],
    options: Options,
    source: Source,
    unit: str,
) -> Parsed:
    """Type the wanted columns. `parse` gives the grid and the cells at some positions; `unit` is "line" or "row"."""
    wanted = requests(header, options)
    grid, cells = parse(sorted({0, *(request.position for request in wanted)}))
    cells, place = data_rows(grid, header, cells, unit)
    wanted = [request for request in wanted if header[request.position] or not _is_empty(cells[request.position])]

    def column(request: Request) -> Column:
        known = replace(source, place=place)
        return convert(cells[request.position], request, known)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list((pool.map if len(cells[0]) > _THREADED_ROWS else map)(column, wanted))
    names = [name for name, title in zip(distinct_names(header), header) if title]
    return names, {request.name: column for request, column in zip(wanted, columns)}


def _is_empty(cells: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(pc.utf8_trim_whitespace(cells), "")).as_py())
