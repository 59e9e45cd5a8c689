"""How many subjects a model has, how the outcome falls among them, and how far its numbers range."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.messages import Message
from analysis.model.outcome import Outcome
from analysis.rows.rows import Rows
from analysis.rows.summaries import tally

_CHUNK_VALUES = 2**17  # These sums do so little with each row that longer chunks than usual pay.


@dataclass(frozen=True)
class Totals:
    """Sums over the rows used."""

    subjects: float  # rows, times their counts and trials
    units: float  # rows, times their counts: what is independent without clusters
    weight: float  # subjects, times their sampling weights
    outcomes: Array  # the subjects in each category, or the events, or the sum of a number
    means: Array  # the weighted mean of the same
    ranges: dict[str, tuple[float, float]]  # the least and greatest value of each column that enters as a number
    time: float = np.nan  # the subjects' time at risk, in a model of rates

    @property
    def rate(self) -> float:
        """The events for each unit of that time, without any sampling weights."""
        return float(self.outcomes[0] / self.time)


def outcome_columns(outcome: Outcome, y: Array) -> Array:
    """The outcome as the family's means estimate it, (J, rows)."""
    if outcome.is_multiclass:
        return (y == np.arange(len(outcome.levels))[:, None]).astype(float)
    return y[None]


def sum_outcome(design: Design, outcome: Outcome) -> Totals:
    numbers = _numeric_columns(design)

    def sums(rows: Rows) -> tuple[Any, ...]:
        y = outcome_columns(outcome, rows.y)
        columns: list[Any] = [rows.variables[name] for name in numbers]
        ends = np.array([(column.min(), column.max()) for column in columns], dtype=float).reshape(-1, 2)
        return (
            rows.subjects.sum(),
            rows.weight.sum(),
            (y * rows.subjects).sum(axis=1),
            (y * rows.weight).sum(axis=1),
            [ends],
        )

    chunk = _CHUNK_VALUES // max(1, len(outcome.levels) // 2)
    subjects, weight, outcomes, weighted, ends = design.distinct.total(sums, chunk)
    if outcome.trials and outcomes[0] in (0, subjects):
        how_many = "no" if outcomes[0] == 0 else "only"
        raise AnalysisError(
            f"The outcome {outcome.name!r} has {how_many} successes, so there is nothing to model.",
            Message("Check the column and {trials=}."),
        )
    units = design.rows.total(lambda rows: rows.count.sum()) if outcome.trials else subjects
    lows = np.min(ends, axis=0)[:, 0].tolist()
    highs = np.max(ends, axis=0)[:, 1].tolist()
    ranges = dict(zip(numbers, zip(lows, highs)))
    time = design.distinct.total(lambda rows: rows.subjects @ rows.time) if outcome.is_rate else np.nan
    return Totals(float(subjects), float(units), float(weight), outcomes, weighted / weight, ranges, float(time))


def _numeric_columns(design: Design) -> list[str]:
    """The columns of numbers that enter a factor which is not categorical."""
    numeric = (factor for factor in design.factors.values() if not factor.is_categorical)
    names = dict.fromkeys(name for factor in numeric for name in factor.expression.variables)
    examples = design.examples
    return [name for name in names if isinstance(example := examples[name], np.ndarray) and example.dtype.kind in "iuf"]


def tally_cells(design: Design, outcome: Outcome, names: tuple[str, ...], *, by_time: bool = False) -> Array:
    """For each combination of some categorical variables' levels: the subjects, then those with each outcome.

    `by_time` gives the subjects' total time at risk in place of their number.
    """
    variables = [design.variables[name] for name in names]
    shape = [len(variable.levels) for variable in variables]
    size = math.prod(shape)

    def sums(rows: Rows) -> Array:
        cells = np.ravel_multi_index([variable.codes(rows) for variable in variables], shape)
        by_outcome = [np.bincount(cells, y * rows.subjects, size) for y in outcome_columns(outcome, rows.y)]
        amounts = rows.subjects * rows.time if by_time else rows.subjects
        return np.array([tally(cells, amounts, size), *by_outcome], dtype=float)

    return design.distinct.total(sums).reshape(-1, *shape)
