"""Tests between nested designs on the rows of one fit.

A smaller design is a subspace of the fit's θ, described by its restriction: rows L with Lθ = 0 exactly on it. A
likelihood-ratio test refits each design. Wald and F tests need only L, and Firth's test maximises the full model's
penalised likelihood with Lθ held at zero.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.layout import Matrix, lay_out
from analysis.design.model_design import Design
from analysis.engines.coordinates import rank_of
from analysis.engines.irls import supremum
from analysis.inference.wald import denominator_df, diverges, wald
from analysis.model.estimates import p_value, single_test
from analysis.model.model import Model
from analysis.model.refitting import greatest_loglik, kept_columns
from analysis.model.requirements import LIKELIHOOD_TESTS

Test = tuple[float, int]  # a statistic and its degrees of freedom

_BELOW_ZERO = 1e-6  # a likelihood ratio that is negative by more than this shows that a fit missed its maximum


def method_of(model: Model) -> str:
    """Which test compares nested designs under this fit."""
    if not LIKELIHOOD_TESTS.are_met(model):
        return "Wald"
    if model.family.is_least_squares:
        return "F"
    return "penalised likelihood ratio" if model.options.firth else "likelihood ratio"


def one_test(model: Model, test: Test) -> pd.Series:
    result = single_test(*test, denominator_df(model))
    result.attrs["test"] = method_of(model)
    return result


def table_of_tests(model: Model, names: Sequence[str], tests: Sequence[Test]) -> pd.DataFrame:
    df_resid = denominator_df(model)
    rows = np.array([(*test, p_value(*test, df_resid)) for test in tests], dtype=float).reshape(-1, 3)
    table = pd.DataFrame(rows, pd.Index(names, name="term"), ["statistic", "df", "p_value"])
    table.attrs.update(test=method_of(model), df_resid=df_resid)
    return table


def likelihood_ratio(larger: float, smaller: float, df: int) -> Test:
    statistic = 2 * (larger - smaller)
    sound = df > 0 and statistic > -_BELOW_ZERO * (1 + 1e-5 * abs(larger))
    return (max(statistic, 0.0) if sound else np.nan), df


def _spanning(model: Model, design: Design) -> Array | None:
    """Independent combinations of the fit's columns that span the design's; None if there are none that do."""
    width, extra = len(model.design.coding.names), len(design.coding.names)
    if not extra:
        return np.empty((0, width))
    layout = lay_out(model.design.coding.subterms + design.coding.subterms)
    matrix, own = Matrix(design.distinct, layout, design.distinct_size), np.arange(width, width + extra)
    joint = rank_of(matrix)
    if (joint.kept >= width).any():
        return None
    null = joint.null[-extra:]
    columns, rank = -null[:, :width] / null[:, width:].diagonal()[:, None], rank_of(matrix, own)
    independent = [
        rank.orthogonalised_columns[j] @ columns if j in rank.orthogonalised_columns else columns[j] for j in rank.kept
    ]
    return np.reshape(independent, (-1, width))


def restriction(model: Model, design: Design) -> Array | None:
    """Independent rows L such that Lθ = 0 exactly where θ lies in the design. None if it is not nested in the fit."""
    problem, width = model.problem, len(model.design.coding.names)
    if design is model.design:
        return np.empty((0, problem.size))
    if (columns := kept_columns(model, design)) is not None:
        dropped = np.flatnonzero(~np.isin(problem.basis.places % width, columns))
        return (dropped[:, None] == np.arange(problem.size)) * 1.0
    if (span := _spanning(model, design)) is None:
        return None
    beta = model.family.parameters.directions(np.vstack([span, problem.rank.null]) if problem.target.ridge else span)
    if model.family.is_ordinal:  # the intercept moves all thresholds together, and each is free besides
        later = width * np.arange(2, problem.family.n_predictors)
        beta = np.vstack([beta, later[:, None] == np.arange(problem.basis.size)])
    axes = np.linalg.qr((problem.basis.contract(beta) * problem.scale).T, mode="complete").Q
    return axes[:, len(beta) :].T * problem.scale


def _penalised_maximum(model: Model, constraints: Array) -> float:
    if not len(constraints):
        return model.source.solution.value
    toward = constraints @ model.source.solution.inverse
    for theta in (model.theta, model.problem.start):
        value = supremum(
            model.problem, theta - np.linalg.solve(toward @ constraints.T, constraints @ theta) @ toward, constraints
        )
        if np.isfinite(value):
            break
    return value


def _wald_between(model: Model, smaller: Array, larger: Array) -> Test:
    """Test the part of the smaller design's restriction that is uncorrelated with the larger's, as R's car does."""
    theta, tested = model.theta, smaller
    if len(larger):
        outer, spent = wald(model, larger @ theta, larger, each_outcome=True)
        if np.isnan(outer) or diverges(model, smaller):
            return np.nan, wald(model, smaller @ theta, smaller, each_outcome=True)[1] - spent
        metric = model.source.solution.inverse if not model.family.has_joint_likelihood else model.covariance.matrix
        errors = np.sqrt(((smaller @ metric) * smaller).sum(axis=1))
        scaled = smaller / np.where(errors > 0, errors, 1)[:, None]
        tested = np.linalg.qr(scaled @ metric @ larger.T, mode="complete").Q[:, len(larger) :].T @ scaled
    return wald(model, tested @ theta, tested, each_outcome=True)


def tester(model: Model) -> Callable[[Design, Design], Test]:
    """A function that tests a smaller design against a larger, both within the fit. Each design is fitted once."""
    method = method_of(model)

    @cache
    def constraints(design: Design) -> Array | None:
        return restriction(model, design)

    @cache
    def maximum(design: Design) -> tuple[float, int]:
        """The greatest likelihood, and the parameters spent on it."""
        size = model.problem.size
        if design is model.design:
            return (model.source.solution.value if model.maximum.converged else np.nan), size
        if model.options.firth:
            rows = constraints(design)
            return (np.nan, size) if rows is None else (_penalised_maximum(model, rows), size - len(rows))
        return greatest_loglik(model, design)

    def test(smaller: Design, larger: Design) -> Test:
        if method.endswith("likelihood ratio"):
            (low, fewer), (high, more) = maximum(smaller), maximum(larger)
            return likelihood_ratio(high, low, more - fewer)
        within, outer = constraints(smaller), constraints(larger)
        return (np.nan, 0) if within is None or outer is None else _wald_between(model, within, outer)

    return test
