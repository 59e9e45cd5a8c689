"""How a variable is distributed in each of some groups, and how far apart the groups are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.rows.rows import Rows
from analysis.rows.summaries import tally
from analysis.rows.table import Table

Shares = Callable[[Rows], Array]  # how much of each row belongs to each group, (groups, rows)


@dataclass(frozen=True, eq=False)
class Column:
    """What is described: a number, or with `levels` their codes."""

    name: str
    levels: Sequence[Any]
    values: Callable[[Rows], Any]


@dataclass(frozen=True, eq=False)
class Spread:
    """By group, and by level of a factor: the weighted `mean` or share, its `variance`, and the unweighted `count`."""

    mean: Array
    variance: Array
    count: Array


def spreads(table: Table, columns: Sequence[Column], shares: Shares) -> list[Spread]:
    """The variance of a number is that of a sample of its subjects; that of a share p is p(1 − p)."""
    first = table.gather(lambda part: len(part) and [float(each.values(part[:1])[0]) for each in columns])
    # Any value of its own, taken as the centre, keeps a number's squares from cancelling.
    centres: list[float] = next(filter(None, first), [])

    def sums(rows: Rows) -> tuple[Any, ...]:
        member = shares(rows)
        weights, subjects = member * rows.weight, member * rows.subjects
        found = []
        for column, centre in zip(columns, centres):
            values = column.values(rows)
            if column.levels:
                codes = values.astype(np.intp)
                found.append(
                    np.array([[tally(codes, w, len(column.levels)) for w in each] for each in (weights, subjects)])
                )
            else:
                found.append(np.array([weights @ (values - centre), weights @ (values - centre) ** 2])[..., None])
        return weights.sum(axis=1)[:, None], subjects.sum(axis=1)[:, None], *found

    weight, size, *totals = table.total(sums)
    results = []
    for column, centre, (first_sum, second_sum) in zip(columns, centres, totals):
        mean = first_sum / weight
        if column.levels:
            results.append(Spread(mean, mean * (1 - mean), second_sum))
        else:
            variance = np.maximum(second_sum / weight - mean**2, 0) * size / (size - 1)
            results.append(Spread(centre + mean, variance, size))
    return results


def standardised_difference(mean: Array, variance: Array) -> Array:
    """The second group's mean less the first's, in their pooled standard deviation (Austin 2009).

    With more than two groups it is the largest over the pairs, without its sign. It is NaN where neither varies.
    """
    first, second = np.triu_indices(len(mean), 1)
    pooled = np.sqrt((variance[first] + variance[second]) / 2)
    pairs = (mean[second] - mean[first]) / np.where(pooled > 0, pooled, np.nan)
    return pairs[0] if len(pairs) == 1 else np.fmax.reduce(np.abs(pairs), axis=0, initial=np.nan)
