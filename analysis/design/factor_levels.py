"""Whether each factor is numeric or categorical, its levels, and the refusal of levels that make no sense."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.design.contrasts import Factor
from analysis.design.formula.expansion import Nesting
from analysis.design.formula.expressions import Expression
from analysis.design.formula.quoting import quote_name
from analysis.design.model_frame import DroppedRows
from analysis.design.schemes import check_order_is_meant, fit_to_levels, with_reference
from analysis.errors import AnalysisError, suggestion
from analysis.messages import ByInterface, Joined, Message, Option, Text, listing
from analysis.rows.columns import Coded, Values, find_level
from analysis.rows.summaries import level_counts
from analysis.rows.table import Table

_IDENTIFIER_SHARE = 0.9  # levels for each subject from which a factor is taken for an identifier
_FEW_LEVELS = 10  # up to here a factor is never refused for what its levels look like
_NUMERIC_SHARE = 0.8  # of the levels, that must read as numbers for the column to be taken for a numeric one
_GLANCE = 20  # levels that are looked at before all are parsed as numbers


def learn_factors(
    table: Table,
    expressions: list[Expression],
    examples: Mapping[str, Values],
    reference: Mapping[str, Any],
    dropped_rows: DroppedRows,
) -> dict[str, Factor]:
    """The factor of each expression. `examples` holds an empty column of each, to show its type."""
    factors = {}
    for expression in expressions:
        example = examples[expression.code]
        if _is_categorical(expression, example):
            factors[expression.code] = _learn_levels(table, expression, example, reference, dropped_rows)
        else:
            factors[expression.code] = Factor(expression, width=_width(example))
    _check_reference(reference, factors)
    return factors


def _width(example: Values) -> int:
    return 1 if isinstance(example, Coded) or example.ndim == 1 else example.shape[1]


def _is_categorical(expression: Expression, example: Values) -> bool:
    if isinstance(example, Coded):
        return True
    if example.dtype.kind in "Mm" and not expression.categorical:
        raise _needs_a_number(expression, example.dtype.kind)
    is_categorical = expression.categorical or example.dtype.kind == "b"
    if is_categorical and example.ndim > 1:
        raise AnalysisError(f"The term {expression.code} has several columns, so it cannot be a factor.", "Remove C().")
    return is_categorical


def _needs_a_number(expression: Expression, kind: str) -> AnalysisError:
    name = expression.column or expression.code
    code = expression.written
    if kind == "m":
        return AnalysisError(
            f"{name!r} holds durations, which have no single unit.", f"Derive a number, such as I({code}.dt.days)."
        )
    return AnalysisError(
        f"{name!r} holds dates, which cannot be a predictor as they are.",
        f"Derive a number, such as I(({code} - {code}.min()).dt.days) for days since the first, or a period, such as "
        f"C({code}.dt.year) or C({code}.dt.month).",
    )


def _learn_levels(
    table: Table, expression: Expression, example: Values, reference: Mapping[str, Any], dropped_rows: DroppedRows
) -> Factor:
    code = expression.code
    name = expression.column or code
    sizes = level_counts(table, lambda part: part.factors[code] if len(part) else example)
    if expression.levels is not None:
        sizes = _in_listed_order(sizes, expression.levels, name, code)
    levels = tuple(sizes)
    dtype = example.dtype if isinstance(example, Coded) else None  # that of a pandas Categorical
    if len(levels) > _FEW_LEVELS and dtype is None and not expression.categorical:
        check_not_numbers(name, levels, f"write C({expression.written}) if they are codes")
    _check_levels(name, code, levels, dropped_rows)
    if expression.levels is None and not (dtype is not None and dtype.ordered):
        check_order_is_meant(expression.contrast, code, levels)
    declared = expression.levels or (example.levels if isinstance(example, Coded) else levels)
    contrast = fit_to_levels(expression.contrast, code, levels, declared)
    if name in reference:
        contrast = with_reference(contrast, code, find_level(levels, reference[name], Option("reference"), name))
    return Factor(expression, sizes, contrast)


def _in_listed_order(sizes: dict[Any, float], listed: tuple[Any, ...], name: str, code: str) -> dict[Any, float]:
    known = set(listed)
    omitted = [level for level in sizes if level not in known]
    if omitted:
        raise AnalysisError(f"{name!r} has {listing(omitted)}, which levels= in {code} omits.", "Add them there.")
    return {level: sizes[level] for level in listed if level in sizes}


class SingleLevel(AnalysisError):
    """A factor is constant in the rows given, as it may well be in a fold of a cross-validation."""

    code: str  # of the factor
    name: str  # by which `reference=` knows it


def _check_levels(name: str, code: str, levels: tuple[Any, ...], dropped_rows: DroppedRows) -> None:
    if len(levels) == 1:
        cause = f"{name!r} has the single level {listing(levels)} in the rows used, so there is nothing to compare."
        if name in dropped_rows.missing:
            raise AnalysisError(
                cause, "Rows in which it is blank or missing were left out. If that means 'no', fill them in."
            )
        error = SingleLevel(cause, "Remove it from the formula, or use rows in which it varies.")
        error.code = code
        error.name = name
        raise error
    subjects = dropped_rows.read - dropped_rows.dropped
    if len(levels) >= max(_FEW_LEVELS, _IDENTIFIER_SHARE * subjects):
        raise AnalysisError(
            f"{name!r} has {len(levels):,} levels in {subjects:,.0f} rows, so it looks like an identifier and would "
            "fit every row exactly.",
            Message("Remove it from the formula, group its levels, or pass it as {cluster=}."),
        )
    if len(set(map(str, levels))) < len(levels):
        raise AnalysisError(f"{name!r} holds the same values both as numbers and as text.", "Convert it to one type.")


def check_not_numbers(name: str, levels: Sequence[Any], otherwise: Text) -> None:
    """Refuse a column of many numbers that was stored as text, usually because of a few stray words.

    `otherwise` is the clause that says what to do if the values really are categories.
    """
    some = levels[:: max(1, len(levels) // _GLANCE)]
    begin_with_digit = sum(str(level).strip().lstrip("+-")[:1].isdigit() for level in some)
    if begin_with_digit < len(some) / 2:
        return
    is_number = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna().to_numpy()
    if is_number.mean() < _NUMERIC_SHARE:
        return
    words = [level for level, numeric in zip(levels, is_number) if not numeric]
    if words:
        cause = f"{name!r} holds numbers, but because of {listing(words)} it would become {len(levels):,} categories."
    else:
        cause = f"{name!r} holds numbers, but stored as text it would become {len(levels):,} categories."
    raise AnalysisError(
        cause,
        ByInterface(
            Message(
                "Convert it with pd.to_numeric(…, errors='coerce'), name the words in {na_values=}, or {otherwise}.",
                otherwise=otherwise,
            ),
            Message("Correct the file, name the words in {na_values=}, or {otherwise}.", otherwise=otherwise),
        ),
    )


def _check_reference(reference: Mapping[str, Any], factors: Mapping[str, Factor]) -> None:
    categorical = [factor.name for factor in factors.values() if factor.is_categorical]
    for name in reference:
        if name in categorical:
            continue
        if any(name in factor.expression.variables for factor in factors.values()):
            remedy = f"Write C({quote_name(name)}) to treat its values as levels."
        else:
            remedy = suggestion(name, categorical).strip()
        known = f"Its factors are {listing(categorical)}." if categorical else None
        raise AnalysisError(
            Message("{reference=} names {name!r}, which is not a factor of the model.", name=name),
            Joined([remedy, known]),
        )


def check_nesting(nesting: Nesting, factors: Mapping[str, Factor], table: Table) -> None:
    """Refuse weight / height. Nothing can be nested within a measurement, so its author means a ratio."""
    for code in nesting.outer:
        factor = factors.get(code)
        if factor is None or factor.is_categorical or factor.width > 1 or _has_two_values(code, table):
            continue
        raise AnalysisError(
            f"In {nesting.typed}, / does not divide: it nests terms within the levels of {code}, which is a number.",
            f"For the ratio, write I({nesting.typed}). If the numbers are codes, write C({factor.expression.written}).",
        )


def _has_two_values(code: str, table: Table) -> bool:
    return bool(level_counts(table, lambda part: part.factors[code] if len(part) else part.weight, most=2))
