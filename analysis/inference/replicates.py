"""Many fits of one design to other outcomes or other weights, run as batches of the one Newton loop.

Rows with the same predictors are merged into patterns, and a replicate is a weight and a total of the outcome for
each pattern. Its first step, from the fit's own estimate, is linear in those two and needs no exponential.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Matrix
from analysis.engines import irls
from analysis.engines.cholesky import invert
from analysis.engines.coordinates import build_problem
from analysis.engines.newton import Run, State, maximise
from analysis.engines.problem import Problem
from analysis.errors import AnalysisError
from analysis.families.links import FAR
from analysis.model.predictor import predictor_of
from analysis.model.row_predictions import linear_predictors_of
from analysis.progress import progress
from analysis.rows.rows import Rows
from analysis.rows.table import Local, add_up
from analysis.rows.threads import WORKERS, in_parallel

MOST_REPLICATES = 1_000_000
_BATCH_VALUES = 60_000  # patterns × replicates for which the working arrays stay in cache
_LEAST_BATCH = 8  # from here a batch shares one pass over the columns
_MOST_BATCH_VALUES = 300_000  # of the patterns, or of the information matrix
_DIVERGING = 0.02  # a last Newton step in η; on the way to infinity each is 0.04 or more
SPENT = 1e-8  # decrement at which a walk to infinity stops, and a finite maximum has long been reached
_BOLD = 5.0  # change in some row's η up to which the first step is trusted
_LOST = 1e-9  # share of its information below which a replicate has lost a column


def check_repeats(option: str, count: object, seed: object) -> None:
    if not isinstance(count, Integral) or not 2 <= int(count) <= MOST_REPLICATES:
        raise AnalysisError(
            f"{option} must be a whole number from 2 to {MOST_REPLICATES:,}, such as 200; got {count!r}."
        )
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise AnalysisError(f"seed must be a whole number that is not negative, such as seed=0; got {seed!r}.")


def patterns_of(rows: Rows) -> tuple[Rows, Array | None]:
    """One row for each distinct set of predictors and offset, and each row's pattern; None if all are distinct."""
    columns = [column for values in rows.factors.values() for column in np.atleast_2d(values.T)]
    codes, count = np.zeros(len(rows), np.intp), 1
    for column in [*columns, *([] if rows.offset is None else [rows.offset])]:
        own, seen = pd.factorize(column)
        codes, seen = pd.factorize(codes * len(seen) + own) if count > 1 else (own, seen)
        if (count := len(seen)) == len(rows):
            return rows, None
    example = np.empty(count, np.intp)
    example[codes] = np.arange(len(rows))
    return rows[example], codes


@dataclass(frozen=True, eq=False)
class _Batch(Matrix):
    """A matrix whose `chunks` are ready made, so that their rows may hold an outcome and a weight for each member."""

    chunks: Sequence[tuple[Block, Rows]] = ()

    def total(self, function: Callable[[Block, Rows], Any]) -> Any:
        return add_up(function(block, rows) for block, rows in self.chunks)


class Fits(NamedTuple):
    """A batch of fits: η for each pattern, which of those diverge, and which members lost a column or failed."""

    eta: Array
    diverging: Array
    lost: Array
    failed: Array


