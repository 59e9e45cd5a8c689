"""Which of a file's first rows holds the column names.

Titles and export details fill few cells. The header fills most, and has words where the rows below have numbers.
"""

import re
from collections import Counter
from itertools import pairwise

from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.reading.column_names import match
from analysis.reading.read_options import Options
from analysis.reading.types.words import MISSING_NUMBERS

PREVIEW_ROWS = 100
_NUMERIC = re.compile(r"[-+($€£₩]*\.?\d[-+\d.,/: ]*(?:[eE][-+]?\d+)?[%)]?").fullmatch

Row = list[str]


def find_header(rows: list[Row], options: Options, lines_above: int) -> int:
    """The index of the header among the first rows, which are tidy and begin with a filled one."""
    filled = {index: {at for at, cell in enumerate(row) if cell} for index, row in enumerate(rows) if any(row)}
    guess = _by_shape(rows, filled)
    if options.names:
        # A data row may happen to hold a name from the formula, such as `C`; the header holds more, and no numbers.
        hits = {index: len(match(options.names, rows[index])) for index in _likely(rows, filled, options.names)}
        best = max(hits, key=hits.__getitem__, default=None)
        if best is not None and (hits[best] > 1 or not any(map(_NUMERIC, rows[best]))):
            guess = guess if guess is not None and hits.get(guess, 0) >= hits[best] else best
    if guess is None:
        raise AnalysisError(
            f"The file seems to have no column names: it begins with {listing(rows[0], 4)}. Pass header={lines_above} "
            f"(--header {lines_above}) if those are the names, or header=False to call the columns V1, V2 and so on."
        )
    return guess


def _likely(rows: list[Row], filled: dict[int, set[int]], names: list[str]) -> list[int]:
    """The rows that share a word with the names; a cheap sieve before they are matched in earnest."""
    words = {word for name in names for word in re.split(r"[\s_]+", str(name).casefold())}
    return [index for index in filled if words & set(re.split(r"[\s_]+", " ".join(rows[index]).casefold()))]


def _by_shape(rows: list[Row], filled: dict[int, set[int]]) -> int | None:
    indices = list(filled)
    lower = indices[len(indices) // 2 :][:20]
    uses = Counter(at for index in lower for at in filled[index] if rows[index][at].lower() not in MISSING_NUMBERS)
    digits = Counter(at for index in lower for at in filled[index] if _NUMERIC(rows[index][at]))
    used = {at for at, count in uses.items() if 2 * count >= len(lower)} or set(uses)
    numeric = {at for at in used if 2 * digits[at] > uses[at]}

    def is_wide(index: int) -> bool:
        return 2 * len(filled[index] & used) > len(used) and not rows[index][0].startswith(("# ", "```", "//"))

    def is_data(index: int) -> bool:
        cells = [rows[index][at] for at in sorted(filled[index] & numeric)]
        return is_wide(index) and bool(cells) and all(map(_NUMERIC, cells))

    start = next((index for index in indices if is_data(index)), len(rows))
    above = [index for index in indices if index < start]
    wide = [index for index in above if is_wide(index)]
    labelled = [index for index in wide if numeric and numeric - {min(used)} <= filled[index]]
    if len(labelled) > 1 and labelled[0] + 1 not in filled and labelled[-1] + 1 in filled:
        labelled = [index for index in labelled if index - 1 not in filled][1:] or labelled  # a title with a comma
    if labelled:
        return labelled[0]
    if start < len(rows) and not wide and _counts_up([cell for cell in rows[start] if _NUMERIC(cell)]):
        return start
    return wide[0] if wide else max(reversed(above), key=lambda index: len(filled[index]), default=None)


def _counts_up(cells: list[str]) -> bool:
    """Whether numbers are themselves names: rising years, or 0, 1, 2."""
    if not all(cell.isdecimal() and len(cell) <= 4 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    years = all(1800 <= number <= 2200 for number in numbers) and all(a < b for a, b in pairwise(numbers))
    return len(numbers) > 1 and (years or (len(numbers) > 2 and all(b == a + 1 for a, b in pairwise(numbers))))
