"""All the cells of a grid, as the search for summaries sees them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.reading.grid.header import Row, looks_numeric
from analysis.reading.types.column import Source
from analysis.reading.types.numerals import find_numbers, to_numbers
from analysis.reading.types.words import among, tidy, tidy_all

FOOT_ROWS = 20  # the last rows of a table, where notes and summaries gather
FEWEST_TERMS = 3  # that small numbers add up once, as in 1 + 2 = 3, may be chance


@dataclass(frozen=True)
class Summary:
    """The label of a summary row, which may be blank, and the position of the column that it stands in."""

    label: str
    position: int


class WholeTable:
    """All the cells of a grid, which of its rows still count as data, and the summaries found so far."""

    def __init__(self, columns: list[pa.ChunkedArray], is_data: np.ndarray, source: Source) -> None:
        self.columns = columns
        self.is_data = is_data
        self.summaries: dict[int, Summary] = {}
        self.numbers = cache(lambda position: numbers_or_nan(columns[position], source))

    def cell(self, row: int, position: int) -> str:
        return tidy(self.columns[position][row].as_py())

    def row(self, row: int) -> Row:
        return [self.cell(row, position) for position in range(len(self.columns))]

    def data_rows(self, start: int, stop: int) -> np.ndarray:
        return start + np.flatnonzero(self.is_data[start:stop])

    def figures(self, row: int) -> dict[int, float]:
        """The numbers in a row, by position."""
        positions = [position for position, cell in enumerate(self.row(row)) if looks_numeric(cell)]
        numbers = {position: self.numbers(position)[row] for position in positions}
        return {position: number for position, number in numbers.items() if np.isfinite(number)}

    def is_unique(self, row: int, position: int) -> bool:
        """Whether no other row of data has this cell's text."""
        same = among(self.columns[position], [self.columns[position][row].as_py()])
        return bool((same & self.is_data).sum() <= 1)

    def leave_out(self, row: int, position: int) -> None:
        self.is_data[row] = False
        self.summaries.setdefault(row, Summary(self.cell(row, position), position))


def numbers_or_nan(cells: pa.ChunkedArray, source: Source) -> np.ndarray:
    """Each cell as a number, or NaN if it is none."""
    plain = to_numbers(pc.if_else(among(cells, ["", "NA"]), None, cells), has_missing=True)
    if plain is not None and source.decimal != ",":
        return plain.astype(float)
    encoded = cells.combine_chunks().dictionary_encode()
    codes = np.asarray(encoded.indices)
    numbers = find_numbers(tidy_all(encoded.dictionary), np.bincount(codes), source, None)
    return np.array(pc.if_else(numbers.found, numbers.plain, None).cast(pa.float64()))[codes]
