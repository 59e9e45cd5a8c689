"""The covariance of θ: the inverse information, or a sandwich as in R's package of that name."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Matrix
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.design.model_design import Design
from analysis.engines.irls import Solution
from analysis.engines.likelihood import BlockLikelihood
from analysis.engines.maximum import Boundary
from analysis.engines.problem import Problem
from analysis.errors import AnalysisError
from analysis.model.totals import Totals
from analysis.rows.rows import Rows

FULL_LEVERAGE = 1 - 1e-9
DEGENERATE = 1e-12  # a robust variance, against the model-based one, that rounding can explain


def _quadratic(jacobian: Array, matrix: Array) -> Array:
    return np.einsum("sj,sj->s", jacobian @ matrix, jacobian)


@dataclass(frozen=True, eq=False)
class Covariance:
    """`kind` is "model", "HC0" to "HC3" or "cluster". `df` belongs to t, and is infinite for the normal.

    `dispersion` is the gaussian residual variance. A function of θ that moves along the `unknown` direction
    has no standard error, and neither has one that a boundary holds still. A sandwich keeps the `model_based`
    matrix, against which it can tell a variance that is only rounding.
    """

    matrix: Array
    kind: str
    df: float
    dispersion: float = 1.0
    unknown: Array | None = None
    boundary: Boundary | None = None
    model_based: Array | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the standard error of each entry of θ is simply the root of its diagonal entry."""
        vanishing = self.model_based is not None and self.matrix.diagonal() < DEGENERATE * self.model_based.diagonal()
        return self.boundary is None and self.unknown is None and not np.any(vanishing)

    @property
    def is_robust(self) -> bool:
        """Whether the errors come from the residuals, and do not trust the model's own variance."""
        return self.kind != "model"

    def degrees_of_freedom(self, jacobian: Array) -> Array:
        """Those of the t statistic of each function of θ."""
        return np.full(len(jacobian), self.df)

    def variances(self, jacobian: Array) -> Array:
        variances = _quadratic(jacobian, self.matrix)
        return np.where(self.is_unknown(jacobian, variances), np.nan, np.maximum(variances, 0))

    def is_degenerate(self, jacobian: Array) -> Array:
        """Whether the sandwich has no residuals to learn from, as for the mean of a level whose outcome is constant."""
        return self._vanishes(jacobian, _quadratic(jacobian, self.matrix))

    def _vanishes(self, jacobian: Array, variances: Array) -> Array:
        if self.model_based is None:
            return np.zeros(len(jacobian), bool)
        return np.maximum(variances, 0) < DEGENERATE * _quadratic(jacobian, self.model_based)

    def rests_on_one_row(self, along: Array, variances: Array) -> Array:
        """Whether functions that move this far `along` the `unknown` direction do so by more than rounding."""
        return np.abs(along) > 100 * (NEGLIGIBLE * np.sqrt(np.abs(variances) / self.dispersion))

    def is_unknown(self, jacobian: Array, variances: Array) -> Array:
        unknown = self._vanishes(jacobian, variances)
        if self.unknown is not None:
            unknown |= self.rests_on_one_row(jacobian @ self.unknown[0], variances)
        if self.boundary is not None:
            unknown |= self.boundary.fixes(jacobian)
        return unknown


def by_row(design: Design, problem: Problem) -> Matrix:
    """The problem's matrix on the rows as they came, for sums that are not linear in the outcome."""
    if design.size == design.distinct_size:
        return problem.matrix
    return Matrix(design.rows, replace(problem.matrix.layout, expanded=False), design.size, problem.matrix.depth)


def embedded(likelihood: BlockLikelihood, matrix: Array) -> Array:
    """A matrix in θ, for a family with one predictor, as a batch of one in the block's columns."""
    full, used = np.zeros((1, likelihood.width, likelihood.width)), likelihood.columns[0]
    full[0, used[:, None], used] = matrix
    return full


def residual_squares(design: Design, problem: Problem, solution: Solution) -> float:
    if design.size == design.distinct_size:
        return max(-2 * solution.loglik, 0.0)
    likelihood, theta = problem.likelihood, solution.theta[None]
    return float(
        by_row(design, problem).total(
            lambda block, rows: rows.weight @ (rows.y - likelihood.linear_predictors(block, rows, theta)[0, 0]) ** 2
        )
    )


