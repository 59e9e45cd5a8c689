"""A column of text cells to numbers, dates, truth values or words.

Plain numbers are cast in one step. Anything else is decided on the column's distinct values and then spread over
the rows, so the cost of being careful does not grow with the length of the file.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from analysis.messages import listing
from analysis.reading.types.column import Column, Request, Source
from analysis.reading.types.dates import MONTH, find_dates
from analysis.reading.types.numerals import Numbers, find_numbers, has_leading_zero, to_numbers
from analysis.reading.types.words import MISSING_NUMBERS, among, matches, merge_spellings, missing_words, tidy_all

FEW_LEVELS = 12  # as many distinct numbers as a scale or a list of codes usually has
_RANGE = r"[<>≤≥]=? ?\d+|\d+ ?\+|\d+ ?(?:-|–|~|to) ?\d+|\d+ ?(?:or|and) \pL+|(?i:over|under|more than|less than) \d+"
_QUANTITY = r"^(?P<before>\p{Sc}|[A-Z]{3} |)-?\d[\d.,]* ?(?P<unit>[\pL°℃%][\pL/²³]*|)$"


@dataclass(frozen=True)
class _Levels:
    """A column as its distinct values and each row's index into them, which is -1 where the row is missing."""

    values: pa.Array
    counts: np.ndarray
    codes: np.ndarray

    def without(self, missing: np.ndarray) -> "_Levels":
        if not missing.any():
            return self
        renumbered = np.append(np.where(missing, -1, np.cumsum(~missing) - 1), -1)
        return _Levels(self.values.filter(~missing), self.counts[~missing], renumbered[self.codes])

    def spread(self, values: pa.Array) -> pa.Array:
        return values.take(pa.array(self.codes, mask=self.codes < 0))

    def quote(self, index: int, source: Source) -> str:
        """A value and the first place where it stands."""
        return f"{listing([self.values[index].as_py()])} ({source.place(int(np.argmax(self.codes == index)))})"


def convert(cells: pa.ChunkedArray, request: Request, source: Source) -> Column:
    """Read a column of text as what it stands for."""
    if not request.as_text and not source.typed and (numbers := _plain_numbers(cells, request, source)) is not None:
        return Column(request.without_codes(numbers))
    levels = _levels(cells)
    blank = bool(among(levels.values, [""]).any())
    levels = levels.without(among(levels.values, ["", *request.missing]))
    if request.as_text:
        return Column(levels.spread(levels.values).to_pandas())
    known = levels.without(among(pc.utf8_lower(levels.values), MISSING_NUMBERS))
    column = None
    if matches(known.values, r"(?s).*\p{Nd}.*").any():
        column = _as_dates(known, request, source) or _as_numbers(known, levels, request, source)
    elif not source.typed and len(known.values) and matches(known.values, "(?i)true|false").all():
        truth = known.spread(pc.equal(pc.utf8_lower(known.values), "true"))
        column = Column(truth.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get if truth.null_count else None))
    return column or _as_words(levels, request, source, blank)


def _plain_numbers(cells: pa.ChunkedArray, request: Request, source: Source) -> np.ndarray | None:
    """The numbers of a column that leaves nothing to decide."""
    if (missing := pc.is_in(cells, pa.array(["", "NA"]))) and pc.any(missing).as_py():
        cells = pc.if_else(missing, None, cells)
    numbers = to_numbers(cells, gaps=cells.null_count > 0)
    if numbers is None or has_leading_zero(cells):
        return None
    decimal = request.options.decimal or ("." if source.separator == "," else source.decimal)
    return numbers if decimal == "." or numbers.dtype.kind == "i" else None


def _levels(cells: pa.ChunkedArray) -> _Levels:
    raw = cells.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
    values, codes = tidy_all(raw.dictionary), np.asarray(raw.indices)
    if not values.equals(raw.dictionary):
        tidied = values.dictionary_encode()
        values, codes = tidied.dictionary, np.asarray(tidied.indices)[codes]
    return _Levels(values, np.bincount(codes, minlength=len(values)), codes)


def _unusable(levels: _Levels, problem: str) -> Column:
    return Column(levels.spread(levels.values).to_pandas(), problem=problem)


def _strays(levels: _Levels, stray: np.ndarray, kind: str, request: Request, source: Source) -> Column:
    first = int(np.argmax(stray))
    others = levels.values.filter(stray)[1:].to_pylist()
    also = f", and also {listing(others, 3)}" if others else ""
    return _unusable(
        levels,
        f"Column {request.name!r} holds {kind}, but has {levels.quote(first, source)} among them{also}. "
        + request.remedies(levels.values[first].as_py()[:200]),
    )


def _as_dates(levels: _Levels, request: Request, source: Source) -> Column | None:
    dayfirst = request.options.dayfirst
    dates = find_dates(levels.values, levels.counts, dayfirst)
    if dates is None or (dayfirst is None and 2 * levels.counts[dates.stamps.notna()].sum() <= levels.counts.sum()):
        return None
    if dates.ambiguous is not None:
        problem = (
            f"Column {request.name!r} holds dates such as {levels.quote(dates.ambiguous, source)}, which can be read "
            "in more than one order. Pass dayfirst=True (--dayfirst) if the day comes first, or dayfirst=False "
            "(--no-dayfirst) if the month does. A year that comes first needs four digits."
        )
        return replace(_unusable(levels, problem), urgent=False)
    if dates.stamps.hasnans:
        kind = "dates" if dayfirst is None else f"dates, read with dayfirst={dayfirst}"
        return _strays(levels, dates.stamps.isna(), kind, request, source)
    warning = None
    if dates.short_years:
        warning = (
            f"Column {request.name!r} has years of two digits, which were read as {dates.stamps.min().year} to "
            f"{dates.stamps.max().year}. If that is wrong, save the file with four digits."
        )
    return Column(dates.stamps.take(levels.codes, allow_fill=True, fill_value=pd.NaT), warning)


