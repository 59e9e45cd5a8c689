"""Subjects, or clusters, that several rows share. Counted by the row, one with many visits would count many times."""

from dataclasses import replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.model_design import Grouping
from analysis.design.variables import Variable
from analysis.effects.arguments.variable_choice import measured
from analysis.model.model import Model
from analysis.rows.columns import encode
from analysis.rows.rows import Rows
from analysis.rows.table import Local
from analysis.study.table_one import Description, describe


def count_clusters(model: Model) -> int:
    """The groups of a random intercept, or else the clusters."""
    design = model.design
    return design.clusters if design.grouping is None else len(design.grouping.levels)


def _cluster_codes(rows: Rows, grouping: Grouping | None) -> Array:
    codes = rows.cluster if grouping is None else encode(rows.variables[grouping.column], grouping.levels)
    assert codes is not None
    return codes.astype(np.intp)


def clusters_by_level(model: Model, variable: str) -> dict[Any, int]:
    """How many clusters have a row at each level of a variable."""
    factor = model.design.variable(variable)
    grouping = model.design.grouping
    size = len(factor.levels)

    def cells(rows: Rows) -> Array:
        if not len(rows):
            return np.empty(0, np.intp)
        return np.unique(_cluster_codes(rows, grouping) * size + factor.codes(rows))

    occupied = np.unique(np.concatenate(model.design.rows.gather(cells)))
    return dict(zip(factor.levels, np.bincount(occupied % size, minlength=size).tolist()))


def describe_clusters(model: Model, by: str | None) -> Description | None:
    """Table 1 of the variables that never vary within a cluster, with each cluster counted once.

    It is by the groups of `by` only if that is such a variable. There is none unless the rows are in memory, and each
    is one observation, with no weight and nothing imputed.
    """
    design = model.design
    options = model.options
    if design.rows.partitioned or design.imputed or options.weights or options.counts or options.trials:
        return None
    (rows,) = design.rows.parts
    _, first_rows, clusters = np.unique(_cluster_codes(rows, design.grouping), return_index=True, return_inverse=True)

    def is_constant(variable: Variable) -> bool:
        values: Any = variable.codes(rows) if variable.levels else variable.values(rows)
        return bool((values == values[first_rows][clusters]).all())

    constant = [variable.name for variable in measured(model) if is_constant(variable)]
    if len(first_rows) == len(rows) or not set(constant) - {by}:
        return None
    once = Local([rows[first_rows]])
    by = by if by in constant else None
    found = describe.answer(replace(model, design=replace(design, rows=once, distinct=once)), by)
    is_kept = found.cells.index.isin(["", *constant], level="variable")
    cells = found.cells[is_kept].assign(missing=0.0)  # What is missing is counted in rows.
    return replace(found, cells=cells) if by else replace(found, cells=cells, by=None, groups={})