def estimate_covariance(design: Design, problem: Problem, solution: Solution, totals: Totals, kind: str) -> Covariance:
    inverse, gaussian = solution.inverse, problem.family.is_least_squares
    spent = problem.effective_size(inverse)
    dispersion, df, unknown = 1.0, np.inf, None
    if gaussian:
        df = totals.subjects - spent
        dispersion = residual_squares(design, problem, solution) / df if df > 1e-9 else np.nan
    if kind == "model":
        matrix = inverse * dispersion if gaussian else inverse
        if not problem.family.has_joint_likelihood:
            matrix = inverse @ _between_logits(problem, solution) @ inverse
    elif kind == "cluster":
        if design.clusters < 2:
            raise AnalysisError(
                f"cluster={design.special_columns.cluster!r} has a single value. Clustered errors need many."
            )
        df = design.clusters - 1
        factor = design.clusters / df * (np.divide(totals.units - 1, totals.units - spent) if gaussian else 1)
        matrix = factor * inverse @ _clustered_meat(design, problem, solution) @ inverse
    else:
        meat, unknown = _meat(design, problem, solution, kind)
        matrix = inverse @ meat @ inverse * (np.divide(totals.units, totals.units - spent) if kind == "HC1" else 1)
    if kind != "model" and totals.units <= spent:  # a saturated model leaves no residuals to learn from
        matrix = np.full_like(matrix, np.nan)
    model_based = None if kind == "model" else inverse * (dispersion if gaussian else totals.weight / totals.subjects)
    return Covariance(matrix, kind, float(df), float(dispersion), unknown, solution.maximum.boundary, model_based)


def _all_pairs(likelihood: BlockLikelihood) -> list[tuple[int, int]]:
    return [(j, k) for j in range(len(likelihood.columns)) for k in range(j, len(likelihood.columns))]


def _between_logits(problem: Problem, solution: Solution) -> Array:
    likelihood, theta, pairs = problem.likelihood, solution.theta[None], _all_pairs(problem.likelihood)

    def sums(block: Block, rows: Rows) -> Any:
        eta = likelihood.linear_predictors(block, rows, theta)
        between = likelihood.family.score_covariance(eta, rows.weight)
        return likelihood.information(block, np.nan_to_num(between[np.triu_indices(len(eta))]), pairs)

    meat = likelihood.assemble(problem.matrix.layout, problem.matrix.total(sums), pairs)[0]
    return meat if problem.ridge_matrix is None else meat + problem.ridge_matrix


def _meat(design: Design, problem: Problem, solution: Solution, kind: str) -> tuple[Array, Array | None]:
    """The sum of each unit's squared score; and the directions that rest on a single row, where HC2 and HC3 fail."""
    likelihood, theta, pairs, matrix = (
        problem.likelihood,
        solution.theta[None],
        _all_pairs(problem.likelihood),
        by_row(design, problem),
    )
    power = {"HC2": 0.5, "HC3": 1.0}.get(kind, 0.0)
    inverse = embedded(likelihood, solution.inverse) if power else None

    def sums(block: Block, rows: Rows) -> tuple[Any, Array | None]:
        eta = likelihood.linear_predictors(block, rows, theta)
        found = likelihood.family.derivatives(eta, rows.y, rows.weight / rows.count, expected=True)
        score, alone = found.score, None
        if inverse is not None:
            leverage = found.weights[0] * block.quadratic(inverse)
            full = leverage > FULL_LEVERAGE
            score = np.where(full, 0, score / (1 - leverage) ** power)
            if full.any():
                shares = np.random.default_rng(0).uniform(1, 2, full.shape)
                alone = likelihood.score(block, (full * shares * np.sqrt(found.weights[0]))[None])
        return likelihood.information(
            block, np.array([score[j] * score[k] * rows.count for j, k in pairs]), pairs
        ), alone

    total, alone = matrix.total(sums)
    return likelihood.assemble(matrix.layout, total, pairs)[0], None if alone is None else alone @ solution.inverse


def _clustered_meat(design: Design, problem: Problem, solution: Solution) -> Array:
    likelihood, theta, clusters = problem.likelihood, solution.theta[None], design.clusters

    def sums(block: Block, rows: Rows) -> Any:
        assert rows.cluster is not None
        score = likelihood.family.derivatives(
            likelihood.linear_predictors(block, rows, theta), rows.y, rows.weight
        ).score[:, 0]
        codes, present = rows.cluster.astype(np.intp), None
        if clusters > len(rows):  # number only the clusters at hand, or the work would grow with rows × clusters
            present, codes = np.unique(codes, return_inverse=True)
        size = clusters if present is None else len(present)
        parts = [block.grouped(each, codes, size)[:, used] for each, used in zip(score, likelihood.columns)]
        joined = sparse.hstack(parts, format="csr") if sparse.issparse(parts[0]) else np.hstack(parts)
        if present is None and not sparse.issparse(joined):
            return joined, []
        return None, [(np.arange(clusters) if present is None else present, joined)]

    scores, scattered = by_row(design, problem).total(sums)
    if scattered:
        scattered += [] if scores is None else [(np.arange(clusters), scores)]
        owners, parts = np.concatenate([each for each, _ in scattered]), [each for _, each in scattered]
        stacked = (
            sparse.vstack(list(map(sparse.csr_array, parts))) if any(map(sparse.issparse, parts)) else np.vstack(parts)
        )
        merge = sparse.csc_array((np.ones(len(owners)), owners, np.arange(len(owners) + 1)), (clusters, len(owners)))
        scores = merge.tocsr() @ stacked
    meat = scores.T @ scores
    return meat.toarray() if sparse.issparse(meat) else meat