def _as_numbers(levels: _Levels, with_markers: _Levels, request: Request, source: Source) -> Column | None:
    """The column as numbers, or as unusable; None where it holds labels."""
    numbers = find_numbers(levels.values, levels.counts, source, request.options.decimal)
    if not numbers.found.all():
        if _meant_as_numbers(levels, numbers.found):
            decimal = request.options.decimal
            kind = "numbers" if decimal is None else f"numbers, read with decimal={decimal!r}"
            return _strays(levels, ~numbers.found, kind, request, source)
        return _with_unit(levels, request, source)
    few = len(levels.values) <= FEW_LEVELS
    digits = bool(matches(levels.values, r"\d+").all())
    if few and digits and not matches(levels.values, "0+").any() and matches(with_markers.values, "(?i)none").any():
        return None  # None, 1, 2: here the word stands for zero, not for missing
    values = to_numbers(numbers.plain, gaps=bool((levels.codes < 0).any()))
    padded = digits and has_leading_zero(levels.values)
    if values is None or (source.typed and (few or digits)) or (padded and _same_width(levels.values)):
        warning = None
        if not few and request.options.names is not None:
            warning = (
                f"Column {request.name!r} holds codes such as {levels.quote(0, source)}, which stay text and make "
                f"{len(levels.values):,} categories. Pass text=[{request.name!r}] (--text) to confirm that; if they "
                "are quantities, convert them with .astype(float)."
            )
        levels = with_markers if source.typed else levels
        return Column(levels.spread(levels.values).to_pandas(), warning)
    if numbers.ambiguous is not None:
        return _unusable(
            levels,
            f"Column {request.name!r} holds {levels.quote(numbers.ambiguous, source)}, where the mark could separate "
            'either decimals or thousands. Name the decimal mark: decimal="." (--decimal .) or decimal="," '
            "(--decimal ,).",
        )
    spread = np.array(levels.spread(pa.array(request.without_codes(values))))
    return Column(spread, _doubt(levels, numbers, padded and len(np.unique(values)) < len(values), request, source))


def _same_width(values: pa.Array) -> bool:
    return len(pc.unique(pc.utf8_length(values))) == 1


def _doubt(levels: _Levels, numbers: Numbers, merged: bool, request: Request, source: Source) -> str | None:
    """A warning where reading the column as numbers took a decision."""
    if merged:
        return (
            f"Column {request.name!r} has the same number with and without leading zeros, and was read as numbers. "
            f"If those are different codes, pass text=[{request.name!r}] (--text)."
        )
    if numbers.assumed is not None:
        return (
            f"In column {request.name!r} the comma of {levels.quote(numbers.assumed, source)} was taken to separate "
            'thousands. Pass decimal="." (--decimal .) to confirm that, or decimal="," if it marks decimals.'
        )
    return None


def _meant_as_numbers(levels: _Levels, found: np.ndarray) -> bool:
    """Whether the words are strays among measurements, rather than labels such as 1, 2, 3+."""
    numbers, words = int(found.sum()), int((~found).sum())
    number_rows, word_rows = levels.counts[found].sum(), levels.counts[~found].sum()
    if numbers > FEW_LEVELS:
        return bool(number_rows > word_rows or numbers > 4 * words)
    if matches(levels.values.filter(~found), _RANGE).all() and matches(levels.values.filter(found), r"\d+").all():
        return False
    rare_words = word_rows == 1 or 20 * word_rows <= number_rows
    return bool(number_rows > word_rows and (rare_words or 2 * numbers > number_rows))


def _with_unit(levels: _Levels, request: Request, source: Source) -> Column | None:
    """Measurements typed with their unit, such as `72 kg`, which would otherwise become a level each."""
    if len(levels.values) <= FEW_LEVELS or matches(levels.values, _QUANTITY).mean() < 0.9:
        return None
    units = pc.struct_field(pc.extract_regex(levels.values, _QUANTITY), "unit")
    if 4 * len(pc.unique(units)) > len(levels.values) or matches(units, MONTH).all():
        return None  # codes such as 12A and 7F, or months such as 1960 Jan
    example = int(np.argmax(matches(levels.values, _QUANTITY) & ~matches(levels.values, r"[-\d.,]+")))
    return _unusable(
        levels,
        f"Column {request.name!r} holds numbers with a unit, such as {levels.quote(example, source)}. Move the unit "
        f"to the header, or pass text=[{request.name!r}] (--text) if the column holds categories.",
    )


def _as_words(levels: _Levels, request: Request, source: Source, blank: bool) -> Column:
    warnings = []
    if not source.typed:
        missing, na = missing_words(levels.values), among(levels.values, ["NA"])
        if na.any() and (~missing).sum() > 2 and matches(levels.values.filter(~missing), "[A-Z]{2}").all():
            if blank:  # the column has another way to say missing, so this is Namibia or North America
                missing = missing & ~na
            else:
                warnings.append(
                    f"In column {request.name!r}, {levels.quote(int(np.argmax(na)), source)} was read as missing. "
                    f"If it is a code like the others, pass text=[{request.name!r}] (--text)."
                )
        levels = levels.without(missing)
    if not len(levels.values):
        return Column(np.full(len(levels.codes), np.nan))
    values = levels.values
    if not request.options.keep_case:
        values, merged = merge_spellings(request.name, values, levels.counts)
        warnings += [merged] if merged else []
    return Column(levels.spread(values).to_pandas(), " ".join(warnings) or None)
