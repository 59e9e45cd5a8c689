"""Dates in the usual spellings, with one order of day and month for the whole column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.reading.types.numerals import cast
from analysis.reading.types.words import matches

MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_DAY = "|".join(
    [
        r"\d{4}[-/.년年] ?\d\d?[-/.월月] ?\d\d?[.일日]?",  # 2024-01-31
        r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}",  # 31.1.2024
        r"\d\d?/\d\d?/\d\d",  # 1/31/24
        r"\d\d[-.]\d\d[-.]\d\d",  # 31.01.24
        rf"\d\d?[-/. ]*{MONTH}[-/., ]*\d\d(?:\d\d)?",  # 31 Jan 2024
        rf"{MONTH}\.? \d\d?,? \d{{4}}",  # January 31, 2024
    ]
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?(?i:[ap]m))?"
_ZONE = r"Z|UTC|[-+]\d\d(?::?\d\d)?"
_STAMP = rf"(?P<day>{_DAY})(?:,?[T :](?P<clock>{_CLOCK}) ?(?P<zone>{_ZONE})?)?"
_SHORT_YEAR = r"\d\d?\D+(?:\d\d?\D+)?\d\d"
_LAST_SHORT_YEAR = 2049  # so 55 is 1955

_PLAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_DEFAULT_DAY = pd.Timestamp("1900-01-01")  # the day that a time without one is given by the parser
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")


@dataclass(frozen=True)
class Dates:
    """The values as dates (NaT where they are none), and the index of one whose day and month could be swapped."""

    stamps: pd.DatetimeIndex
    ambiguous: int | None = None
    short_years: bool = False


def find_dates(values: pa.Array, counts: np.ndarray, dayfirst: bool | None) -> Dates | None:
    """Read distinct values as dates; None if most rows do not look like one. Times with an offset become UTC."""
    if counts[matches(values, _STAMP)].sum() <= counts.sum() / 2:
        return None
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        iso_stamps = cast(values, kind)
        if iso_stamps is not None:
            return Dates(pd.DatetimeIndex(iso_stamps.to_pandas()))
    parts = pc.extract_regex(values, f"^{_STAMP}$")
    day, clock, zone = (pc.struct_field(parts, field).fill_null("") for field in ("day", "clock", "zone"))
    days = _read_days(day, dayfirst)
    stamps = days.stamps
    has_short_year = matches(day, _SHORT_YEAR)
    if has_short_year.any():
        stamps = stamps.where(~has_short_year | (stamps.year <= _LAST_SHORT_YEAR), stamps - pd.DateOffset(years=100))
    stamps = stamps + _time_of_day(clock)
    if matches(zone, ".+").any():  # then a time without an offset is no instant, and stays NaT
        stamps = (stamps + _shift_to_utc(zone)).tz_localize("UTC")
    return Dates(stamps, days.ambiguous, bool(has_short_year.any()))


def _read_days(day: pa.Array, dayfirst: bool | None) -> Dates:
    """The days under the order that fits most of them, and a value on which an equally good order differs."""
    day = pc.replace_substring_regex(day, "([A-Za-z]{3})[A-Za-z]*", r" \1 ")
    day = pc.utf8_trim_whitespace(pc.replace_substring_regex(day, "[^0-9A-Za-z]+", " "))
    if dayfirst is not None:
        return Dates(_parse(day, _PLAIN_FORMATS + (_DAY_FIRST if dayfirst else _MONTH_FIRST)))
    readings = [_parse(day, _PLAIN_FORMATS + formats) for formats in (_DAY_FIRST, _MONTH_FIRST)]
    best = max(readings, key=lambda reading: reading.notna().sum())
    year_first = _parse(day, (*_PLAIN_FORMATS, "%y %m %d"))  # never chosen, but 24/01/31 may begin with its year
    for reading in [*readings, year_first]:
        differs = reading.notna() & best.notna() & (reading != best)
        if reading.notna().sum() >= best.notna().sum() and differs.any():
            return Dates(best, ambiguous=int(np.argmax(differs)))
    return Dates(best)


def _time_of_day(clock: pa.Array) -> pd.TimedeltaIndex:
    clock = pc.if_else(pc.equal(clock, ""), "0:00", pc.replace_substring(clock, " ", ""))
    return _parse(clock, _CLOCK_FORMATS) - _DEFAULT_DAY


def _shift_to_utc(zone: pa.Array) -> pd.TimedeltaIndex:
    offset = pc.replace_substring(zone, "UTC", "Z")
    offset = pc.replace_substring_regex(offset, r"^([-+]\d\d)$", r"\100")  # +09 becomes +0900
    return _parse(offset, ("%z",)) - _DEFAULT_DAY


def _parse(values: pa.Array, formats: tuple[str, ...]) -> pd.DatetimeIndex:
    """Each value under the first format that fits it."""
    encoded = values.dictionary_encode()
    texts = encoded.dictionary.to_numpy(zero_copy_only=False)
    stamps = np.full(len(texts), np.datetime64("NaT", "us"))
    for form in formats:
        unread = np.isnat(stamps)
        if unread.any():
            stamps[unread] = pd.to_datetime(texts[unread], format=form, errors="coerce", utc=True).tz_localize(None)
    return pd.DatetimeIndex(stamps[np.asarray(encoded.indices)])
