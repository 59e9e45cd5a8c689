"""Whether predictors overlap with each other, apart from the overlap that a formula builds in.

The terms x, x² and x:z always overlap, and no comparison is the worse for it. So the inflation that matters is that of
whole variables: all the terms of one variable together, against those of the others, with interactions left out.
"""

from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.diagnostics.vif import collinearity, slope_information
from analysis.effects.arguments.variable_choice import variables
from analysis.engines.cholesky import invert
from analysis.model.model import Model
from analysis.rows.threads import computing

_TIE_DIGITS = 8  # Two terms that overlap only with each other have the same inflation, and the first is named.


class Inflation(NamedTuple):
    """The factor by which overlap widens the standard errors of the terms that these `variables` make up."""

    variables: tuple[str, ...]
    factor: float


class Overlap(NamedTuple):
    """The largest inflation among single terms, and among whole variables."""

    among_terms: Inflation
    among_variables: Inflation


def find_overlap(model: Model) -> Overlap | None:
    """None where no term has a standard error."""
    terms = [term for term in model.design.coding.terms if term]
    factors = collinearity(model)["se_inflation"].to_numpy()
    by_term = [Inflation(_variables_of(model, term), factor) for term, factor in zip(terms, factors)]
    by_term = [inflation for inflation in by_term if not np.isnan(inflation.factor)]
    if not by_term:
        return None
    with computing():
        return Overlap(_largest(by_term), _largest(_by_variable(model)))


def _largest(inflations: list[Inflation]) -> Inflation:
    return max(inflations, key=lambda inflation: round(inflation.factor, _TIE_DIGITS))


def _variables_of(model: Model, term: tuple[str, ...]) -> tuple[str, ...]:
    names = (variable.name for code in term for variable in variables(model) if code in variable.factors)
    return tuple(dict.fromkeys(names))


def _by_variable(model: Model) -> list[Inflation]:
    slopes = slope_information(model)
    columns_of: dict[tuple[str, ...], list[int]] = {}
    for term, place in model.design.coding.terms.items():
        own = np.flatnonzero((slopes.columns >= place.start) & (slopes.columns < place.stop))
        if len(own):
            columns_of.setdefault(_variables_of(model, term), []).extend(own)
    main = {names: own for names, own in columns_of.items() if not any(set(other) < set(names) for other in columns_of)}
    kept = np.concatenate(list(main.values()))
    information = slopes.information[np.ix_(kept, kept)]
    covariance = invert(information)
    return [Inflation(names, _inflation(information, covariance, np.isin(kept, own))) for names, own in main.items()]


def _inflation(information: Array, covariance: Array, is_own: Array) -> float:
    """The inflation of that combination of a variable's columns which overlaps most, whatever their coding.

    An average over the columns, as `se_inflation` is, would hide one that repeats another variable behind the rest.
    """
    block = np.ix_(is_own, is_own)
    if not np.isfinite(covariance[block]).all():
        return np.inf
    return float(np.sqrt(np.linalg.eigvals(covariance[block] @ information[block]).real.max()))


def redundant_variables(model: Model) -> set[str]:
    """The variables that have a part in some exact redundancy among the columns."""
    null_space = model.problem.rank.null
    terms = [term for term, place in model.design.coding.terms.items() if null_space[:, place].any()]
    return {name for term in terms for name in _variables_of(model, term)}
