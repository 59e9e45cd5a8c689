"""What a number stands for in a Stata, SPSS or SAS file.

These programs store a date as a count of days, seconds or months from an epoch. Only the column's display format, such
as `%tdDD/NN/CCYY`, `MOYR8` or `YYMMDD10.`, tells that it is one. Each table here maps patterns of such formats to the
function that gives the values their meaning.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

Decoder = Callable[[np.ndarray], np.ndarray]  # from floats to dates, durations or floats; NaT where impossible

_DAY = 86_400  # seconds
_EPOCH = np.datetime64("1960-01-01", "us")  # of Stata and SAS
_SPSS_EPOCH = np.datetime64("1582-10-14", "us")
_STATA_WEEKS = 52  # in every year; the last week takes the remaining days
_LONGEST_YEARS = 10_000  # from an epoch; beyond this a value is no date
_LONGEST_SECONDS = _LONGEST_YEARS * 366 * _DAY


def _durations(counts: np.ndarray, seconds_each: float = 1) -> np.ndarray:
    seconds = np.where(np.abs(counts) < _LONGEST_SECONDS / seconds_each, counts, np.nan) * seconds_each
    whole = np.floor(seconds)  # apart from the fraction, since microseconds since 1582 exceed a float's precision
    return whole.astype("timedelta64[s]") + np.round((seconds - whole) * 1e6).astype("timedelta64[us]")


def _moments(counts: np.ndarray, epoch: np.datetime64, seconds_each: float) -> np.ndarray:
    return epoch + _durations(counts, seconds_each)


def _periods(counts: np.ndarray, months_each: int) -> np.ndarray:
    """The first day of each month, quarter or half-year since 1960."""
    months = np.where(np.abs(counts) < 12 * _LONGEST_YEARS / months_each, np.floor(counts), np.nan) * months_each
    return (_EPOCH.astype("datetime64[M]") + months.astype("timedelta64[M]")).astype("datetime64[us]")


def _weeks(counts: np.ndarray) -> np.ndarray:
    years, weeks = np.divmod(counts, _STATA_WEEKS)
    return _periods(years, months_each=12) + _durations(weeks, 7 * _DAY)


def _fractions(percentages: np.ndarray) -> np.ndarray:
    return percentages / 100


STATA: dict[str, Decoder] = {
    r"%-?t?d": partial(_moments, epoch=_EPOCH, seconds_each=_DAY),
    r"%-?t[cC]": partial(_moments, epoch=_EPOCH, seconds_each=0.001),
    r"%-?tw": _weeks,
    r"%-?tm": partial(_periods, months_each=1),
    r"%-?tq": partial(_periods, months_each=3),
    r"%-?th": partial(_periods, months_each=6),
}
SPSS: dict[str, Decoder] = {
    r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": partial(_moments, epoch=_SPSS_EPOCH, seconds_each=1),
    r"[DM]?TIME": _durations,
    r"PCT": _fractions,
}
_SAS_WIDTH = r"[\d.]*$"  # a SAS format must match up to here, since users name formats of their own, such as DAYGRP
SAS: dict[str, Decoder] = {
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]|NLDATM[A-Z]*)"
    + _SAS_WIDTH: partial(_moments, epoch=_EPOCH, seconds_each=1),
    r"(DATE|DAY|DOWNAME|JULIAN|MONNAME|MONTH|MONYY|QTR|WEEKDAT[EX]|WEEKDAY|WORDDAT[EX]|YEAR|YYMON|(B|E|IS)8601DA"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|NLDATE[A-Z]*|EURDFD[DE])" + _SAS_WIDTH: partial(
        _moments, epoch=_EPOCH, seconds_each=_DAY
    ),
    r"(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601TM)" + _SAS_WIDTH: _durations,
}


def find_decoder(display_format: str | None, decoders: dict[str, Decoder]) -> Decoder | None:
    """The decoder for a column with this format; None if its numbers stand for themselves."""
    return next((decoder for pattern, decoder in decoders.items() if re.match(pattern, display_format or "")), None)
