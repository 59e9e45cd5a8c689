"""`unseen=`: rows with a level that the fit never saw, which get no prediction or the average over the known levels.

The average weights each known level by its share of the fitted subjects. Where a row has several new levels, it runs
over all their combinations, with the product of the shares.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis import limits
from analysis.arrays import Array
from analysis.design.contrasts import Factor
from analysis.design.model_design import evaluate_factors
from analysis.errors import AnalysisError
from analysis.messages import Message
from analysis.model.scoring.scoring_notes import ScoringNotes
from analysis.rows.columns import UNSEEN, Coded, Values, read_column
from analysis.rows.rows import Rows

UNSEEN_CHOICES = ("error", "missing", "average")

_ROWS_AT_ONCE = 500_000  # once they are repeated for each level


class Averaging(NamedTuple):
    """From what a function gives for some rows to values of which an average means something, and back."""

    there: Callable[[Array], Array]
    back: Callable[[Array], Array]


AS_THEY_ARE = Averaging(np.asarray, np.asarray)


def with_unseen_levels(
    factors: Mapping[str, Factor], rows: Rows, values: Callable[[Rows], Array], unseen: str, averaging: Averaging
) -> tuple[Array, ScoringNotes]:
    """The `values` of rows that may have new levels, as (values, rows). The first is NaN where there is none."""
    by_factor = {} if unseen == "error" else _unseen_rows(factors, rows)
    counts = Counter({factors[code].name: int(is_unseen.sum()) for code, is_unseen in by_factor.items()})
    notes = ScoringNotes()
    if not by_factor:
        found = values(rows)
    else:
        is_new = np.logical_or.reduce(list(by_factor.values()))
        of_known = values(rows[np.flatnonzero(~is_new)])
        found = np.full((len(of_known), len(rows)), np.nan)
        found[:, ~is_new] = of_known
        if unseen == "missing":
            notes = ScoringNotes(unscored=int(is_new.sum()), unseen=counts)
        else:
            new_rows = rows[np.flatnonzero(is_new)]
            _check_work(factors, new_rows)
            found[:, is_new] = averaging.back(_averaged(factors, new_rows, lambda each: averaging.there(values(each))))
            notes = ScoringNotes(averaged=counts)
    undetermined = int(np.isnan(found[0]).sum()) - notes.unscored
    return found, notes + ScoringNotes(unscored=undetermined, undetermined=undetermined)


def _unseen_rows(factors: Mapping[str, Factor], rows: Rows) -> dict[str, Array]:
    """For each factor that has new levels in these rows, the rows that have them."""
    if not len(rows):
        return {}
    found = {code: rows.factors[code] == UNSEEN for code, factor in factors.items() if factor.is_categorical}
    return {code: is_unseen for code, is_unseen in found.items() if is_unseen.any()}


def _check_work(factors: Mapping[str, Factor], rows: Rows) -> None:
    needed = np.ones(len(rows))
    for code, is_unseen in _unseen_rows(factors, rows).items():
        needed[is_unseen] *= len(factors[code].level_sizes)
    if needed.sum() > limits.AVERAGED_PREDICTIONS:
        raise AnalysisError(
            Message(
                '{unseen="average"} would take {needed:,.0f} predictions, and the limit is {limit:,}.',
                needed=needed.sum(),
                limit=limits.AVERAGED_PREDICTIONS,
            ),
            Message('Score fewer rows at a time, or use {unseen="missing"}.'),
        )


def _averaged(factors: Mapping[str, Factor], rows: Rows, values: Callable[[Rows], Array]) -> Array:
    """One factor is averaged here, and any others in turn."""
    unseen = _unseen_rows(factors, rows)
    if not unseen:
        return values(rows)
    code, is_unseen = next(iter(unseen.items()))
    sizes = np.array(list(factors[code].level_sizes.values()))
    of_known = _averaged(factors, rows[np.flatnonzero(~is_unseen)], values)
    result = np.empty((len(of_known), len(rows)))
    result[:, ~is_unseen] = of_known
    positions = np.flatnonzero(is_unseen)
    step = _ROWS_AT_ONCE // len(sizes)
    for start in range(0, len(positions), step):
        batch = positions[start : start + step]
        at_each_level = _averaged(factors, _at_each_level(factors, code, rows[batch]), values)
        result[:, batch] = at_each_level.reshape(len(result), len(batch), len(sizes)) @ (sizes / sizes.sum())
    return result


def _at_each_level(factors: Mapping[str, Factor], code: str, rows: Rows) -> Rows:
    """Each row once for each known level. If the factor is a column, every term that uses the column follows it."""
    levels = factors[code].levels
    repeated = rows[np.repeat(np.arange(len(rows)), len(levels))]
    positions = np.tile(np.arange(len(levels)), len(rows))
    column = factors[code].expression.column
    if column is None:
        return replace(repeated, factors=repeated.factors | {code: positions})
    variables = repeated.variables | {column: _column_of(levels, rows.variables[column])[positions]}
    users = {name: factor for name, factor in factors.items() if column in factor.expression.variables}
    evaluated = evaluate_factors(users, variables, keep_unseen=True)
    return replace(repeated, variables=variables, factors=repeated.factors | evaluated)


def _column_of(levels: tuple[Any, ...], like: Values) -> Values:
    values, _ = read_column(pd.Series(levels), "The levels")
    return replace(values, dtype=like.dtype) if isinstance(values, Coded) and isinstance(like, Coded) else values
