"""From the words that follow a flag to the value of its keyword.

Each function takes all the words that the flag was given. Its `ValueError` completes "--flag takes METAVAR, and ...".
"""

import csv
from typing import Any

EVERY_COLUMN = ""  # the key in `missing_codes` of those that name no column


def text(words: list[str]) -> str:
    return words[-1]


def number(words: list[str]) -> float:
    return _as_number(words[-1])


def whole_number(words: list[str]) -> int:
    if not words[-1].isdecimal():
        raise ValueError(f"{words[-1]!r} is not a whole number")
    return int(words[-1])


def texts(words: list[str]) -> list[str]:
    """Several words as they are, or one word split at its commas.

    >>> texts(['low,"mid, or so",high']), texts(["a,b", "c"])
    (['low', 'mid, or so', 'high'], ['a,b', 'c'])
    """
    return _split_at_commas(words[0]) if len(words) == 1 else words


def numbers_or_levels(words: list[str]) -> tuple[Any, ...]:
    """Numbers where the words read as numbers. A code such as 007 stays a level."""
    return tuple(_number_or_level(word) for word in texts(words))


def text_by_column(words: list[str]) -> dict[str, str]:
    """Words such as `city=Seoul`."""
    by_column: dict[str, str] = {}
    for word in words:
        column, equals_sign, value = word.partition("=")
        if not column or not equals_sign:
            raise ValueError(f"{word!r} does not begin with a column's name and =")
        if column in by_column and by_column[column] != value:
            raise ValueError(f"{column!r} is given twice")
        by_column[column] = value
    return by_column


def text_by_level(words: list[str]) -> dict[str, dict[str, str]]:
    """Words for the levels of columns. The last equals sign ends the level, which may hold one.

    >>> text_by_level(["arm=0=placebo", "age=<=20=young"])
    {'arm': {'0': 'placebo'}, 'age': {'<=20': 'young'}}
    """
    by_column: dict[str, dict[str, str]] = {}
    for word in words:
        column, _, rest = word.partition("=")
        level, _, label = rest.rpartition("=")
        if not (column and level and label):
            raise ValueError(f"{word!r} does not have those three parts")
        if by_column.setdefault(column, {}).setdefault(level, label) != label:
            raise ValueError(f"{level!r} of {column!r} is given twice")
    return by_column


def number_by_column(words: list[str]) -> dict[str, float]:
    return {column: _as_number(value) for column, value in text_by_column(words).items()}


def missing_codes(words: list[str]) -> dict[str, list[str]]:
    """The codes for each column.

    >>> missing_codes(["-9", "age=98,99"])
    {'': ['-9'], 'age': ['98', '99']}
    """
    codes: dict[str, list[str]] = {}
    for word in words:
        if "=" in word:
            column, listed = word.split("=", 1)
        else:
            column = EVERY_COLUMN
            listed = word
        codes.setdefault(column, []).extend(_split_at_commas(listed))
    return codes


def header_lines(words: list[str]) -> int:
    """The number of lines above the column names, or False where there are no names."""
    word = words[-1]
    if word.lower() in ("none", "false"):
        return False
    if not word.isdecimal():
        raise ValueError(f"{word!r} is neither a number of lines nor 'none'")
    return int(word)


def _as_number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise ValueError(f"{word!r} is not a number") from None


def _number_or_level(word: str) -> float | str:
    has_leading_zero = word.startswith("0") and word[1:2].isdigit()
    if has_leading_zero:
        return word
    try:
        return float(word)
    except ValueError:
        return word


def _split_at_commas(word: str) -> list[str]:
    """The values of a line of CSV, in which double quotes protect a comma."""
    lines = csv.reader([word.replace("\n", " ")], skipinitialspace=True)
    return [value.strip() for value in next(lines, [])]
