"""Numbers as people write them: decimal commas, thousands separators, currency and percent signs.

Each is rewritten in plain form and parsed by Arrow, which rounds correctly, so a float survives a round trip.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from analysis.reading.types.column import Source
from analysis.reading.types.words import among, matches, narrow

_EXACT_INTEGERS = 2**53  # past this a float no longer tells neighbours apart
_SIGNS = "$€£¥₩￦₹원%"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_IS_NUMBER = {mark: re.compile(pattern).fullmatch for mark, pattern in _NUMBER.items()}


@dataclass(frozen=True)
class Numbers:
    """Which values are numbers, those in plain form, and the index of one that could be read in two ways."""

    found: np.ndarray
    plain: pa.Array
    ambiguous: int | None = None
    assumed: int | None = None  # one that was read by the custom of comma-separated files


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells plainly use, if there is just one.

    >>> decimal_mark(["1.234", "12,5"]), decimal_mark(["1.234"])
    (',', None)
    """
    fits = ([mark for mark, is_number in _IS_NUMBER.items() if is_number(cell)] for cell in set(cells))
    marks = {fit[0] for fit in fits if len(fit) == 1}
    return marks.pop() if len(marks) == 1 else None


def cast(values: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array | pa.ChunkedArray | None:
    """The values as that type, or None if one does not fit. Failing is slow, so a few go first."""
    try:
        pc.cast(values[:64], kind)
        return pc.cast(values, kind)
    except pa.ArrowInvalid:
        return None


def to_numbers(plain: pa.Array | pa.ChunkedArray, gaps: bool) -> np.ndarray | None:
    """Plain numerals as integers or floats; None for other text, and for codes that a float cannot hold.

    A column with `gaps` needs floats, for its NaN.
    """
    floats = cast(plain, pa.float64())
    if floats is None:
        return None
    numbers = np.array(floats)
    if np.any(np.abs(numbers) >= _EXACT_INTEGERS) and matches(plain.drop_null(), r"\d+").all():
        integers = None if gaps else cast(plain, pa.int64())
        return None if integers is None else np.array(integers)
    if not plain.null_count and np.all(numbers == np.floor(numbers)) and (integers := cast(plain, pa.int64())):
        return np.array(integers)
    return numbers


def has_leading_zero(values: pa.Array | pa.ChunkedArray) -> bool:
    """Whether some value begins like `007`."""
    starts = values.filter(pc.starts_with(values, "0"))
    return bool(pc.any(pc.ascii_is_decimal(pc.utf8_slice_codeunits(starts, 1, 2))).as_py())


def find_numbers(values: pa.Array, counts: np.ndarray, source: Source, decimal: str | None) -> Numbers:
    """The numbers among distinct values, under the one decimal mark that fits most of them."""
    exact = np.zeros(len(values), bool)  # a workbook's numeric cells, which have a point whatever the locale
    if source.text_cells is not None:
        exact = matches(values, r"-?\d+\.\d+(?:e[-+]\d+)?") & ~among(values, list(source.text_cells))
    bare = _undecorated(values, counts)
    point, comma = (matches(bare, _NUMBER[mark]) & ~exact for mark in ".,")
    ambiguous = assumed = None
    if decimal is None and (lead := int(counts[point].sum()) - int(counts[comma].sum())):
        decimal = "." if lead > 0 else ","
    elif decimal is None:
        dots, commas = (point & comma & np.asarray(pc.match_substring(bare, mark)) for mark in ".,")
        decimal = _customary_mark(source, dots.any(), commas.any(), (point & ~dots).any())
        if decimal is None:
            ambiguous = int(np.argmax(dots | commas))
        elif commas.any() and source.decimal is None:
            assumed = int(np.argmax(commas))
    found = (comma if decimal == "," else point) | exact
    plain = pc.replace_substring_regex(bare, "[. '’]" if decimal == "," else "[, '’]", "")
    plain = pc.if_else(exact, values, pc.replace_substring(plain, ",", "."))
    return Numbers(found, plain, ambiguous, assumed)


def _customary_mark(source: Source, dots: bool, commas: bool, whole: bool) -> str | None:
    """The mark for a column that fits both, like `1.234`; None if the rest of the file does not settle it."""
    if commas:
        return source.decimal or ("." if source.separator == "," else None)
    if not dots or source.separator == "," or source.decimal == ".":
        return "."
    if source.separator == ";":
        return source.decimal
    return None if whole or source.decimal else "."  # `850` beside `1.234` suggests thousands


def _undecorated(values: pa.Array, counts: np.ndarray) -> pa.Array:
    """The values without the column's currency or percent sign, and with an ordinary minus."""
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = pa.array([narrow(value).replace("−", "-") for value in values.to_pylist()], values.type)
    if not matches(values, f".*[-({_SIGNS}].*").any():
        return values
    rows = {sign: counts[np.asarray(pc.match_substring(values, sign))].sum() for sign in _SIGNS}
    sign = max(rows, key=rows.__getitem__)
    # A few `12%` among fractions are on another scale, so they stay words.
    if rows[sign] and (sign != "%" or rows[sign] == counts[matches(values, r".*\d.*")].sum()):
        values = pc.replace_substring_regex(values, rf"^([-+(]?)[{sign}] ?| ?[{sign}](\)?)$", r"\1\2")
    if matches(values, r"[\d.,]+").any():  # accountants' negatives; a column of `(1)`, `(2)` alone holds labels
        values = pc.replace_substring_regex(values, r"^\(([\d., ]+)\)$|^([\d., ]+)-$", r"-\1\2")
    return values