@dataclass(frozen=True, eq=False)
class Replicator:
    """`patterns` carry the original weights. `theta` is a finite point near which the replicates' estimates lie."""

    problem: Problem
    patterns: Rows
    theta: Array
    intercept: bool

    @cached_property
    def _chunks(self) -> list[tuple[Block, Rows, slice]]:
        matrix = self.problem.matrix
        places = [slice(start, start + matrix.chunk) for start in range(0, len(self.patterns), matrix.chunk)]
        return [(matrix.layout.block(rows := self.patterns[place]), rows, place) for place in places]

    def _linear(self, theta: Array) -> Array:
        parts = [self.problem.likelihood.linear(block, theta)[0] for block, _, _ in self._chunks]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def batches(self, count: int, seed: int, title: str, work: Callable[[Any, int], Any]) -> Iterator[Any]:
        """`work(rng, size)` for each batch. The draws depend on the seed alone, not on the number of threads."""
        rows, square = len(self.patterns), self.problem.matrix.layout.width**2
        size = max(1, min(max(_LEAST_BATCH, _BATCH_VALUES // rows), _MOST_BATCH_VALUES // max(rows, square)))
        starts = range(0, count, size)

        def run(start: int) -> Any:
            return work(np.random.default_rng([seed, start]), min(size, count - start))

        step = WORKERS * (1 if size < _LEAST_BATCH else 4)
        for group in progress([starts[first : first + step] for first in range(0, len(starts), step)], title):
            yield from in_parallel(run, group)

    def predictors(self, theta: Array) -> Array:
        offset = self.patterns.offset
        return self._linear(theta) if offset is None else self._linear(theta) + offset

    @cached_property
    def _tangent(self) -> tuple[Array, Array, Array]:
        """At `theta`, for a weight of one: the score at y = 0, its rise with y, and the expected information."""
        eta, family, size = self.predictors(self.theta[None])[None], self.problem.family, len(self.patterns)
        low, high = (family.derivatives(eta, np.full(size, y), np.ones(size), expected=True) for y in (0.0, 1.0))
        return low.score[0, 0], (high.score - low.score)[0, 0], low.weights[0, 0]

    def _information(self, weights: Array) -> Array:
        problem = self.problem
        likelihood, pairs = problem.likelihood, problem.family.pairs
        summed = add_up(
            likelihood.information(block, (weights[:, place] * self._tangent[2][place])[None], pairs)
            for block, _, place in self._chunks
        )
        return likelihood.assemble(problem.matrix.layout, summed, pairs) + (
            0 if problem.ridge_matrix is None else problem.ridge_matrix
        )

    @cached_property
    def information(self) -> Array:
        """Of the original rows at `theta`."""
        return self._information(self.patterns.weight[None])[0]

    @cached_property
    def _inverse(self) -> Array:
        return np.nan_to_num(invert(self.information))

    def first_step(self, totals: Array, weights: Array) -> Array:
        """Each member's start: `theta` after a step on its own score and the original information."""
        problem, (level, rise, _) = self.problem, self._tangent
        scores = (weights * level + totals * rise)[None]
        gradient = add_up(problem.likelihood.score(block, scores[:, :, place]) for block, _, place in self._chunks)
        step = (
            gradient if problem.ridge_matrix is None else gradient - problem.ridge_matrix @ self.theta
        ) @ self._inverse
        # This step is taken without a look at the likelihood, so one that might overshoot or leave [0, 1] is not.
        risky = problem.family.is_bounded or np.abs(self._linear(step)).max(axis=1) > _BOLD
        return self.theta + np.where(np.reshape(risky, (-1, 1)), 0, step)

    def _is_thin(self, information: Array) -> Array:
        """Whether each of a batch has almost none of the original information in some direction."""
        try:
            factors = np.linalg.cholesky([self.information, *(information + _LOST / 10 * self.information)])
        except np.linalg.LinAlgError:
            return np.ones(len(information), bool)
        pivots = factors.diagonal(axis1=1, axis2=2)
        return ~(((pivots[1:] / pivots[0]) ** 2).min(axis=1) > _LOST)

    def climb(self, start: Array, totals: Array, weights: Array, tolerance: float) -> Run:
        """Maximise for each member. One that is separated walks towards its limit until the gain is spent."""
        problem, y = self.problem, totals / np.maximum(weights, 1e-300)
        matrix = problem.matrix

        def objective(theta: Array, members: Array) -> State:
            pick = slice(None) if len(members) == len(y) else members
            chunks = [
                (block, replace(rows, y=y[pick, at], weight=weights[pick, at])) for block, rows, at in self._chunks
            ]
            batch = replace(problem, matrix=_Batch(matrix.table, matrix.layout, matrix.size, chunks=chunks))
            return batch.objective(theta)

        return maximise(objective, start, unit=problem.target.loglik_scale, tolerance=tolerance)

    def diverging(self, run: Run) -> Array:
        """The patterns whose η has no finite limit: the last step still moves them."""
        moves = np.abs(self._linear(run.step))
        return moves > (_DIVERGING if irls.can_diverge(self.problem) else np.inf)

    def fit(self, totals: Array, weights: Array, tolerance: float) -> Fits:
        run = self.climb(self.first_step(totals, weights), totals, weights, tolerance)
        theta, diverging, alone = run.best, self.diverging(run), ~run.converged
        lost, failed = np.zeros((2, len(theta)), bool)
        if (doubtful := alone | self._is_thin(run.state.information)).any():
            lost[doubtful] = self._is_thin(self._information(weights[doubtful]))
        if len(again := np.flatnonzero(diverging.any(axis=1) & ~lost)):  # separated, or not yet there
            run = self.climb(run.theta[again], totals[again], weights[again], SPENT)
            theta[again], diverging[again], alone[again] = run.best, self.diverging(run), ~run.converged
        eta, (low, high) = self.predictors(theta), self.problem.family.link.bounds
        if self.problem.family.is_bounded:
            alone |= ((eta < low) | (eta > high)).any(axis=1)
        for member in np.flatnonzero(alone | lost):
            eta[member], diverging[member], failed[member] = self._fit_alone(totals[member], weights[member])
        return Fits(eta, diverging, lost, failed)

    def _fit_alone(self, totals: Array, weights: Array) -> tuple[Any, Any, bool]:
        """By the whole engine. A pattern of which the replicate says nothing is predicted at its overall mean."""
        present, mean = np.flatnonzero(weights), totals.sum() / weights.sum()
        rows = replace(self.patterns, y=totals / weights, weight=weights)[present]
        layout = replace(self.problem.matrix.layout, orthogonalised_columns=None, expanded=False)
        if not 0 < mean < 1:
            return 0.0, False, True
        target = replace(self.problem.target, means=np.array([mean]))
        try:
            problem = build_problem(Local([rows]), len(rows), layout, target, intercept=self.intercept)
            solution = irls.solve(problem)
        except AnalysisError:
            return 0.0, False, True
        eta = linear_predictors_of(
            predictor_of(problem, solution.theta, solution.maximum),
            layout.block(self.patterns),
            self.patterns,
            fitted=False,
        )[0]
        return (
            np.where(np.isnan(eta), problem.family.link.function(mean), eta),
            np.abs(eta) == FAR,
            not solution.maximum.converged,
        )
