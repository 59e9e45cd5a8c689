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

_WORTHWHILE_ROWS = 5_000
_SAMPLE = 4_096
_WORTHWHILE_SHARE = 0.4  # distinct rows, as a share of all, above which merging costs more than it saves


def _likely_distinct(columns: Sequence[Values], size: int) -> float:
    """Chao's estimate of the number of distinct rows, from the repeats in a sample."""
    rng = np.random.default_rng(0)
    picked = pd.unique(rng.integers(0, size, _SAMPLE))
    mixed = np.zeros(len(picked), np.uint64)
    for place, column in enumerate(columns):
        values = (column.codes if isinstance(column, Coded) else column)[picked].astype(float)
        bits = values.view(np.uint64)
        mixed = (mixed ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        if place % 4 == 3 and len(pd.unique(mixed)) == len(picked):
            return size
    repeats = np.bincount(np.bincount(pd.factorize(mixed)[0]), minlength=3)
    return repeats.sum() + repeats[1] ** 2 / (2 * (repeats[2] + 1))


def _row_codes(columns: Sequence[Values], size: int) -> tuple[Array, int]:
    key, span = np.zeros(size, np.int64), 1
    for coded in map(as_coded, columns):
        if span * len(coded.levels) >= 2**62:
            key, found = pd.factorize(key)
            span = len(found)
        key *= len(coded.levels)
        key += coded.codes
        span *= len(coded.levels)
    if span > 2 * size:
        key, found = pd.factorize(key)
        span = len(found)
    return key, span


def collapse(rows: Rows, variables: Sequence[str], *, categorical: bool) -> Rows:
    """The distinct rows, or the same object where merging would not pay."""
    columns: list[Values] = [rows.variables[name] for name in variables]
    columns += [each for each in (rows.offset, rows.y if categorical else None) if each is not None]
    if len(rows) < _WORTHWHILE_ROWS or _likely_distinct(columns, len(rows)) > _WORTHWHILE_SHARE * len(rows):
        return rows
    key, span = _row_codes(columns, len(rows))
    example = np.full(span, -1)
    example[key] = np.arange(len(rows))
    used = np.flatnonzero(example >= 0)
    weight = tally(key, rows.weight, span)[used].astype(float)
    subjects = weight if rows.subjects is rows.weight else tally(key, rows.subjects, span)[used].astype(float)
    slim = replace(rows, variables={name: rows.variables[name] for name in variables}, cluster=None, index=None)
    merged = slim[example[used]]
    y = merged.y if categorical else np.bincount(key, rows.y * rows.weight, span)[used] / weight
    return replace(merged, y=y, weight=weight, subjects=subjects, count=subjects)
