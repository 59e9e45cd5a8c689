"""What a column holds, learnt across all the parts of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from analysis.arrays import Array
from analysis.rows.columns import Coded, Values, as_coded, sort_levels
from analysis.rows.rows import Rows, is_ones
from analysis.rows.table import Table

Getter: TypeAlias = Callable[[Rows], Any]

_GLANCE = 256  # rows that usually show a column to be continuous


def tally(codes: Array, weight: Array, size: int) -> Array:
    return np.bincount(codes, None if is_ones(weight) else weight, size)


def level_counts(table: Table, values: Getter, most: int | None = None) -> dict[Any, float]:
    """The subjects at each level in use, in the order of the levels; empty where there are more than `most`."""

    def count(part: Rows) -> tuple[tuple[Any, ...] | None, dict[Any, float]] | None:
        column: Values = values(part)
        if most is not None and not isinstance(column, Coded) and len(set(column[:_GLANCE].tolist())) > most:
            return None
        coded = as_coded(column)
        sizes = tally(coded.codes, part.subjects, len(coded.levels))
        used = np.flatnonzero(sizes)
        if most is not None and len(used) > most:
            return None
        found = dict(zip([coded.levels[code] for code in used.tolist()], sizes[used].tolist()))
        return (coded.levels if coded.dtype is not None else None), found

    parts = table.gather(count)
    if any(part is None for part in parts):
        return {}
    if len(parts) == 1:
        return parts[0][1]
    counts: dict[Any, float] = {}
    for _, found in parts:
        for level, size in found.items():
            counts[level] = counts.get(level, 0) + size
    orders = [order for order, found in parts if order is not None and found]
    complete = [order for order in orders if counts.keys() <= set(order)]
    order = complete[0] if complete else sort_levels(list(counts))
    return (
        {} if most is not None and len(counts) > most else {level: counts[level] for level in order if level in counts}
    )


@dataclass(frozen=True)
class Moments:
    """Of a numeric column, or of each column of a matrix. The variance divides by `size`."""

    size: float
    mean: Any
    variance: Any
    low: Any
    high: Any


def moments(table: Table, values: Getter, weight: Getter = lambda part: part.subjects) -> Moments:
    def measure(part: Rows) -> tuple[Any, ...] | None:
        if not len(part):
            return None
        x, w = np.asarray(values(part), dtype=float), np.ascontiguousarray(weight(part))
        size = w.sum()
        mean = w @ x / size
        return size, mean, w @ (x - mean) ** 2, x.min(axis=0), x.max(axis=0)

    sizes, means, squares, lows, highs = map(np.array, zip(*filter(None, table.gather(measure))))
    size = sizes.sum()
    mean = sizes @ means / size if len(sizes) > 1 else means[0]
    variance = (squares.sum(axis=0) + sizes @ (means - mean) ** 2) / size
    return Moments(size, mean, variance, lows.min(axis=0), highs.max(axis=0))


def quantiles(values: Array, weight: Array, shares: Any) -> Array:
    """Quantiles as numpy and R define them, of the data in which each value stands `weight` times.

    >>> quantiles(np.array([1.0, 2.0, 4.0]), np.array([1, 1, 2]), [0.5])
    array([3.])
    """
    if is_ones(weight):
        return np.quantile(values.astype(float, copy=False), shares)
    order = np.argsort(values)
    ends = np.cumsum(weight[order])
    position = np.asarray(shares) * (ends[-1] - 1)
    below = np.floor(position + 1e-9)
    found = np.searchsorted(ends, np.array([below, below + 1]) + 1e-9, side="right")
    low, high = values[order[np.minimum(found, len(ends) - 1)]].astype(float)
    return low + np.maximum(position - below, 0) * (high - low)
