"""How a variable is distributed in each of some groups, and how far apart the groups are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.rows.rows import Rows
from analysis.rows.summaries import tally
from analysis.rows.table import Table

Membership = Callable[[Rows], Array]  # how much of each row belongs to each group, (groups, rows)


def by_binary_outcome(rows: Rows) -> Array:
    """The membership of the two outcomes. Under `trials` a row is split between them."""
    return np.array([1 - rows.y, rows.y])


@dataclass(frozen=True, eq=False)
class Column:
    """What is described: a number, or with `levels` their codes."""

    name: str
    levels: Sequence[Any]
    values: Callable[[Rows], Any]

    @classmethod
    def of(cls, variable: Variable) -> "Column":
        return cls(variable.name, variable.levels, variable.codes if variable.levels else variable.values)


@dataclass(frozen=True, eq=False)
class GroupSummary:
    """One column in each group. The arrays are (groups, levels), where a number counts as one level."""

    mean: Array  # weighted; for a level, its share
    variance: Array  # that of a sample of the subjects; for a share p, p(1 − p)
    count: Array  # unweighted


def summarise(table: Table, columns: Sequence[Column], membership: Membership) -> list[GroupSummary]:
    """The summary of each column, from one pass over the rows."""
    centres = _first_values(table, columns)

    def sums(rows: Rows) -> tuple[Any, ...]:
        members = membership(rows)
        weights = members * rows.weight
        subjects = members * rows.subjects
        by_column = []
        for column, centre in zip(columns, centres):
            if column.levels:
                codes = column.values(rows).astype(np.intp)
                by_column.append((_by_level(codes, weights, column), _by_level(codes, subjects, column)))
            else:
                deviations = (column.values(rows) - centre)[:, None]
                by_column.append((weights @ deviations, weights @ deviations**2))
        return weights.sum(axis=1, keepdims=True), subjects.sum(axis=1, keepdims=True), *by_column

    weight, size, *totals = table.total(sums)
    summaries = []
    for column, centre, total in zip(columns, centres, totals):
        if column.levels:
            level_weights, level_subjects = total
            share = level_weights / weight
            summaries.append(GroupSummary(share, share * (1 - share), level_subjects))
        else:
            sum_of_deviations, sum_of_squares = total
            shift = sum_of_deviations / weight
            variance = np.maximum(sum_of_squares / weight - shift**2, 0) * size / (size - 1)
            summaries.append(GroupSummary(centre + shift, variance, size))
    return summaries


def _first_values(table: Table, columns: Sequence[Column]) -> list[float]:
    """Any value of its own, taken as the centre, keeps a number's squares from cancelling."""

    def first_row(part: Rows) -> list[float] | None:
        return [float(column.values(part[:1])[0]) for column in columns] if len(part) else None

    return next(values for values in table.gather(first_row) if values is not None)


def _by_level(codes: Array, weights: Array, column: Column) -> Array:
    """New rows may hold a value that is none of the levels. Its code is negative, and it is counted under none."""
    if codes.min(initial=0) < 0:
        weights = weights[:, codes >= 0]
        codes = codes[codes >= 0]
    return np.array([tally(codes, of_group, len(column.levels)) for of_group in weights])


def standardised_difference(mean: Array, variance: Array) -> Array:
    """The second group's mean less the first's, in their pooled standard deviation (Austin 2009).

    With more than two groups it is the largest over the pairs, without its sign. It is NaN where neither varies.
    """
    first, second = np.triu_indices(len(mean), 1)
    pooled = np.sqrt((variance[first] + variance[second]) / 2)
    pairs = (mean[second] - mean[first]) / np.where(pooled > 0, pooled, np.nan)
    if len(pairs) == 1:
        return pairs[0]
    return np.fmax.reduce(np.abs(pairs), axis=0, initial=np.nan)
