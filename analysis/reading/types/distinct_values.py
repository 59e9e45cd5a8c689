"""A column of text as its distinct values, on which every decision about it is made."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from analysis.messages import Text, listing
from analysis.reading.types.column import Column, Problem, Request, Source
from analysis.reading.types.words import tidy_all

FEW_LEVELS = 12  # as many distinct numbers as a scale or a list of codes usually has
_LONGEST_STRAY = 200  # characters of a stray value that a remedy repeats


@dataclass(frozen=True)
class Distinct:
    """The distinct `values` of a column, the `counts` of their rows, and what is known about the column.

    `codes` has each row's index into the values, or -1 where the row is missing.
    """

    values: pa.Array
    counts: np.ndarray
    codes: np.ndarray
    request: Request
    source: Source

    @classmethod
    def of(cls, cells: pa.ChunkedArray, request: Request, source: Source) -> "Distinct":
        """The cells, without the differences between them that cannot be seen."""
        encoded = cells.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
        values = tidy_all(encoded.dictionary)
        codes = np.asarray(encoded.indices)
        if not values.equals(encoded.dictionary):  # tidying may have made some values equal
            merged = values.dictionary_encode()
            values = merged.dictionary
            codes = np.asarray(merged.indices)[codes]
        return cls(values, np.bincount(codes, minlength=len(values)), codes, request, source)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def name(self) -> str:
        return self.request.name

    def without(self, missing: np.ndarray) -> "Distinct":
        """The column with these of its values made missing."""
        if not missing.any():
            return self
        new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
        codes = np.append(new_codes, -1)[self.codes]  # the code -1 picks the last entry, and so stays -1
        return replace(self, values=self.values.filter(~missing), counts=self.counts[~missing], codes=codes)

    def by_row(self, values: pa.Array) -> pa.Array:
        """One entry for each row, from one for each distinct value."""
        return values.take(pa.array(self.codes, mask=self.codes < 0))

    def quote(self, index: int) -> str:
        """A value and the first place where it stands, for a message."""
        first_row = int(np.argmax(self.codes == index))
        return f"{listing([self.values[index].as_py()])} ({self.source.place(first_row)})"

    def as_text(self, *warnings: Text) -> Column:
        """The column as it is written."""
        return Column(self.by_row(self.values).to_pandas(), warnings)

    def unusable(self, cause: Text, remedy: Text) -> Column:
        """The column as it is written, with the reason why it may not be used."""
        return replace(self.as_text(), problem=Problem(cause, remedy))

    def quote_strays(self, stray: np.ndarray) -> str:
        """The values that do not belong in the column, the first of them with its place."""
        others = [listing([value]) for value in self.values.filter(stray)[1:].to_pylist()]
        return listing([self.quote(first_true(stray)), *others], 4, quote=False)

    def spoilt_by(self, stray: np.ndarray, cause: Text) -> Column:
        """The column as unusable on account of values that do not belong in it."""
        first = self.values[first_true(stray)].as_py()
        return self.unusable(cause, self.request.remedy_for(first[:_LONGEST_STRAY]))


def first_true(flags: np.ndarray) -> int:
    """The index of the first flag that is set."""
    return int(np.argmax(flags))
