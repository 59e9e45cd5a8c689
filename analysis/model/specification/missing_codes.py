"""Numbers that stand for "unknown", such as 999 among body mass indices, or 9 among answers from 1 to 5.

A value is suspected only if it both is spelt like such a code and stands apart from all the others. A true maximum
seldom does both. Only the two ends of a column are looked at, so a column without codes costs no more than its range.
"""

import ast
import re
from collections.abc import Sequence

import numpy as np

from analysis.arrays import Array
from analysis.messages import ByInterface, Message, Option, Text
from analysis.rows.columns import as_coded
from analysis.rows.rows import Rows
from analysis.rows.summaries import Getter, tally
from analysis.rows.table import Table

_NINES = re.compile(r"-?9{2,}(\.9+)?")  # 99, 999.9, −9999
# The relatives of those, for "refused" or "not asked": 97, 998, 77, 8888, 7 to 9, and small negative numbers.
_OTHER_CODES = re.compile(r"-?(9+[5-8](\.9+)?|7{2,}|8{2,}|6{3,})|[7-9]|-[1-9]")
_MOST_CODES = 6  # at one end of a column
_GAP_IN_STEPS = 3  # how many of the other values' own steps must lie empty before the code
_WIDE_GAP = 0.15  # the share of the other values' range that must too, unless the code is negative and they are not
_LEAST_TIES = 2  # A value that only one subject has must be all nines, and a whole range away.
_RARE = 0.25  # a count against another, below which it is much the rarer
_THIN_TAIL = 0.02  # the share of subjects at a value, below which the values are petering out
_LONG_SCALE = 50  # Whole numbers that reach this high do not simply run on from 0 to −1.


def is_spelt_like_a_code(value: float) -> bool:
    """Whether codebooks use this number for a missing value.

    >>> [is_spelt_like_a_code(value) for value in (999, 99.9, 98, -9, 100, 42)]
    [True, True, True, True, False, False]
    """
    text = f"{value:.7g}" if abs(value) < 1e7 else f"{value:.0f}"  # Single precision keeps seven digits of 99.9.
    return bool(_NINES.fullmatch(text) or _OTHER_CODES.fullmatch(text))


def declare_missing(name: str, codes: list[str]) -> Text:
    """The remedy: how to have the codes, given as text, read as missing values."""
    option = Option("na_values", {name: [ast.literal_eval(code) for code in codes]})
    in_python = Message("If so, make it missing first, or read the file with {option}.", option=option)
    return ByInterface(in_python, Message("If so, add {option}.", option=option))


def codes_beside_two_values(subjects: dict[float, float]) -> list[float]:
    """Of an outcome's few values, with the `subjects` at each: the codes, if all else is 0 and 1, or 1 and 2."""
    for answers in ((0, 1), (1, 2)):
        codes = [value for value in subjects if value not in answers]
        # −1 continues the scale 0, 1 as readily as it marks a gap, unless it is much the rarest of the three.
        is_scale = (
            codes == [-1] and answers == (0, 1) and subjects[-1] > _RARE * min(subjects.get(0, 0), subjects.get(1, 0))
        )
        if len(subjects) - len(codes) == 2 and all(map(is_spelt_like_a_code, codes)) and not is_scale:
            return codes
    return []


def find_missing_codes(table: Table, values: Getter, low: float, high: float) -> dict[float, float]:
    """The suspected codes in a column that ranges from `low` to `high`, and how many subjects have each."""
    if not (is_spelt_like_a_code(high) or (low < 0 and is_spelt_like_a_code(low))):
        return {}
    distinct, subjects = _distinct_values(table, values)
    most_low, most_high = _runs_at_the_ends(distinct)
    is_code = np.zeros(len(distinct), bool)
    # The possible codes at the upper end are kept out of the comparison for those at the lower.
    for size in range(most_low, 0, -1):
        stop = max(size + 2, len(distinct) - most_high)
        if _are_low_codes(distinct[:stop], subjects[:stop], size):
            is_code[:size] = True
            break
    start = is_code.sum()
    for size in range(most_high, 0, -1):
        if _stand_apart(distinct[start:], subjects[start:], size):
            is_code[-size:] = True
            break
    return dict(zip(distinct[is_code].tolist(), subjects[is_code].tolist()))


def _distinct_values(table: Table, values: Getter) -> tuple[Array, Array]:
    """The sorted distinct values, and the subjects at each."""

    def of_part(part: Rows) -> tuple[Array, Array]:
        if not len(part):
            return np.empty(0), np.empty(0)
        coded = as_coded(values(part))
        subjects = tally(coded.codes, part.subjects, len(coded.levels))
        return np.array(coded.levels, dtype=float)[subjects > 0], subjects[subjects > 0]

    numbers, subjects = map(np.concatenate, zip(*table.gather(of_part)))
    distinct, places = np.unique(numbers, return_inverse=True)
    return distinct, np.bincount(places, subjects)


def _runs_at_the_ends(distinct: Array) -> tuple[int, int]:
    """How many of the lowest values, all negative, and how many of the highest are spelt like codes."""

    def run(ends: Sequence[float]) -> int:
        return next((place for place, value in enumerate(ends) if not is_spelt_like_a_code(value)), len(ends))

    return run(distinct[distinct < 0][:_MOST_CODES].tolist()), run(distinct[distinct > 0][::-1][:_MOST_CODES].tolist())


def _are_low_codes(distinct: Array, subjects: Array, size: int) -> bool:
    """Whether the `size` lowest values, which are negative, are codes."""
    others = distinct[size:]
    if len(others) > _MOST_CODES and others[0] >= 0 and subjects[:size].min() >= _LEAST_TIES:
        # Among measurements that are never negative, even −1 stands apart.
        is_measurement = others[-1] >= _LONG_SCALE or (others % 1 != 0).any()
        if is_measurement or others[0] - distinct[size - 1] > _GAP_IN_STEPS:
            return True
    return _stand_apart(-distinct[::-1], subjects[::-1], size)


def _stand_apart(distinct: Array, subjects: Array, size: int) -> bool:
    """Whether the `size` highest of some sorted values lie far above all the others."""
    others = distinct[:-size]
    if len(others) < 2:
        return False
    gap = distinct[-size] - others[-1]
    span = others[-1] - others[0]
    with_code = subjects[-size:].sum()
    if with_code < _LEAST_TIES:
        return bool(_NINES.fullmatch(f"{distinct[-1]:.7g}")) and gap >= span
    at_highest_other = subjects[-size - 1]
    if gap < span and with_code <= at_highest_other < _THIN_TAIL * subjects.sum():
        return False  # A count's tail thins out, and leaves gaps before its last few values.
    steps = np.diff(others)
    return bool(gap >= _GAP_IN_STEPS * np.median(steps) and gap >= _WIDE_GAP * span and gap > steps.max())
