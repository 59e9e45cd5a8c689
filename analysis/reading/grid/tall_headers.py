"""Headers of several rows: the names of groups above the column names, and questions or units below them."""

import re
from collections import Counter
from collections.abc import Collection

from analysis.reading.grid.header import Row, looks_numeric
from analysis.reading.types.distinct_values import FEW_LEVELS
from analysis.reading.types.words import MISSING_NUMBERS

_MOST_FURTHER_ROWS = 3
_NUMBER = "0"  # the pattern of every number and date


def with_groups(names: Row, above: Row) -> Row:
    """The names, completed from the row above where they are blank or repeated. A merged cell fills only its corner.

    >>> with_groups(["", "high", "low", "high", "low"], ["id", "Before", "", "After", ""])
    ['id', 'Before high', 'Before low', 'After high', 'After low']
    """
    if sum(map(bool, above)) < 2:  # a title
        return names
    above = above + [""] * (len(names) - len(above))
    counts = Counter(names)
    completed = []
    group = ""
    for name, cell_above in zip(names, above):
        group = cell_above or group
        if not name:
            completed.append(cell_above)
        elif counts[name] > 1:
            completed.append(f"{group} {name}".strip())
        else:
            completed.append(name)
    return completed


def count_further_rows(rows: list[Row], codes: Collection[str]) -> int:
    """How many of the rows below the column names still belong to the header. `codes` are the user's for missing."""
    count = 0
    while count < min(_MOST_FURTHER_ROWS, len(rows) - 1) and _is_unlike(rows[count], rows[count + 1 :], codes):
        count += 1
    return count


def _is_unlike(row: Row, below: list[Row], codes: Collection[str]) -> bool:
    """Whether no cell of the row is like those below it, while two (or its only one) are plainly out of place."""
    cells = {position: cell for position, cell in enumerate(row) if _is_value(cell) and cell not in codes}
    out_of_place = set()
    for position, cell in cells.items():
        column = [other[position] for other in below if position < len(other) and _is_value(other[position])]
        patterns = [_pattern(value) for value in column]
        if _pattern(cell) in patterns:
            if looks_numeric(cell) or len(set(column)) > 1:  # a box to tick holds nothing but its own label
                return False
        elif re.search(r"[^\W\d]|%", cell) and _is_closed(patterns):
            out_of_place.add(cell)
    return len(out_of_place) > 1 or (len(out_of_place) == len(cells) == 1 and not row[0])


def _is_value(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBERS


def _pattern(cell: str) -> str:
    """A cell without its particular digits, so that `Case 7` is like `Case 12`."""
    return _NUMBER if looks_numeric(cell) else re.sub(r"\d+", _NUMBER, cell.casefold())


def _is_closed(patterns: list[str]) -> bool:
    """Whether a column has no room for a new word: it holds numbers, or a few levels that all recur."""
    certain = patterns[_MOST_FURTHER_ROWS - 1 :]  # the first ones may be further rows of the header too
    if not certain:
        return patterns[-1:] == [_NUMBER]
    counts = Counter(certain)
    return counts[_NUMBER] > len(certain) / 2 or (len(counts) <= FEW_LEVELS and min(counts.values()) > 1)
