"""Which of a file's first rows holds the column names.

Titles and export details fill few cells. The header fills most, and has words where the rows below have numbers.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from analysis.errors import AnalysisError
from analysis.messages import Message, Option, listing
from analysis.reading.column_names import match
from analysis.reading.read_options import ReadOptions
from analysis.reading.types.words import MISSING_NUMBERS

PREVIEW_ROWS = 100
_TYPICAL_ROWS = 20  # from the middle of the preview, which show what a row of data looks like
_COMMENT_MARKS = ("# ", "```", "//")
_YEARS = range(1800, 2201)
_NUMERIC = re.compile(r"[-+($€£₩]*\.?\d[-+\d.,/: ]*(?:[eE][-+]?\d+)?[%)]?")

Row = list[str]


def looks_numeric(cell: str) -> bool:
    """Whether the cell looks like a number, a date or a time."""
    return _NUMERIC.fullmatch(cell) is not None


def find_header(rows: list[Row], options: ReadOptions, lines_above: int) -> int:
    """The index of the header among the first rows, which are tidy and begin with a filled one."""
    index = _by_shape(rows)
    if options.names:
        index = _by_names(rows, options.names, index)
    if index is None:
        raise AnalysisError(
            f"The file seems to have no column names: it begins with {listing(rows[0], 4)}.",
            Message(
                "Pass {header} if those are the names, or {header=False} to call the columns V1, V2 and so on.",
                header=Option("header", lines_above),
            ),
        )
    return index


def _by_names(rows: list[Row], names: list[str], guess: int | None) -> int | None:
    """The row that holds more of the wanted names than the guess does; otherwise the guess."""
    words = {word for name in names for word in _words(str(name))}
    # Sharing a word is a cheap sieve, before the names are matched in earnest.
    hits = {
        index: len(match(names, row)) for index, row in enumerate(rows) if any(row) and words & _words(" ".join(row))
    }
    if not hits:
        return guess
    best = max(hits, key=hits.__getitem__)
    if hits[best] <= 1 and any(map(looks_numeric, rows[best])):
        return guess  # a row of data may happen to hold one name from the formula, such as `C`
    if guess is not None and hits.get(guess, 0) >= hits[best]:
        return guess
    return best


def _words(text: str) -> set[str]:
    return set(re.split(r"[\s_]+", text.casefold()))


@dataclass(frozen=True)
class _Layout:
    """The positions that a typical row of data fills, and those of them at which it has numbers."""

    used: set[int]
    numeric: set[int]

    @classmethod
    def of(cls, rows: list[Row]) -> "_Layout":
        cells = [(position, cell) for row in rows for position, cell in enumerate(row) if cell]
        values = Counter(position for position, cell in cells if cell.lower() not in MISSING_NUMBERS)
        numbers = Counter(position for position, cell in cells if looks_numeric(cell))
        used = {position for position, count in values.items() if count >= len(rows) / 2} or set(values)
        return cls(used, {position for position in used if numbers[position] > values[position] / 2})

    def is_wide(self, row: Row) -> bool:
        """Whether the row fills most of the table's width."""
        return len(_filled(row) & self.used) > len(self.used) / 2 and not row[0].startswith(_COMMENT_MARKS)

    def is_data(self, row: Row) -> bool:
        """Whether the row has numbers where the table has them."""
        cells = [row[position] for position in _filled(row) & self.numeric]
        return self.is_wide(row) and bool(cells) and all(map(looks_numeric, cells))

    def names_the_numbers(self, row: Row) -> bool:
        """Whether the row has a cell above every numeric column. The first column may be an index without a name."""
        return bool(self.numeric) and self.numeric - {min(self.used)} <= _filled(row)


def _filled(row: Row) -> set[int]:
    return {position for position, cell in enumerate(row) if cell}


def _by_shape(rows: list[Row]) -> int | None:
    """The row above the data that looks most like their header."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    layout = _Layout.of([rows[index] for index in filled[len(filled) // 2 :][:_TYPICAL_ROWS]])
    first_data = next((index for index in filled if layout.is_data(rows[index])), len(rows))
    above = [index for index in filled if index < first_data]
    wide = [index for index in above if layout.is_wide(rows[index])]
    candidates = [index for index in wide if layout.names_the_numbers(rows[index])]
    if candidates:
        return _first_that_is_no_title(candidates, set(filled))
    if wide:
        return wide[0]
    if first_data < len(rows) and _numbers_are_names(rows[first_data]):
        return first_data
    return max(reversed(above), key=lambda index: len(_filled(rows[index])), default=None)


def _first_that_is_no_title(candidates: list[int], filled: set[int]) -> int:
    """A title with a comma in it can be as wide as the header. It is told apart by the empty row below it."""
    first = candidates[0]
    if first + 1 not in filled and candidates[-1] + 1 in filled:
        block_starts = [index for index in candidates if index - 1 not in filled]
        if len(block_starts) > 1:
            return block_starts[1]
    return first


def _numbers_are_names(row: Row) -> bool:
    """Whether the numbers of a row are themselves names: rising years, or 0, 1, 2."""
    cells = [cell for cell in row if looks_numeric(cell)]
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) <= 4 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    are_years = all(number in _YEARS for number in numbers) and min(steps) > 0
    return are_years or (len(steps) > 1 and set(steps) == {1})
