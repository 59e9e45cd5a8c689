"""A column of text cells to numbers, dates, truth values or words.

Plain numbers are cast in one step. Anything else is decided on the column's distinct values and then copied to the
rows, so the cost of being careful does not grow with the length of the file.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.messages import Message, Option, Text
from analysis.reading.types.column import Column, Request, Source
from analysis.reading.types.dates import find_dates
from analysis.reading.types.distinct_values import Distinct, first_true
from analysis.reading.types.number_columns import as_numbers, plain_numbers
from analysis.reading.types.words import MISSING_NUMBERS, among, matches, merge_spellings, missing_words

UNCALCULATED = "#UNCALCULATED!"  # stands in a workbook's grid for a formula that has no saved result
# Such as #REF!, #DIV/0! and #NAME?, in any language, and LibreOffice's Err:502. #NULL! is how SPSS exports missing.
_SPREADSHEET_ERROR = r"#[¡¿]?\p{Lu}[\p{Lu}/0_.]+[!?]|Err:\d{3}"
_ABBREVIATION = "[A-Z]{1,5}"
_CONTINENT = "(?i)eu|europe|asia|asia.pacific|emea|apac|latam"


def convert(cells: pa.ChunkedArray, request: Request, source: Source) -> Column:
    """Read a column of text as what it stands for."""
    if not request.as_text and not source.typed:
        numbers = plain_numbers(cells, request, source)
        if numbers is not None:
            return Column(request.without_codes(numbers))
    written = Distinct.of(cells, request, source)
    has_blanks = bool(among(written.values, [""]).any())
    written = written.without(among(written.values, ["", *request.missing]))
    if among(written.values, [UNCALCULATED]).any():
        return _uncalculated(written)
    if request.as_text:
        return written.as_text()
    known = written.without(among(pc.utf8_lower(written.values), MISSING_NUMBERS))
    column = _spoilt_by_errors(known)
    if column is None and matches(known.values, r"(?s).*\p{Nd}.*").any():
        column = _as_dates(known) or as_numbers(known, written)
    return column or _as_truth_values(known) or _as_words(written, has_blanks)


def _uncalculated(column: Distinct) -> Column:
    place = column.source.place(first_true(among(column.by_row(column.values), [UNCALCULATED])))
    return column.unusable(
        f"Column {column.name!r} has a formula that was never calculated ({place}), so the file lacks its result.",
        "Open the workbook in a spreadsheet program, recalculate it, and save it.",
    )


def _spoilt_by_errors(column: Distinct) -> Column | None:
    """The column as unusable if it holds a spreadsheet's error values, which are neither levels nor plainly missing."""
    if not among(pc.utf8_slice_codeunits(column.values, 0, 1), ["#", "E"]).any():  # spares the slower search
        return None
    is_error = matches(column.values, _SPREADSHEET_ERROR)
    if not is_error.any():
        return None
    cause = f"Column {column.name!r} has the spreadsheet error {column.quote_strays(is_error)}."
    return column.spoilt_by(is_error, cause)


def _as_dates(column: Distinct) -> Column | None:
    """The column as dates, or as unusable; None where most of it is something else."""
    dayfirst = column.request.options.dayfirst
    dates = find_dates(column.values, column.counts, dayfirst)
    if dates is None:
        return None
    stray = dates.stamps.isna()
    if dayfirst is None and column.counts[stray].sum() >= column.counts[~stray].sum():
        return None
    if dates.ambiguous is not None:
        return _in_doubtful_order(column, dates.ambiguous)
    if stray.any():
        template = "Column {name!r} holds dates, but has {strays} among them."
        if dayfirst is not None:
            template = "Column {name!r} holds dates, read with {order}, but has {strays} among them."
        order = Option("dayfirst", dayfirst)
        return column.spoilt_by(
            stray, Message(template, name=column.name, order=order, strays=column.quote_strays(stray))
        )
    warnings = []
    if dates.short_years:
        warnings.append(
            f"Column {column.name!r} has years of two digits, which were read as {dates.stamps.min().year} to "
            f"{dates.stamps.max().year}. If that is wrong, save the file with four digits."
        )
    return Column(dates.stamps.take(column.codes, allow_fill=True, fill_value=pd.NaT), warnings)


def _in_doubtful_order(column: Distinct, example: int) -> Column:
    unusable = column.unusable(
        f"Column {column.name!r} holds dates such as {column.quote(example)}, which can be read in more than "
        "one order.",
        Message(
            "Pass {dayfirst=True} if the day comes first, or {dayfirst=False} if the month does. "
            "A year that comes first needs four digits."
        ),
    )
    return replace(unusable, told_only_on_use=True)


def _as_truth_values(column: Distinct) -> Column | None:
    if column.source.typed or not len(column) or not matches(column.values, "(?i)true|false").all():
        return None
    truth = column.by_row(pc.equal(pc.utf8_lower(column.values), "true"))
    if truth.null_count:
        return Column(truth.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get))
    return Column(truth.to_pandas())


def _as_words(column: Distinct, has_blanks: bool) -> Column:
    warnings: list[Text] = []
    if not column.source.typed:
        missing = missing_words(column.values)
        is_na = among(column.values, ["NA"])
        others = column.values.filter(~missing)
        if is_na.any() and has_blanks and _are_country_codes(others):
            missing = missing & ~is_na  # the column has another way to say missing, so this is Namibia
        elif is_na.any() and _could_include_na(others):
            warnings.append(
                Message(
                    "In column {name!r}, {value} was read as missing. If it is a code like the others, pass {text}.",
                    name=column.name,
                    value=column.quote(first_true(is_na)),
                    text=column.request.text_option,
                )
            )
        column = column.without(missing)
    if not len(column):
        return Column(np.full(len(column.codes), np.nan))
    if column.request.options.keep_case:
        return column.as_text(*warnings)
    spellings, changes = merge_spellings(column.values, column.counts)
    if changes:
        warnings.append(
            Message(
                "Column {name!r} spells the same word in several ways, and was read with {changes}. "
                "Pass {keep_case=True} to keep them apart.",
                name=column.name,
                changes=changes,
            )
        )
    return replace(column, values=spellings).as_text(*warnings)


def _are_country_codes(words: pa.Array) -> bool:
    return len(words) > 2 and bool(matches(words, "[A-Z]{2}").all())


def _could_include_na(words: pa.Array) -> bool:
    """Whether `NA` could be one more of these words: they are abbreviations, or parts of the world."""
    if matches(words, _CONTINENT).any():
        return True
    if len(words) <= 2 or among(words, ["YES"]).any() or matches(words, "[A-Z]").all():
        return False
    return bool(matches(words, _ABBREVIATION).all())
