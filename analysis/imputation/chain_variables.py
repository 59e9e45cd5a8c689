"""The variables of the chain, and the columns by which each predicts the others.

A variable is held as a code for each row, which is the position of its value among the distinct ones that were observed
in the analysed rows. A factor predicts by its indicators. A number predicts by its normal score, the quantile of the
normal distribution at its rank, so that neither skewness nor an outlier distorts a regression.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Array
from analysis.design.contrasts import Piece
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.imputation.gaps import Gaps
from analysis.messages import Message
from analysis.rows.columns import MISSING, Coded, Values, as_coded

_FEW_LEVELS = 10  # Up to here, a column is never taken for an identifier.
_IDENTIFIER_SHARE = 0.5  # levels for each observed value, from which a factor can say nothing about another row
_LEAST_COUNTED_ROWS = 30  # Fewer whole numbers than this may run on without a gap by chance.
_ROWS_FOR_INDICATOR = 30  # Smaller strata, on average, enter by their means, as clusters do.


class PredictorColumn(NamedTuple):
    """A factor of the chain's regressions, and its value in each row."""

    piece: Piece
    values: Array


@dataclass(frozen=True, eq=False)
class ChainVariable:
    """The chain changes the `codes` at the `gaps`, which are positions among its rows.

    `distinct` holds the value of each code, and `donors` a row of the user's table that has it.
    """

    name: str
    codes: Array
    gaps: Array
    distinct: Values
    donors: Array
    scores: Array
    has_levels: bool

    @property
    def is_ordered(self) -> bool:
        distinct = self.distinct
        return isinstance(distinct, Coded) and distinct.dtype is not None and bool(distinct.dtype.ordered)

    @cached_property
    def piece(self) -> Piece:
        key = f"{self.name} as a predictor"
        return _indicators(key, len(self.distinct)) if self.has_levels else Piece(key, 1)

    def as_predictor(self, codes: Array) -> Array:
        return codes if self.has_levels else self.scores[codes]


def _indicators(key: str, levels: int) -> Piece:
    return Piece(key, levels - 1, np.eye(levels)[:, 1:])


def helping_rows(gaps: Gaps, design: Design, analysed: Array) -> Array:
    """The rows without an outcome, but for those with a level that no analysed row has."""
    rows = gaps.without_outcome
    for name in (*gaps.predictors, *gaps.auxiliary):
        if len(rows) and _is_factor(gaps, design, name):
            codes = as_coded(gaps.values[name]).codes
            rows = rows[gaps.is_missing[name][rows] | np.isin(codes[rows], codes[gaps.having(name, analysed)])]
    return rows


def _is_factor(gaps: Gaps, design: Design, name: str) -> bool:
    if name in design.variables:
        return bool(design.variables[name].levels)
    return isinstance(gaps.values[name], Coded)


def read_variable(gaps: Gaps, design: Design, name: str, rows: Array, analysed: Array) -> ChainVariable:
    """The variable in the chain's `rows`, with `MISSING` as the code in its gaps."""
    values = gaps.values[name]
    sortable = values.codes if isinstance(values, Coded) else values
    observed = gaps.having(name, analysed)
    distinct, first, sizes = np.unique(sortable[observed], return_index=True, return_counts=True)
    if name in gaps.auxiliary:
        _refuse_identifier(name, values, distinct, len(observed))
    is_missing = gaps.is_missing[name][rows]
    # A number that only a helping row has is taken for the next that was analysed.
    codes = np.searchsorted(distinct, sortable[rows]).clip(max=len(distinct) - 1)
    mid_ranks = (np.cumsum(sizes) - sizes / 2) / len(observed)
    return ChainVariable(
        name=name,
        codes=np.where(is_missing, MISSING, codes),
        gaps=np.flatnonzero(is_missing),
        distinct=values[observed[first]],
        donors=observed[first],
        scores=special.ndtri(mid_ranks),
        has_levels=len(distinct) == 2 or (len(distinct) > 2 and _is_factor(gaps, design, name)),
    )


def _refuse_identifier(name: str, values: Values, distinct: Array, observed: int) -> None:
    """Refuse text that is mostly unique, and whole numbers that count the rows."""
    if isinstance(values, Coded):
        is_identifier = len(distinct) > max(_FEW_LEVELS, _IDENTIFIER_SHARE * observed)
    elif values.dtype.kind in "iuf" and len(distinct) == observed >= _LEAST_COUNTED_ROWS:
        steps = np.diff(distinct)
        is_identifier = bool((distinct == np.floor(distinct)).all() and np.median(steps) == 1)
    else:
        is_identifier = False
    if is_identifier:
        cause = Message(
            "{name!r} has {distinct:,} different values in {rows:,} rows, so it looks like an identifier, which says "
            "nothing about a missing value.",
            name=name,
            distinct=len(distinct),
            rows=observed,
        )
        raise AnalysisError(cause, Message("Remove it from {auxiliary=}. If it names groups, pass it as {cluster=}."))


def design_predictors(
    gaps: Gaps, design: Design, rows: Array, incomplete: Sequence[ChainVariable], *, time_ends_at_event: bool
) -> Iterator[PredictorColumn]:
    """What the weights, times, strata and clusters say about the `incomplete` variables.

    Where the `time_ends_at_event` it is a part of the outcome, and informs the draws through the likelihood alone.
    """
    columns = design.special_columns
    for name in (columns.weights, columns.trials, columns.offset, None if time_ends_at_event else columns.time):
        if name is not None:
            _, codes, sizes = np.unique(np.asarray(gaps.values[name])[rows], return_inverse=True, return_counts=True)
            scores = special.ndtri((np.cumsum(sizes) - sizes / 2) / len(rows))
            yield PredictorColumn(Piece(f"{name} of the design", 1), scores[codes])

    groups = np.zeros(len(rows), np.intp)
    for name in (columns.strata, columns.cluster):  # The labels of clusters may repeat between strata.
        if name is None:
            continue
        labels = as_coded(gaps.values[name][rows])
        found, groups = np.unique(groups * len(labels.levels) + labels.codes, return_inverse=True)
        if name == columns.strata and 1 < len(found) <= len(rows) / _ROWS_FOR_INDICATOR:
            yield PredictorColumn(_indicators(f"{name} of the design", len(found)), groups)
            continue
        for variable in incomplete:
            for place, means in enumerate(_means_of_others(variable, groups)):
                yield PredictorColumn(Piece(f"mean {place} of {variable.name} by {name}", 1), means)


def _means_of_others(variable: ChainVariable, groups: Array) -> Iterator[Array]:
    """For a number, or each level but the first: its centred mean in the other observed rows of the row's group."""
    is_observed = variable.codes != MISSING
    others = np.bincount(groups, is_observed)[groups] - is_observed
    columns = [variable.scores[variable.codes]]
    if variable.has_levels and not variable.is_ordered:
        columns = [variable.codes == code for code in range(1, len(variable.distinct))]
    for column in columns:
        centred = np.where(is_observed, column - column[is_observed].mean(), 0.0)
        yield (np.bincount(groups, centred)[groups] - centred) / np.maximum(others, 1)
