"""One column on its way into the table: how to read it, and what was doubtful about it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import AnalysisError
from analysis.reading.read_options import Options


def row_number(index: int) -> str:
    """The place of a row in a file that has no lines."""
    return f"row {index + 1}"


@dataclass(frozen=True)
class Request:
    """A column to read: its position in the file, its name in the result, and the options that apply to it."""

    position: int
    name: str
    missing: list[str]
    as_text: bool
    options: Options

    def is_missing_code(self, numbers: np.ndarray) -> np.ndarray:
        """Which numbers the user has declared missing; the code 99 covers 99.0 too."""
        codes = pd.to_numeric(pd.Series(self.missing, dtype=object), errors="coerce").dropna().to_numpy()
        return np.isin(numbers, codes.astype(numbers.dtype) if numbers.dtype.kind == "f" else codes)

    def without_codes(self, numbers: np.ndarray) -> np.ndarray:
        """The numbers, with NaN for the user's codes."""
        if not self.missing or not (coded := self.is_missing_code(numbers)).any():
            return numbers
        return np.where(coded, np.nan, numbers)

    def remedies(self, value: object) -> str:
        """What to do about a value that does not belong in the column."""
        return (
            f"Correct the file, or pass na_values={{{self.name!r}: [{value!r}]}} (--na) if it means missing, "
            f"or text=[{self.name!r}] (--text) if the column holds categories."
        )


@dataclass(frozen=True)
class Source:
    """What the rest of the file says about a column of text."""

    place: Callable[[int], str] = row_number  # a row's index to "line 7"
    separator: str | None = None
    decimal: str | None = None  # the decimal mark that other cells plainly use
    text_cells: set[str] | None = None  # in a workbook, the cells that begin like numbers but are stored as text
    typed: bool = False  # the format has types and missing values of its own, so this text is meant as text


@dataclass(frozen=True)
class Column:
    """A column's values. With a `problem` they stay text, and using them is an error."""

    values: Any
    warning: str | None = None
    problem: str | None = None
    urgent: bool = True  # whether the problem is told on reading, or only on use


def check_usable(frame: Any, names: Iterable[Any]) -> None:
    """Refuse those of the named columns that could not be read, unless the user has since converted them."""
    problems = frame.attrs.get("unusable", {}) if isinstance(frame, pd.DataFrame) else {}
    for name in names:
        if name in problems and name in frame and pd.api.types.is_string_dtype(frame[name].dropna()):
            raise AnalysisError(problems[name])
