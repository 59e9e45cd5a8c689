"""The design of a survey: strata, and the primary units that were drawn within each.

A unit is the rows of one stratum that share a value of `cluster=`, so labels may repeat between strata. Without that
column, each copy of each row is a unit.

The number of units drawn in a stratum is counted over the whole table. A row that is incomplete, has no weight or
lies outside the domain adds nothing to an estimate, but that it was drawn is part of the estimate's variance.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.model_frame import DroppedRows, SpecialColumns
from analysis.errors import AnalysisError
from analysis.messages import Message, Option, Plural
from analysis.rows.columns import Coded, as_coded, encode
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts, tally
from analysis.rows.table import Table, add_up


@dataclass(frozen=True, eq=False)
class Survey:
    """The strata that hold an analysed row. `Rows.stratum` is a position among them."""

    strata: tuple[Any, ...]
    drawn: Array  # the units of each stratum, in the whole table
    units: float  # those that hold an analysed row
    stratum_of_cluster: Array | None  # None where the rows are the units

    @property
    def df(self) -> float:
        """The design's degrees of freedom."""
        return self.units - len(self.strata)

    @property
    def lonely_strata(self) -> list[Any]:
        """Those in which a single unit was drawn."""
        return [self.strata[position] for position in np.flatnonzero(self.drawn == 1)]


class CodedSurvey(NamedTuple):
    """Rows with the codes of their strata and clusters, the number of clusters or 0, and the survey."""

    table: Table
    clusters: int
    survey: Survey


def design_columns(columns: SpecialColumns) -> SpecialColumns:
    """The columns that say which units were drawn."""
    return SpecialColumns(counts=columns.counts, cluster=columns.cluster, strata=columns.strata)


def refuse_unplaced_rows(columns: SpecialColumns, dropped_rows: DroppedRows) -> None:
    """Refuse a row without a stratum or a unit. Unlike another incomplete row, it cannot stay in the design."""
    for role in ("strata", "cluster"):
        name = getattr(columns, role)
        if name in dropped_rows.missing:
            cause = Plural(
                "Column {name!r}, given as {option}, is missing in {count:,.0f} row.",
                "Column {name!r}, given as {option}, is missing in {count:,.0f} rows.",
                count=dropped_rows.missing[name],
                name=name,
                option=Option(role),
            )
            remedy = Message(
                "Every row of a survey needs its stratum and its unit, even one that is not analysed. Fill them in, or "
                "remove from the data the rows that are no part of the survey."
            )
            raise AnalysisError(cause, remedy)


def code_survey(analysed: Table, whole: Table, columns: SpecialColumns) -> CodedSurvey:
    """The survey of the `analysed` rows, which are some or all of the `whole` table's."""
    units = _count_units(analysed, columns)
    drawn = units if whole is analysed else _count_units(whole, columns)
    strata = tuple(units.by_stratum)
    position = {stratum: code for code, stratum in enumerate(strata)}
    stratum_of_cluster = np.array([position[stratum] for stratum, _ in units.clusters]) if columns.cluster else None
    survey = Survey(
        strata=strata,
        drawn=np.array([drawn.by_stratum[stratum] for stratum in strata], float),
        units=sum(units.by_stratum.values()),
        stratum_of_cluster=stratum_of_cluster,
    )
    _check_degrees_of_freedom(survey, columns)

    def with_codes(part: Rows) -> Rows:
        if not len(part):
            return part
        if stratum_of_cluster is None:
            return replace(part, stratum=encode(_labels(part, columns.strata), strata))
        cluster = encode(_nested_clusters(part, columns), units.clusters)
        return replace(part, cluster=cluster, stratum=stratum_of_cluster[cluster])

    return CodedSurvey(analysed.map(with_codes), len(units.clusters), survey)


class _Units(NamedTuple):
    by_stratum: Mapping[Any, float]  # how many there are in each
    clusters: tuple[tuple[Any, Any], ...]  # the labels of each one's stratum and of itself


def _count_units(table: Table, columns: SpecialColumns) -> _Units:
    if columns.cluster:
        clusters = tuple(level_counts(table, lambda part: _nested_clusters(part, columns)))
        return _Units(Counter(stratum for stratum, _ in clusters), clusters)

    def copies_by_stratum(part: Rows) -> dict[Any, float]:
        strata = _labels(part, columns.strata)
        copies = tally(strata.codes, part.count, len(strata.levels))
        return {stratum: count for stratum, count in zip(strata.levels, copies.tolist()) if count}

    return _Units(add_up(table.gather(copies_by_stratum)), ())


def _labels(rows: Rows, column: str | None) -> Coded:
    assert column is not None
    return as_coded(rows.variables[column])


def _nested_clusters(rows: Rows, columns: SpecialColumns) -> Coded:
    """Each row's unit, whose label is the pair of its stratum's and its own."""
    strata = _labels(rows, columns.strata)
    clusters = _labels(rows, columns.cluster)
    width = len(clusters.levels)
    codes, pairs = pd.factorize(strata.codes.astype(np.int64) * width + clusters.codes, sort=True)
    return Coded(codes, tuple((strata.levels[pair // width], clusters.levels[pair % width]) for pair in pairs.tolist()))


def _check_degrees_of_freedom(survey: Survey, columns: SpecialColumns) -> None:
    if survey.df > 0:
        return
    cause = Message(
        "The survey has no degrees of freedom left: no stratum of {option} has more than one unit with an analysed "
        "row.",
        option=Option("strata", columns.strata),
    )
    remedy = Message(
        "Check that {strata=} names the strata and {cluster=} the units within them. If they do, merge similar strata, "
        "or analyse more of the rows."
    )
    raise AnalysisError(cause, remedy)
