"""A small table to save in many ways, and the verdicts on what is read back."""

import pandas as pd

import analysis
from tests.support import assert_right_or_refused, attempt

HEAD = ["site", "age", "weight"]
ROWS = [["north" if row < 20 else "south", 20 + 7 * row % 41, 60 + 11 * row % 37] for row in range(40)]
SITES, AGES, WEIGHTS = (list(column) for column in zip(*ROWS))
SUMMARY = r"(?i)total|summar|\bmean"


def values(column):
    return [None if pd.isna(value) else value for value in column]


def assert_read(path, name, expected, cause, **options):
    """Naming the column makes an error of one that cannot be read safely."""
    assert_right_or_refused(
        lambda: analysis.read_table(path, columns=[name], **options),
        lambda frame: values(frame[name]) == expected,
        cause,
    )


def assert_distinct(path, name, count, cause):
    assert_right_or_refused(
        lambda: analysis.read_table(path, columns=[name]), lambda frame: frame[name].nunique() == count, cause
    )


def read_and_warnings(path, **options):
    """The table of a file that is not refused, and the text of the warnings."""
    frame, warned = attempt(lambda: analysis.read_table(path, **options))
    assert isinstance(frame, pd.DataFrame), f"refused: {frame}"
    return frame, warned


def as_lines(rows, sep=","):
    return [sep.join("" if cell is None else str(cell) for cell in row) for row in rows]
