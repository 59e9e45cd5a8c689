"""How many subjects a model has, and how the outcome falls among them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.model.outcome import Outcome
from analysis.rows.rows import Rows
from analysis.rows.summaries import tally


@dataclass(frozen=True)
class Totals:
    """Sums over the rows used. `outcomes` counts subjects by level, or sums a number; `means` are weighted."""

    subjects: float
    units: float
    weight: float
    outcomes: Array
    means: Array


def outcome_columns(outcome: Outcome, y: Array) -> Array:
    """The outcome as the family's means estimate it, (J, rows)."""
    return (y == np.arange(len(outcome.levels))[:, None]) * 1.0 if outcome.is_multiclass else y[None]


def sum_outcome(design: Design, outcome: Outcome) -> Totals:
    def sums(rows: Rows) -> tuple[Any, ...]:
        y = outcome_columns(outcome, rows.y)
        return rows.subjects.sum(), rows.weight.sum(), (y * rows.subjects).sum(axis=1), (y * rows.weight).sum(axis=1)

    subjects, weight, outcomes, weighted = design.distinct.total(sums, 2**17 // max(1, len(outcome.levels) // 2))
    if outcome.trials and outcomes[0] in (0, subjects):
        raise AnalysisError(
            f"The outcome {outcome.name!r} has {'no' if outcomes[0] == 0 else 'only'} successes, so there is nothing "
            "to model. Check the column and trials=."
        )
    units = design.rows.total(lambda rows: rows.count.sum()) if outcome.trials else subjects
    return Totals(float(subjects), float(units), float(weight), outcomes, weighted / weight)


def tally_cells(design: Design, outcome: Outcome, names: tuple[str, ...]) -> Array:
    """For each combination of some categorical variables' levels: the subjects, then those with each outcome."""
    variables = [design.variables[name] for name in names]
    shape = [len(variable.levels) for variable in variables]

    def sums(rows: Rows) -> Array:
        cells, size = np.ravel_multi_index([variable.codes(rows) for variable in variables], shape), math.prod(shape)
        by_outcome = [np.bincount(cells, y * rows.subjects, size) for y in outcome_columns(outcome, rows.y)]
        return np.array([tally(cells, rows.subjects, size), *by_outcome], dtype=float)

    return design.distinct.total(sums).reshape(-1, *shape)
