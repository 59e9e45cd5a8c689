"""Whether the maximum lies at infinity, and in which directions.

Write A for the margins of all rows (see `families.base.Inequality`). The data are separated when some d has Ad ≥ 0 and
Ad ≠ 0. By Stiemke's lemma no such d moves a set of margins that admits positive multipliers λ with Aᵀλ = 0. Near the
end of a fit the rows' pulls are almost such multipliers, and one least-squares step s makes them exact: λ(1 − As).
Margins for which this fails are suspects. Every separating direction lies in the null space of the others, and there
a linear program on the suspects alone decides.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Layout
from analysis.design.matrix.rank import NEGLIGIBLE, dense_rank, find_rank
from analysis.engines.likelihood import BlockLikelihood, difference
from analysis.engines.newton import direction
from analysis.engines.problem import Problem
from analysis.engines.separation.directions import Separation, fingerprints
from analysis.errors import AnalysisError
from analysis.families.base import ZERO, Inequality
from analysis.rows.rows import Rows

_MOVES = 0.5  # As at which a multiplier is too near zero to be trusted
_FAINT = 1e-11  # pull, as a share of the total weight, that the arithmetic cannot resolve
_POSITIVE = 1e-8  # a margin above the linear program's own tolerance
_ROUNDS = 25
_PROGRAM_ROWS = 2_000  # constraints given to the solver at first; violated ones are added
_MOST_VALUES = 200_000_000


def ruled_out(problem: Problem, decrement: Array, variances: Array) -> Array:
    """Whether converged fits are certainly not separated, without a pass over the data.

    Under separation some row has decrement × var(η) of about 1 or more, however far the fit has run. The product
    below bounds that for all rows. `variances` is the diagonal of the inverse information, (batch, size).
    """
    reach = (np.sqrt(variances) @ problem.scale) ** 2 * problem.matrix.size
    return np.maximum(decrement, 1e-20 * problem.target.loglik_scale) * reach < 1e-5


@dataclass(frozen=True, eq=False)
class _Screen:
    """Splits the margins at θ: a suspect has a pull below `faint`, or moves much along one of the `steps`."""

    likelihood: BlockLikelihood
    theta: Array
    steps: Array
    faint: float

    def split(self, block: Block, rows: Rows) -> Iterator[tuple[Inequality, Array]]:
        likelihood = self.likelihood
        eta, moves = (
            likelihood.linear_predictors(block, rows, self.theta[None])[:, 0],
            likelihood.linear(block, self.steps),
        )
        for inequality in likelihood.family.inequalities(eta, rows.y, rows.weight):
            moved = difference(moves, inequality.up, inequality.down).max(axis=0)[inequality.rows]
            yield inequality, ~((inequality.multiplier > self.faint) & (moved < _MOVES))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return self.likelihood.family.pairs

    def trusted_sums(self, block: Block, rows: Rows) -> tuple[Array, Any]:
        """Of the other margins: Aᵀλ, and a batch of AᵀA and AᵀΛA."""
        place = {pair: number for number, pair in enumerate(self.pairs)}
        score = np.zeros((len(self.likelihood.columns), 1, len(rows)))
        weights = np.zeros((len(place), 2, len(rows)))
        for (up, down, at, pull), suspect in self.split(block, rows):
            spread = np.zeros((2, len(rows)))
            spread[0, at], spread[1, at] = ~suspect, np.where(suspect, 0, pull)
            for k, sign in ((up, 1), (down, -1)):
                if k != ZERO:
                    score[k] += sign * spread[1]
                    weights[place[k, k]] += spread
            if ZERO not in (up, down):
                weights[place[min(up, down), max(up, down)]] -= spread
        return self.likelihood.score(block, score), self.likelihood.information(block, weights, self.pairs)

    def measure(self, block: Block, rows: Rows, directions: Array) -> tuple[Array, Array]:
        moves = self.likelihood.linear(block, directions)
        back, inner = np.zeros_like(moves), np.zeros((len(directions), len(directions)))
        for (up, down, at, _), suspect in self.split(block, rows):
            change = difference(moves, up, down) * np.bincount(at[~suspect], minlength=len(rows))
            inner += change @ change.T
            for k, sign in ((up, 1), (down, -1)):
                if k != ZERO:
                    back[k] += sign * change
        return self.likelihood.score(block, back), inner

    def suspects(self, layout: Layout, block: Block, rows: Rows, step: Array, null: Array) -> tuple[int, list[Array]]:
        """How many more margins `step` makes suspect, and the present suspects along the `null` directions."""
        moves, more, found = self.likelihood.linear(block, step[None])[:, 0], 0, []
        for (up, down, at, _), suspect in self.split(block, rows):
            more += int((~(difference(moves, up, down)[at] < _MOVES) & ~suspect).sum())
            if len(null) and suspect.any():
                along = self.likelihood.linear(layout.block(rows[at[suspect]]), null)
                found.append(_distinct_units(difference(along, up, down).T))
        return more, found


def _distinct_units(vectors: Array) -> Array:
    """The rows that are not zero, at unit length, each once."""
    vectors = np.where(np.abs(vectors) > NEGLIGIBLE * 1e-2, vectors, 0)
    lengths = np.linalg.norm(vectors, axis=1)
    units = vectors[lengths > NEGLIGIBLE] / lengths[lengths > NEGLIGIBLE, None]
    return units[np.unique(fingerprints(units), return_index=True)[1]]


def find_separation(problem: Problem, theta: Array, step: Array) -> Separation | None:
    """The cone of separating directions, or None. θ and its Newton `step` only guide the search."""
    matrix, layout = problem.matrix, problem.matrix.layout
    weight = matrix.table.total(lambda rows: rows.weight.sum())
    screen = _Screen(problem.likelihood, theta, 1.5 * np.nan_to_num(step, posinf=0, neginf=0)[None], _FAINT * weight)
    for attempt in range(_ROUNDS + 1):
        if attempt == _ROUNDS:  # trust nothing: the plain linear program on every row
            screen = replace(screen, faint=np.inf)
        score, sums = matrix.total(screen.trusted_sums)
        gram, pulled = problem.likelihood.assemble(layout, sums, screen.pairs)
        rank = find_rank(gram, matrix.size, _measure(problem, screen))
        step = np.zeros_like(theta)
        step[rank.kept] = direction(score[:, rank.kept], pulled[np.ix_(rank.kept, rank.kept)][None])[0][0]
        null = _normalised(rank.null, problem.scale)
        more, found = _suspects(problem, screen, step, null)
        if not more:
            break
        screen = replace(screen, steps=np.vstack([screen.steps, step]))
    if not found or not len(inequalities := _distinct_units(np.concatenate(found))):
        return None
    return _solve_separation(inequalities, null, rank.aliased, theta, problem.scale)


def _measure(problem: Problem, screen: _Screen) -> Any:
    return lambda directions: problem.matrix.total(lambda block, rows: screen.measure(block, rows, directions))


def _suspects(problem: Problem, screen: _Screen, step: Array, null: Array) -> tuple[int, list[Array]]:
    layout = problem.matrix.layout
    if problem.matrix.table.partitioned and len(null):
        count = problem.matrix.total(lambda block, rows: sum(each.sum() for _, each in screen.split(block, rows)))
        if count * len(null) > _MOST_VALUES:
            raise AnalysisError(
                f"The outcome is predicted perfectly in about {count:,} rows, too many to examine in one place. "
                "Fit a sample of the rows to see which predictors separate it, or use ridge=."
            )
    return problem.matrix.total(lambda block, rows: screen.suspects(layout, block, rows, step, null))


def _normalised(directions: Array, scale: Array) -> Array:
    directions = directions / (np.abs(directions) @ scale)[:, None]
    return np.where(np.abs(directions) * scale > NEGLIGIBLE * 1e-2, directions, 0)


def _solve_separation(inequalities: Array, null: Array, pivots: Array, theta: Array, scale: Array) -> Separation | None:
    # The fit has been running along the cone, so its own position is usually a solution of the program already.
    inside = theta[pivots] / null[np.arange(len(null)), pivots]
    inside /= np.abs(inside).max() or 1
    separated = inequalities @ inside > _POSITIVE
    if not separated.all():
        inside, separated = _linear_programs(inequalities)
    if not separated.any():
        return None
    if not separated.all():
        rank = dense_rank(inequalities[~separated])
        if not len(rank.null):
            return None
        narrower = _normalised(rank.null @ null, scale)
        change = narrower[:, pivots] / null[np.arange(len(null)), pivots]
        inside = np.asarray(np.linalg.lstsq(change.T, inside)[0])
        inequalities, null, pivots = _distinct_units(inequalities[separated] @ change.T), narrower, pivots[rank.aliased]
    return Separation(
        null, inequalities, inside / np.abs(inside).max(), np.setdiff1d(np.arange(len(theta)), pivots), scale
    )


def _linear_programs(inequalities: Array) -> tuple[Array, Array]:
    """A direction that lowers no margin and raises all that can be raised, and which those are.

    One program, maximising the sum of the margins in a box, may leave some separable ones at zero. It is repeated on
    those that remain, and the directions are added.
    """
    from scipy import optimize, sparse

    inside, separated = np.zeros(inequalities.shape[1]), np.zeros(len(inequalities), bool)
    given = np.zeros(len(inequalities), bool)
    given[:: 1 + len(inequalities) // _PROGRAM_ROWS] = True
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    while not separated.all():
        bound = sparse.csr_array(-inequalities[given])
        gain = inequalities[~separated].sum(axis=0)
        found = optimize.linprog(-gain, bound, np.zeros(given.sum()), bounds=(-1, 1), options=tolerances)
        if found.x is None:
            break
        values = inequalities @ found.x
        if len(violated := np.flatnonzero((values < -1e-10) & ~given)):
            given[violated[np.argsort(values[violated])[:_PROGRAM_ROWS]]] = True
        elif (values[~separated] > _POSITIVE).any():
            inside, separated = inside + found.x, separated | (values > _POSITIVE)
        else:
            break
    return inside, separated
