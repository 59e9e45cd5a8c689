"""Whether each factor is numeric or categorical, its levels, and the refusal of levels that make no sense."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.design.contrasts import Factor, choose_contrast
from analysis.design.formula.expressions import Expression
from analysis.errors import AnalysisError, suggestion
from analysis.messages import listing
from analysis.rows.columns import Coded, Values, as_coded, find_level
from analysis.rows.summaries import level_counts
from analysis.rows.table import Table

_IDENTIFIER_SHARE = 0.9  # levels for each subject from which a factor is taken for an identifier
_FEW_LEVELS = 10  # up to here a factor is never refused for what its levels look like


def learn_factors(
    table: Table, expressions: list[Expression], examples: dict[str, Values], reference: Mapping[str, Any], size: float
) -> dict[str, Factor]:
    factors = {each.code: _learn_factor(table, each, examples[each.code], reference, size) for each in expressions}
    categorical = [factor.name for factor in factors.values() if factor.is_categorical]
    for name in reference:
        if name not in categorical:
            numeric = any(name in each.variables for each in expressions)
            remedy = f" Write C({name}) to treat its values as levels." if numeric else suggestion(name, categorical)
            known = f" Its factors are {listing(categorical)}." if categorical else ""
            raise AnalysisError(f"reference= names {name!r}, which is not a factor of the model.{remedy}{known}")
    return factors


def _learn_factor(
    table: Table, expression: Expression, example: Values, reference: Mapping[str, Any], size: float
) -> Factor:
    code, name = expression.code, expression.column or expression.code
    if not isinstance(example, Coded):
        if example.dtype.kind in "Mm" and not expression.categorical:
            raise AnalysisError(_date_message(name, code, example.dtype.kind))
        if example.dtype.kind != "b" and not expression.categorical:
            return Factor(expression, width=1 if example.ndim == 1 else example.shape[1])
        if example.ndim > 1:
            raise AnalysisError(f"The term {code} has several columns, so it cannot be a factor. Remove C().")
    counts = level_counts(table, lambda part: part.factors[code] if len(part) else example)
    declared = expression.levels or (example.levels if isinstance(example, Coded) else tuple(counts))
    if expression.levels is not None:
        if unlisted := [level for level in counts if level not in set(declared)]:
            raise AnalysisError(f"{name!r} has {listing(unlisted)}, which levels= in {code} omits. Add them there.")
        counts = {level: counts[level] for level in declared if level in counts}
    levels = tuple(counts)
    _check_levels(name, levels, size, deliberate=expression.categorical or as_coded(example).dtype is not None)
    chosen = find_level(levels, reference[name], "reference=", name) if name in reference else None
    return Factor(expression, counts, choose_contrast(expression, levels, declared, chosen))


def _date_message(name: str, code: str, kind: str) -> str:
    if kind == "m":
        return f"{name!r} holds durations, which have no single unit. Derive a number, such as I({code}.dt.days)."
    return (
        f"{name!r} holds dates, which cannot be a predictor as they are. Derive a number, such as "
        f"I(({code} - {code}.min()).dt.days) for days since the first, or a period, such as C({code}.dt.year) "
        f"or C({code}.dt.month)."
    )


def _check_levels(name: str, levels: tuple[Any, ...], size: float, *, deliberate: bool) -> None:
    if len(levels) == 1:
        raise AnalysisError(
            f"{name!r} has the single level {listing(levels)} in the rows used, so there is nothing to compare. "
            "Remove it from the formula, or use rows in which it varies."
        )
    if len(levels) > _FEW_LEVELS and not deliberate:
        check_not_numbers(name, levels, f"write C({name}) if they are codes")
    if len(levels) >= max(_FEW_LEVELS, _IDENTIFIER_SHARE * size):
        raise AnalysisError(
            f"{name!r} has {len(levels):,} levels in {size:,.0f} rows, so it looks like an identifier and would fit "
            "every row exactly. Remove it from the formula, group its levels, or pass it as cluster=."
        )
    if len(set(map(str, levels))) < len(levels):
        raise AnalysisError(f"{name!r} holds the same values both as numbers and as text. Convert it to one type.")


def check_not_numbers(name: str, levels: Sequence[Any], otherwise: str) -> None:
    """Refuse a column of many numbers that was stored as text, usually because of a few stray words."""
    some = levels[:: max(1, len(levels) // 20)]
    if sum(str(level).strip().lstrip("+-")[:1].isdigit() for level in some) < len(some) / 2:
        return
    numeric = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna().to_numpy()
    if numeric.mean() >= 0.8:
        words = [level for level, is_number in zip(levels, numeric) if not is_number]
        cause = f"because of {listing(words)}" if words else "stored as text"
        raise AnalysisError(
            f"{name!r} holds numbers, but {cause} it would become {len(levels):,} categories. Convert it with "
            f"pd.to_numeric(…, errors='coerce'), name the words in na_values=, or {otherwise}."
        )
