"""Values to strict JSON, and back with a check of each one's type and size.

Strict JSON has no NaN and no infinity. So a number that is not known is `null`, and an infinite one is the text
"Infinity" or "-Infinity". A symmetric matrix is stored as the rows of its lower triangle.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.messages import listing

Json = Any

_INFINITE = {"Infinity": math.inf, "-Infinity": -math.inf}
_WHOLE_NUMBERS = range(-(2**63), 2**64)  # those that a column can hold
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON can spell a lone surrogate, which UTF-8 cannot hold.
_SIDES = ("left", "right", "both", "neither")


class Unfit(Exception):
    """A value that a model file cannot hold, or that is not what its place in the file needs."""


def write_number(value: float) -> Json:
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return None if math.isnan(value) else float(value)


def write_array(values: Any) -> Json:
    array = np.asarray(values, dtype=float)
    if np.isfinite(array).all():
        return array.tolist()
    return list(map(write_number if array.ndim == 1 else write_array, array))


def write_symmetric(matrix: Array) -> Json:
    return [write_array(row[: place + 1]) for place, row in enumerate(matrix)]


def write_value(value: Any) -> Json:
    """A level or a constant, in a form that keeps its type."""
    if isinstance(value, pd.Timestamp | np.datetime64) and pd.Timestamp(value).tz is None:
        return {"date": pd.Timestamp(value).isoformat()}
    if isinstance(value, pd.Timedelta | np.timedelta64):
        return {"seconds": pd.Timedelta(value).total_seconds()}
    if isinstance(value, pd.Interval):
        return {"from": write_number(value.left), "to": write_number(value.right), "closed": value.closed}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": write_number(value)}
    if not isinstance(value, str | int | float):
        raise Unfit(f"it holds a value of the type {type(value).__name__}")
    return value


@dataclass(frozen=True)
class Field:
    """A `value` from a file, and its `place` there. Each method gives it as one type, or raises `Unfit`."""

    value: Json
    place: str = ""

    def require(self, condition: object, what: str) -> None:
        if not condition:
            raise Unfit(f"{self.place or 'its content'} must be {what}")

    def __getitem__(self, key: str) -> "Field":
        self.require(isinstance(self.value, dict), "an object")
        return Field(self.value.get(key), f"{self.place}.{key}" if self.place else key)

    @property
    def is_given(self) -> bool:
        return self.value is not None

    def items(self, most: float = math.inf, least: int = 0) -> list["Field"]:
        self._require_list(least, most)
        return [Field(item, f"{self.place}[{position}]") for position, item in enumerate(self.value)]

    def exactly(self, count: int) -> list["Field"]:
        return self.items(count, count)

    def _require_list(self, least: int, most: float) -> None:
        self.require(isinstance(self.value, list), "a list")
        self.require(len(self.value) >= least, f"a list of at least {least:,}")
        self.require(len(self.value) <= most, f"a list of at most {most:,}")

    def text(self) -> str:
        self.require(isinstance(self.value, str) and not _HALF_A_CHARACTER.search(self.value), "text")
        return self.value

    def optional_text(self) -> str | None:
        return self.text() if self.is_given else None

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            raise Unfit(f"{self.place} is {listing([self.value])}, which is not among {listing(choices)}")
        return self.value

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "true or false")
        return self.value

    def whole(self, least: int, most: int) -> int:
        self.require(type(self.value) is int and least <= self.value <= most, f"a whole number from {least} to {most}")
        return self.value

    def positions(self, size: int) -> Array:
        """Distinct places in a list of this size."""
        places = [item.whole(0, size - 1) for item in self.items(size)]
        self.require(len(set(places)) == len(places), "free of repeats")
        return np.array(places, np.intp)

    def any_number(self) -> float:
        """A number, which may be infinite or not known."""
        if self.value is None:
            return math.nan
        if isinstance(self.value, str) and self.value in _INFINITE:
            return _INFINITE[self.value]
        self.require(type(self.value) is float or self._is_whole_number, "a number")
        return float(self.value)

    @property
    def _is_whole_number(self) -> bool:
        return type(self.value) is int and self.value in _WHOLE_NUMBERS

    def number(self, least: float = -math.inf) -> float:
        number = self.any_number()
        self.require(math.isfinite(number), "a finite number")
        self.require(number >= least, f"at least {least:g}")
        return number

    def any_numbers(self, size: int) -> Array:
        self._require_list(size, size)
        if set(map(type, self.value)) == {float}:
            return np.array(self.value)
        return np.array([item.any_number() for item in self.items()], dtype=float)

    def numbers(self, size: int) -> Array:
        numbers = self.any_numbers(size)
        self.require(np.isfinite(numbers).all(), "finite numbers")
        return numbers

    def positive_numbers(self, size: int) -> Array:
        numbers = self.numbers(size)
        self.require((numbers > 0).all(), "positive numbers")
        return numbers

    def matrix(self, columns: int, most: float = math.inf, least: int = 0) -> Array:
        """From `least` to `most` rows of finite numbers."""
        rows = [row.numbers(columns) for row in self.items(most, least)]
        return np.array(rows).reshape(len(rows), columns)

    def symmetric(self, size: int) -> Array:
        rows = [row.any_numbers(place + 1) for place, row in enumerate(self.exactly(size))]
        matrix = np.empty((size, size))
        for place, row in enumerate(rows):
            matrix[place, : place + 1] = matrix[: place + 1, place] = row
        return matrix

    def level(self) -> Any:
        """What `write_value` wrote."""
        if isinstance(self.value, str):
            return self.text()
        if isinstance(self.value, bool | float) or self._is_whole_number:
            return self.value
        self.require(isinstance(self.value, dict), "text, a number, true, false, a date or an interval")
        try:
            if "date" in self.value:
                return pd.to_datetime(self["date"].text(), format="ISO8601").tz_localize(None)
            if "seconds" in self.value:
                return pd.Timedelta(seconds=self["seconds"].number())
            if "closed" in self.value:
                return pd.Interval(self["from"].any_number(), self["to"].any_number(), self["closed"].choice(_SIDES))
        except (ValueError, OverflowError) as error:
            raise Unfit(f"{self.place} must be a date, a duration or an interval that can exist") from error
        self.require("number" in self.value, "text, a number, true, false, a date or an interval")
        return self["number"].any_number()

    def levels(self, most: float, least: int = 0) -> tuple[Any, ...]:
        levels = tuple(item.level() for item in self.items(most, least))
        self.require(not any(map(pd.isna, levels)), "free of missing values")
        self.require_distinct(levels)
        return levels

    def require_distinct(self, values: Sequence[Any]) -> None:
        self.require(len(set(values)) == len(values), "free of repeats")
