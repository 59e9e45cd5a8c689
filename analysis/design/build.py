"""A formula and a table to a `Design`.

Incomplete rows go first. Centres and knots are learnt from the rest; rows where a term is then undefined, such as
the logarithm of a negative number, go too, and the learning starts again. Levels come last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.dask_frames import empty_frame, is_dask
from analysis.design.contrasts import code_terms
from analysis.design.factor_levels import learn_factors
from analysis.design.formula.expressions import Expression
from analysis.design.formula.learnt_constants import Undefined, learn
from analysis.design.formula.names import resolve
from analysis.design.formula.parser import Formula
from analysis.design.model_design import Design
from analysis.design.model_frame import DroppedRows, SpecialColumns, check_columns, check_finite, read_model_frame
from analysis.errors import AnalysisError
from analysis.messages import listing
from analysis.rows.columns import Values, encode, is_missing
from analysis.rows.partitions import read_partitions
from analysis.rows.rows import Rows
from analysis.rows.summaries import level_counts
from analysis.rows.table import Local, Table, add_up


def build(
    formula: Formula,
    data: Any,
    caller: Mapping[str, Any],
    special_columns: SpecialColumns,
    reference: Mapping[str, Any],
) -> Design:
    """The design, with the outcome's raw values among the factors of its rows."""
    if not isinstance(data, pd.DataFrame) and not is_dask(data):
        raise AnalysisError(
            f"The data must be a pandas or Dask DataFrame, not {type(data).__name__}. "
            "Read a file with analysis.read_table, or convert with pd.DataFrame(data)."
        )
    extra: dict[str, Any] = {}
    header = empty_frame(data) if is_dask(data) else data
    expressions = [resolve(code, header, caller, extra) for code in [formula.outcome, *formula.factors]]
    names = list(dict.fromkeys(name for each in expressions for name in each.variables))
    used = list(dict.fromkeys([*names, *special_columns.named().values()]))
    check_columns(header, [name for name in used if name not in extra])

    def read(frame: pd.DataFrame) -> Any:
        return read_model_frame(frame, names, special_columns, expressions[0].column)

    model_frame = read_partitions(data[used], read) if is_dask(data) else Local([read(_joined(data, used, extra))])
    dropped_rows = add_up(model_frame.gather(lambda each: each.dropped_rows))
    table, expressions, dropped_rows = _evaluate(model_frame.map(lambda each: each.rows), expressions, dropped_rows)
    examples = next(filter(None, table.gather(lambda part: len(part) and _examples(part))))
    factors = learn_factors(table, expressions[1:], examples[1], reference, dropped_rows.read - dropped_rows.dropped)
    coding = code_terms(formula.terms, factors)
    clusters = (
        tuple(level_counts(table, lambda part: part.variables[str(special_columns.cluster)]))
        if special_columns.cluster
        else ()
    )

    def finish(part: Rows) -> Rows:
        if not len(part):
            return part
        coded = {code: factor.code(part.factors[code]) for code, factor in factors.items()}
        cluster = encode(part.variables[special_columns.cluster], clusters) if special_columns.cluster else None
        return replace(part, factors=part.factors | coded, cluster=cluster)

    table = table.map(finish)
    return Design(
        formula,
        expressions[0],
        factors,
        coding,
        special_columns,
        dropped_rows,
        table,
        table,
        examples[0],
        len(clusters),
    )


def _examples(part: Rows) -> tuple[dict[str, Values], dict[str, Values]]:
    nothing = np.empty(0, np.intp)
    return {name: each[nothing] for name, each in part.variables.items()}, part[nothing].factors


def _joined(data: pd.DataFrame, used: list[str], extra: dict[str, Any]) -> pd.DataFrame:
    """The data with the caller's own arrays beside them."""
    for name, values in extra.items():
        if isinstance(values, pd.Series) and not values.index.equals(data.index):
            raise AnalysisError(f"The index of {name} differs from that of the data. Add it to the data as a column.")
    return data[[name for name in used if name not in extra]].assign(**extra) if extra else data


def _evaluate(
    table: Table, expressions: list[Expression], dropped_rows: DroppedRows
) -> tuple[Table, list[Expression], DroppedRows]:
    while True:
        if dropped_rows.read == dropped_rows.dropped:
            lacking = f": values are missing in {listing(dropped_rows.missing)}" if dropped_rows.missing else ""
            raise AnalysisError(
                f"No rows are left to fit{lacking}. Check the data, or drop a variable that is mostly missing."
            )
        try:
            learnt = [learn(each, table) for each in expressions]
        except Undefined as error:
            table, lost = _keep_defined(table, [error.argument])
        else:
            table, lost = _keep_defined(table, learnt)
            settled = all(each.source == was.source for each, was in zip(learnt, expressions))
            if not lost.dropped or (settled and any(table.gather(len))):
                return table, learnt, dropped_rows + lost
        dropped_rows += lost


def _keep_defined(table: Table, expressions: Sequence[Expression]) -> tuple[Table, DroppedRows]:
    """Evaluate the expressions, and leave out the rows where one is undefined."""

    def evaluate(part: Rows) -> tuple[Rows, DroppedRows]:
        if not len(part):
            return part, DroppedRows()
        part = replace(part, factors={each.code: each.evaluate(part.variables) for each in expressions})
        derived = {each.code: part.factors[each.code] for each in expressions if each.column is None}
        for code, values in derived.items():
            check_finite(code, values, part.index)
        absent = {code: mask for code, values in derived.items() if (mask := is_missing(values)).any()}
        if not absent:
            return part, DroppedRows()
        undefined = np.logical_or.reduce(list(absent.values()))
        missing = {code: part.subjects[mask].sum() for code, mask in absent.items()}
        return part[np.flatnonzero(~undefined)], DroppedRows(0, part.subjects[undefined].sum(), missing)

    both = table.map(evaluate)
    return both.map(lambda pair: pair[0]), add_up(both.gather(lambda pair: pair[1]))
