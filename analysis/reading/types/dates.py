"""Dates in the usual spellings, with one order of day and month for the whole column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.reading.types.numerals import cast
from analysis.reading.types.words import matches

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_DAY = (
    r"\d{4}[-/.년年] ?\d\d?[-/.월月] ?\d\d?[.일日]?|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[-/. ]*{MONTH}[-/., ]*\d\d(?:\d\d)?|{MONTH}\.? \d\d?,? \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?i:[ap]m))?"
_ZONE = r"Z|UTC|[-+]\d\d(?::?\d\d)?"
_STAMP = rf"(?P<day>{_DAY})(?:,?[T :](?P<clock>{_CLOCK}) ?(?P<zone>{_ZONE})?)?"
_SHORT_YEAR = r"\d\d?\D+(?:\d\d?\D+)?\d\d"
_LAST_SHORT_YEAR = 2049  # so 55 is 1955

_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y")
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")


@dataclass(frozen=True)
class Dates:
    """The values as dates (NaT where they are none), and the index of one whose day and month could be swapped."""

    stamps: pd.DatetimeIndex
    ambiguous: int | None = None
    short_years: bool = False


def find_dates(values: pa.Array, counts: np.ndarray, dayfirst: bool | None) -> Dates | None:
    """Read distinct values as dates; None if most rows do not look like one. Times with an offset become UTC."""
    if 2 * counts[matches(values, _STAMP)].sum() <= counts.sum():
        return None
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (iso := cast(values, kind)) is not None:
            return Dates(pd.DatetimeIndex(iso.to_pandas()))
    parts = pc.extract_regex(values, f"^{_STAMP}$")
    day, clock, zone = (pc.struct_field(parts, field).fill_null("") for field in ("day", "clock", "zone"))
    days, ambiguous = _days(day, dayfirst)
    if (short := matches(day, _SHORT_YEAR)).any():
        days = days.where(~short | (days.year <= _LAST_SHORT_YEAR), days - pd.DateOffset(years=100))
    midnight = pc.if_else(pc.equal(clock, ""), "0:00", pc.replace_substring(clock, " ", ""))
    stamps = days + (_parse(midnight, _CLOCK_FORMATS) - pd.Timestamp("1900-01-01"))
    if matches(zone, ".+").any():  # then a time without an offset is no instant, and stays NaT
        offset = pc.replace_substring_regex(pc.replace_substring(zone, "UTC", "Z"), r"^([-+]\d\d)$", r"\100")
        stamps = (stamps + (_parse(offset, ("%z",)) - pd.Timestamp("1900-01-01"))).tz_localize("UTC")
    return Dates(stamps, ambiguous, bool(short.any()))


def _days(day: pa.Array, dayfirst: bool | None) -> tuple[pd.DatetimeIndex, int | None]:
    """The days under the order that fits most of them, and a value on which an equally good order differs."""
    day = pc.replace_substring_regex(day, "([A-Za-z]{3})[A-Za-z]*", r" \1 ")
    day = pc.utf8_trim_whitespace(pc.replace_substring_regex(day, "[^0-9A-Za-z]+", " "))
    orders = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
    candidates = list(orders.values()) if dayfirst is None else [orders[dayfirst]]
    readings = [_parse(day, _PLAIN_FORMATS + formats) for formats in candidates]
    best = max(readings, key=lambda reading: reading.notna().sum())
    if dayfirst is None:
        readings.append(_parse(day, (*_PLAIN_FORMATS, "%y %m %d")))  # 24/01/31 may begin with its year
    for reading in readings:
        differs = reading.notna() & best.notna() & (reading != best)
        if reading.notna().sum() >= best.notna().sum() and differs.any():
            return best, int(np.argmax(differs))
    return best, None


def _parse(values: pa.Array, formats: tuple[str, ...]) -> pd.DatetimeIndex:
    """Each value under the first format that fits it."""
    encoded = values.dictionary_encode()
    texts = encoded.dictionary.to_numpy(zero_copy_only=False)
    stamps = np.full(len(texts), np.datetime64("NaT", "us"))
    for form in formats:
        if (left := np.isnat(stamps)).any():
            stamps[left] = pd.to_datetime(texts[left], format=form, errors="coerce", utc=True).tz_localize(None)
    return pd.DatetimeIndex(stamps[np.asarray(encoded.indices)])
