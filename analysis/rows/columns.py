"""Columns of any pandas type, brought to two plain forms.

Numbers, booleans and dates become numpy arrays. Everything else becomes `Coded`: one small integer a row and a
tuple of levels. Both are copies, so later edits to the caller's table change nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing

MISSING, UNSEEN = -1, -2  # codes that stand for no level
_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_COUNTABLE_RANGE = 2**16  # whole numbers within this span are their own codes, which spares a hash table


@dataclass(frozen=True, eq=False)
class Coded:
    """A categorical column. `dtype` is that of a pandas Categorical, whose order of levels is the user's."""

    codes: Array
    levels: tuple[Any, ...]
    dtype: pd.CategoricalDtype | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.levels, self.dtype)

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes


Values: TypeAlias = Array | Coded


def read_column(column: pd.Series, name: str) -> tuple[Values, Array | None]:
    """A column's values, and which of them are missing (None where none is)."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iub":
        return column.to_numpy(copy=True), None
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        column = column.astype(object)
    values: Values
    if isinstance(dtype, pd.CategoricalDtype):
        values = Coded(column.array.codes.copy(), tuple(dtype.categories.tolist()), dtype)
    elif dtype.kind == "f":
        plain = isinstance(dtype, np.dtype)
        values = np.array(column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan), dtype=float)
        if np.isfinite(values.sum()):
            return values, None
    elif dtype.kind in "iub":
        absent = column.isna().to_numpy()
        plain_type = {"i": np.int64, "u": np.uint64, "b": bool}[dtype.kind]
        return column.to_numpy(plain_type, na_value=0, copy=True), _if_any(absent)
    elif dtype.kind == "M":
        values = pd.to_datetime(column).dt.tz_localize(None).to_numpy(copy=True)
    elif dtype.kind == "m":
        values = pd.to_timedelta(column).to_numpy(copy=True)
    elif dtype.kind == "c":
        raise AnalysisError(f"Column {name!r} holds complex numbers. Take their real part or their size first.")
    else:
        return _read_objects(column, name)
    return values, _if_any(is_missing(values))


def _read_objects(column: pd.Series, name: str) -> tuple[Values, Array | None]:
    kind = "string" if isinstance(column.dtype, pd.StringDtype) else pd.api.types.infer_dtype(column, skipna=True)
    if kind in _NUMERIC_OBJECTS:
        numbers = column.astype("Float64")
        whole = kind == "integer" and not (numbers.abs() >= 2**63).any()
        return read_column(column.astype("Int64") if whole else numbers, name)
    if kind == "boolean":
        return read_column(column.astype("boolean"), name)
    if kind in ("date", "datetime", "datetime64"):
        return read_column(pd.to_datetime(column), name)
    try:
        codes, found = pd.factorize(column.array if column.dtype != object else column.to_numpy())
        levels = found.tolist()
    except (TypeError, NotImplementedError) as error:
        raise AnalysisError(f"Column {name!r} holds lists or other containers. Give it one value a row.") from error
    values = _in_order(codes, levels)
    return values, _if_any(is_missing(values))


def _if_any(mask: Array) -> Array | None:
    return mask if mask.any() else None


def is_missing(values: Values) -> Array:
    if isinstance(values, Coded):
        return values.codes < 0
    return np.isnan(values) if values.ndim == 1 else np.asarray(np.isnan(values).any(axis=1))


def sort_levels(levels: Sequence[Any]) -> list[Any]:
    """Levels in patsy's order: sorted, and by type where they cannot be compared."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=lambda level: (type(level).__name__, str(level)))


def _in_order(codes: Array, levels: list[Any]) -> Coded:
    ordered = tuple(sort_levels(levels))
    return Coded(encode(Coded(codes, tuple(levels)), ordered), ordered)


def as_coded(values: Values) -> Coded:
    """Any column as codes and sorted levels. Some of the levels may be unused."""
    if isinstance(values, Coded):
        return values
    if values.dtype.kind == "b":
        return Coded(values.view(np.int8), (False, True))
    if values.dtype.kind in "iuf" and len(values):
        low, high = values.min().item(), values.max().item()
        if high - low < min(_COUNTABLE_RANGE, 4 * len(values)) and abs(low) < 2**52:
            whole = values.astype(np.int64, copy=False)
            if values.dtype.kind != "f" or (whole == values).all():
                levels = np.arange(int(low), int(high) + 1).astype(values.dtype)
                return Coded(whole - int(low), tuple(levels.tolist()))
    codes, found = pd.factorize(values, sort=True)
    return Coded(codes, tuple(pd.Index(found).tolist()))


def encode(values: Values, levels: Sequence[Any]) -> Array:
    """The position of each value among `levels`, or MISSING, or UNSEEN."""
    coded = as_coded(values)
    narrow = np.min_scalar_type(-len(levels) - 2)
    if coded.levels == levels:
        return coded.codes.astype(narrow, copy=False)
    position = {level: code for code, level in enumerate(levels)}
    return np.array([*(position.get(level, UNSEEN) for level in coded.levels), MISSING], narrow).take(coded.codes)


def as_series(values: Values) -> pd.Series:
    """A column as the expressions of a formula see it."""
    if not isinstance(values, Coded):
        return pd.Series(values, copy=False)
    if values.dtype is not None:
        return pd.Series(
            pd.Categorical.from_codes(encode(values, values.dtype.categories.tolist()), dtype=values.dtype)
        )
    return pd.Series(np.fromiter([*values.levels, None], object)[values.codes], dtype=object)


def repeat_like(like: Values, values: Sequence[Any]) -> Values:
    """The given values as a column of the same kind as `like`."""
    if isinstance(like, Coded):
        return replace(like, codes=np.arange(len(values)), levels=tuple(values))
    return np.array(values, dtype=like.dtype if like.dtype.kind in "bMm" else None)


def find_level(levels: Sequence[Any], value: Any, option: str, variable: str) -> Any:
    """The level that the user means by `value`, which may be its text, as on a command line."""
    for same in (lambda level: level == value, lambda level: str(value) in (str(level), level_text(level))):
        for level in levels:
            if np.ndim(value) == 0 and same(level):
                return level
    raise AnalysisError(
        f"{option} names {value!r}, which is not a level of {variable!r} in the rows used."
        f"{suggestion(value, levels)} Choose among {listing(levels)}."
    )


def level_text(level: Any) -> str:
    """A level or value for a label: a whole number has no decimal point.

    >>> level_text(16.0), level_text(0.5), level_text("Seoul")
    ('16', '0.5', 'Seoul')
    """
    return f"{level:.15g}" if isinstance(level, float) else str(level)
