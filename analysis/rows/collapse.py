"""Merge rows that a likelihood cannot tell apart, adding up their weights.

The score of a GLM is linear in the outcome, so rows with the same predictors and offset become one row with the mean
outcome. A categorical outcome is kept apart like a predictor.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.rows.columns import Coded, Values, as_coded
from analysis.rows.rows import Rows
from analysis.rows.summaries import tally

_LEAST_ROWS = 5_000  # a smaller table is fitted too quickly for merging to pay
_MOST_DISTINCT_SHARE = 0.4  # distinct rows, as a share of all, above which merging costs more than it saves
_SAMPLE_ROWS = 4_096  # from which the number of distinct rows is estimated
_COLUMNS_BETWEEN_LOOKS = 4  # at whether the sampled rows already all differ
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing
_MOST_CODES = 2**62  # that a 64-bit integer safely holds


def collapse(rows: Rows, variables: Sequence[str], *, categorical: bool) -> Rows:
    """The distinct rows, or the same object where merging would not pay. `categorical` describes the outcome."""
    columns: list[Values] = [rows.variables[name] for name in variables]
    if rows.offset is not None:
        columns.append(rows.offset)
    if categorical:
        columns.append(rows.y)
    if len(rows) < _LEAST_ROWS or _estimate_distinct_rows(columns, len(rows)) > _MOST_DISTINCT_SHARE * len(rows):
        return rows

    codes, n_codes = _pattern_codes(columns, len(rows))
    example_row = np.full(n_codes, -1)
    example_row[codes] = np.arange(len(rows))
    occurring = np.flatnonzero(example_row >= 0)

    def sum_by_pattern(values: Array) -> Array:
        return tally(codes, values, n_codes)[occurring].astype(float)

    weight = sum_by_pattern(rows.weight)
    subjects = weight if rows.subjects is rows.weight else sum_by_pattern(rows.subjects)
    # Other variables, clusters and labels differ between the rows that are merged, so a merged row has none.
    predictors = {name: rows.variables[name] for name in variables}
    shared = replace(rows, variables=predictors, cluster=None, stratum=None, index=None)
    merged = shared[example_row[occurring]]
    y = merged.y if categorical else np.bincount(codes, rows.y * rows.weight, n_codes)[occurring] / weight
    return replace(merged, y=y, weight=weight, subjects=subjects, count=subjects)


def _estimate_distinct_rows(columns: Sequence[Values], size: int) -> float:
    """Chao's estimate from a sample: the rows seen, plus f₁² / 2(f₂ + 1), where fₖ rows were seen k times."""
    sampled = pd.unique(np.random.default_rng(0).integers(0, size, _SAMPLE_ROWS))
    hashes = np.zeros(len(sampled), np.uint64)
    for count, column in enumerate(columns, start=1):
        values = column.codes if isinstance(column, Coded) else column
        bits = values[sampled].astype(float).view(np.uint64)
        # A whole number differs from others only in a float's upper half, so that is folded into the lower.
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * _HASH_MULTIPLIER
        if count % _COLUMNS_BETWEEN_LOOKS == 0 and len(pd.unique(hashes)) == len(sampled):
            return size
    times_seen = np.bincount(pd.factorize(hashes)[0])
    seen_once = np.count_nonzero(times_seen == 1)
    seen_twice = np.count_nonzero(times_seen == 2)
    return len(times_seen) + seen_once**2 / (2 * (seen_twice + 1))


def _pattern_codes(columns: Sequence[Values], size: int) -> tuple[Array, int]:
    """A code for each row, which is equal where all the columns are, and the number of possible codes.

    The columns' own codes are read as the digits of one number.
    """
    codes = np.zeros(size, np.int64)
    n_codes = 1
    for column in map(as_coded, columns):
        if n_codes * len(column.levels) >= _MOST_CODES:
            codes, n_codes = _renumbered(codes)
        codes *= len(column.levels)
        codes += column.codes
        n_codes *= len(column.levels)
    if n_codes > 2 * size:  # a table with a place for each code would be mostly empty
        return _renumbered(codes)
    return codes, n_codes


def _renumbered(codes: Array) -> tuple[Array, int]:
    """The codes without gaps, and how many there are."""
    new_codes, distinct = pd.factorize(codes)
    return new_codes, len(distinct)
