"""Whether two fits rest on the very same rows, and the design of one laid on the rows of the other."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.design.contrasts import Factor
from analysis.design.model_design import Design
from analysis.errors import AnalysisError
from analysis.model.model import Model
from analysis.model.outcome import Outcome
from analysis.rows.columns import Coded, Values, as_coded, encode
from analysis.rows.partitions import Partitions
from analysis.rows.rows import Rows, is_ones
from analysis.rows.table import Local, Table


def _in_order_of(rows: Rows, other: Rows) -> tuple[Rows, Rows]:
    """Both, with the first in the second's order if it has the same labels in another."""
    if len(rows) != len(other) or rows.index is None or other.index is None or rows.index.equals(other.index):
        return rows, other
    if rows.index.is_unique and rows.index.nlevels == other.index.nlevels:
        places = rows.index.get_indexer(other.index)
        if places.min() >= 0:
            return rows[places], other
    return rows, other


def _zipped(first: Table, second: Table) -> Table | None:
    """A table of pairs of parts; None if the two are not split alike."""
    left, right = first.parts, second.parts
    if len(left) != len(right):
        return None
    if isinstance(first, Local) and isinstance(second, Local):
        return Local(list(map(_in_order_of, left, right)), second.partitioned)
    import dask

    left, right = ([dask.delayed(part, traverse=False) for part in parts] for parts in (left, right))
    return Partitions(list(map(dask.delayed(_in_order_of), left, right)))


def _same(first: Values | None, second: Values | None) -> bool:
    if first is None or second is None:
        return first is second
    if isinstance(first, Coded) or isinstance(second, Coded):
        second = as_coded(second)
        return np.array_equal(encode(first, second.levels), second.codes)
    return (is_ones(first) and is_ones(second)) or np.array_equal(first, second)


def _outcome_values(outcome: Outcome, y: Any) -> Values:
    plain = not outcome.levels or outcome.levels == tuple(range(len(outcome.levels)))
    return y if plain else Coded(y.astype(np.intp), outcome.levels)


def _renumbered(index: Any) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def same_rows(first: Model, second: Model, names: tuple[str, str]) -> Table:
    """The rows of two fits side by side. It is an error if they differ in labels, outcome or weights."""
    outcomes, whole = (
        (first.outcome, second.outcome),
        [not each.design.dropped_rows.dropped for each in (first, second)],
    )

    def difference(pair: tuple[Rows, Rows]) -> str | None:
        one, other = pair
        if len(one) != len(other):
            return "rows"
        if not len(one):
            return None
        labelled = one.index.equals(other.index)  # type: ignore[union-attr]
        # After reset_index the labels say nothing, and the values must speak for the rows.
        if not labelled and not any(kept and _renumbered(rows.index) for kept, rows in zip(whole, pair)):
            return "rows"
        if not _same(*(_outcome_values(outcome, rows.y) for outcome, rows in zip(outcomes, pair))):
            return "outcome" if labelled and outcomes[0].code != outcomes[1].code else "rows"
        if not labelled and not all(
            _same(one.variables[name], other.variables[name]) for name in one.variables.keys() & other.variables.keys()
        ):
            return "rows"
        return None if _same(one.weight, other.weight) else "weights"

    pairs = _zipped(first.design.rows, second.design.rows)
    found = "rows" if pairs is None else next(filter(None, pairs.gather(difference)), None)
    if pairs is not None and found is None:
        return pairs
    both = f"{names[0]} and {names[1]}"
    if found == "outcome":
        raise AnalysisError(
            f"{both} have different outcomes, {first.outcome.name!r} and {second.outcome.name!r}, so their "
            "likelihoods cannot be compared. Fit both to the same outcome."
        )
    if found == "weights":
        raise AnalysisError(f"{both} weigh their rows differently. Give both the same counts=, trials= and weights=.")
    sizes = f"{first.nobs:,} and {second.nobs:,} observations"
    if first.nobs == second.nobs:
        sizes = f"{first.nobs:,} observations each, but not the same ones"
    raise AnalysisError(
        f"{both} were not fitted to the same rows ({sizes}), so their likelihoods cannot be compared. Missing values "
        "are the usual cause: fit both to one table, such as data.dropna(subset=[every column that either uses])."
    )


def same_offset(pairs: Table) -> bool:
    return all(pairs.gather(lambda pair: not len(pair[0]) or _same(pair[0].offset, pair[1].offset)))


def has_own_matrix(factor: Factor) -> bool:
    """Whether the user gave the contrast matrix, which need not leave every level free."""
    return isinstance(getattr(factor.contrast, "matrix", factor.contrast), np.ndarray)


def transplant(design: Design, onto: Design, pairs: Table) -> Design:
    """`design` on the rows of `onto`, sharing those factors that the two have in common."""
    alike = [
        code
        for code, factor in design.factors.items()
        if code in onto.factors and factor.levels == onto.factors[code].levels and not has_own_matrix(factor)
    ]
    differing = pairs.gather(
        lambda pair: [code for code in alike if len(pair[0]) and not _same(*(rows.factors[code] for rows in pair))]
    )
    shared = set(alike).difference(*differing)
    codes = {code: code if code in shared else f"other {code}" for code in design.factors}
    added = {codes[code]: factor for code, factor in design.factors.items() if code not in shared}
    if added:

        def join(pair: tuple[Rows, Rows]) -> Rows:
            own = {codes[code]: values for code, values in pair[0].factors.items() if codes.get(code, code) != code}
            return replace(pair[1], factors=pair[1].factors | own)

        rows = pairs.map(join)
        onto = replace(onto, factors=onto.factors | added, rows=rows, distinct=rows)
    return onto.with_terms([tuple(codes[code] for code in term) for term in design.coding.terms])
