"""A paper's Table 1: who is in the analysis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.variables import Variable
from analysis.effects.variable_choice import groups_of, measured, quantiles_among
from analysis.model.estimates import labelled
from analysis.model.model import Model
from analysis.model.question import question
from analysis.model.requirements import ALSO_CORRECTED
from analysis.rows.columns import level_text
from analysis.rows.rows import Rows, is_ones, ones
from analysis.rows.table import SAMPLE_ROWS, all_rows_or_sample
from analysis.study.balance import Column, Shares, Spread, spreads, standardised_difference


def column_of(variable: Variable) -> Column:
    return Column(variable.name, variable.levels, variable.codes if variable.levels else variable.values)


def outcome_shares(rows: Rows) -> Array:
    """Of a binary outcome, which under `trials` splits a row between the two."""
    return np.array([1 - rows.y, rows.y])


def _outcome_levels(model: Model) -> Sequence[Any]:
    return ("failure", "success") if model.outcome.trials else model.outcome.levels


def _grouping(model: Model, by: str | None) -> tuple[str | None, Sequence[Any], Shares]:
    if by is not None and by != model.outcome.name:
        variable = groups_of(model, by)
        assert variable is not None
        return by, variable.levels, lambda rows: variable.codes(rows) == np.arange(len(variable.levels))[:, None]
    levels = _outcome_levels(model)
    if model.outcome.is_binary:
        return model.outcome.name, levels, outcome_shares
    return model.outcome.name if levels else None, levels, lambda rows: rows.y == np.arange(len(levels))[:, None]


@question(serves=ALSO_CORRECTED)
def describe(model: Model, by: str | None = None) -> pd.DataFrame:
    """Each variable among the rows used, overall and by a categorical outcome, or by the variable `by`.

    The index is `(variable, level, statistic)`. The first row counts the subjects. A level has `n` and `percent`; a
    number has `median`, `q1`, `q3`, `mean` and `sd`. The outcome comes last, unless it makes the groups. The columns
    are `overall`, one for each group, `missing` (the rows left out that lacked the variable) and
    `standardised_difference`: the second group less the first in pooled standard deviations, or with more groups the
    largest between any two. Under `weights` the counts are unweighted and the rest is weighted. For a Dask DataFrame
    the quartiles come from a sample of 200,000 rows, and `attrs["approximate"]` says so.

    >>> from analysis import fit
    >>> table = pd.DataFrame({"smoke": [0, 0, 1, 1], "ill": [0, 1, 0, 1], "n": [40, 10, 20, 30]})
    >>> describe(fit("ill ~ smoke", table, counts="n")).loc[("smoke", 1, "percent")].round(1).to_dict()
    {'overall': 50.0, 'ill = 0': 33.3, 'ill = 1': 75.0, 'missing': 0.0, 'standardised_difference': 0.9}
    """
    name, levels, grouped = _grouping(model, by)
    outcome, table, sampled = model.outcome, model.design.rows, all_rows_or_sample(model.design.rows)

    def shares(rows: Rows) -> Array:
        return np.vstack([np.ones(len(rows)), grouped(rows)])

    columns = [column_of(each) for each in measured(model) if each.name != name]
    if name != outcome.name:
        columns.append(Column(outcome.name, () if outcome.is_binary else outcome.levels, lambda rows: rows.y))
    everyone, *found = spreads(table, [Column("", (), lambda rows: rows.y), *columns], shares)
    labels, values = [("", "", "n")], [[*everyone.count[:, 0].round(), model.design.dropped_rows.dropped, np.nan]]
    members = shares(sampled)
    for column, spread in zip(columns, found):
        if column.name == outcome.name and outcome.is_binary:
            events = table.total(lambda rows: (shares(rows) * rows.subjects) @ outcome_shares(rows).T)
            risks = np.hstack([1 - spread.mean, spread.mean])
            column = Column(column.name, _outcome_levels(model), column.values)
            spread = Spread(risks, risks * (1 - risks), events)
        missing = _missing(model, column.name)
        for level, statistic, row, gap in _statistics(column, spread, sampled, members):
            labels.append((column.name, level, statistic))
            values.append([*row, missing, gap])
    groups = [f"{name} = {level_text(level)}" for level in levels]
    index = labelled(labels, ["variable", "level", "statistic"])
    result = pd.DataFrame(np.array(values, float), index, ["overall", *groups, "missing", "standardised_difference"])
    approximate = table.partitioned and model.design.size > SAMPLE_ROWS
    result.attrs.update(by=name, groups=dict(zip(groups, levels)), approximate=approximate)
    return result


def _missing(model: Model, name: str) -> float:
    """Rows without the variable, or where a term of it alone is undefined."""
    design = model.design
    own = [code for code, factor in design.factors.items() if factor.expression.variables == (name,)]
    sources = design.factors[name].expression.variables if name in design.factors else ()
    return sum(design.dropped_rows.missing.get(key, 0) for key in {name, *own, *sources})


def _statistics(column: Column, spread: Spread, rows: Rows, members: Array) -> Iterator[tuple[Any, str, Array, float]]:
    gaps = standardised_difference(spread.mean[1:], spread.variance[1:])
    for code, level in enumerate(column.levels):
        yield level, "n", spread.count[:, code].round(), np.nan
        yield level, "percent", 100 * spread.mean[:, code], gaps[code]
    if not column.levels:
        found = np.array([_quartiles(column.values(rows), rows, member) for member in members])
        yield from (("", name, each, np.nan) for name, each in zip(("median", "q1", "q3"), found.T))
        yield "", "mean", spread.mean[:, 0], gaps[0]
        yield "", "sd", np.sqrt(spread.variance[:, 0]), np.nan


def _quartiles(values: Array, rows: Rows, member: Array) -> Array:
    inside = np.flatnonzero(member)
    if not len(inside):
        return np.full(3, np.nan)
    share = member[inside]
    plain = is_ones(rows.weight) and (share == 1).all()
    weight, subjects = (ones(len(inside)) if plain else each[inside] * share for each in (rows.weight, rows.subjects))
    return quantiles_among(values[inside], weight, subjects, [0.5, 0.25, 0.75])
