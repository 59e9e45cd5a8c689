"""A likelihood to maximise, on identified and well-conditioned coordinates θ.

The coefficients β that users see are K rows of one value for each column of the design, flattened. θ leaves out
aliased columns and orthogonalises ill-conditioned ones; `Basis` maps between the two.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.design.matrix.layout import Matrix
from analysis.design.matrix.rank import Rank
from analysis.engines.likelihood import BlockLikelihood
from analysis.engines.newton import Run, State, maximise
from analysis.families.base import Family
from analysis.rows.rows import Rows

_BATCH_VALUES = 150_000  # rows × members for which a batch's working arrays stay in cache


@dataclass(frozen=True, eq=False)
class Basis:
    """θ[j] multiplies entry `places[j]` of β, but θ[`orthogonalised`] multiply the rows of `orthogonalised_columns`."""

    size: int
    places: Array
    orthogonalised: Array
    orthogonalised_columns: Array

    def expand(self, theta: Array) -> Array:
        """θ to β, along the last axis."""
        beta = np.zeros((*theta.shape[:-1], self.size))
        beta[..., self.places] = theta
        if len(self.orthogonalised):
            beta[..., self.places[self.orthogonalised]] = 0
            beta += theta[..., self.orthogonalised] @ self.orthogonalised_columns
        return beta

    def contract(self, beta: Array) -> Array:
        """The θ that expands to β, which must be zero in the aliased columns."""
        if not len(self.orthogonalised):
            return beta[..., self.places]
        return np.linalg.solve(self.expand(np.eye(len(self.places)))[:, self.places].T, beta[..., self.places].T).T

    def pull(self, functions: Array) -> Array:
        """Linear functions of β, as functions of θ."""
        result = functions[..., self.places]
        if len(self.orthogonalised):
            result[..., self.orthogonalised] = functions @ self.orthogonalised_columns.T
        return result


@dataclass(frozen=True)
class Target:
    """What is fitted, apart from the columns. `means` are the outcome's, and `loglik_scale` is one row's share."""

    family: Family
    means: Array
    loglik_scale: float = 1.0
    firth: bool = False
    ridge: float = 0.0


@dataclass(frozen=True, eq=False)
class Problem:
    """`scale` is the size of each coordinate's column. `constant` gives the column of ones, if the model spans it."""

    matrix: Matrix
    likelihood: BlockLikelihood
    target: Target
    rank: Rank
    basis: Basis
    scale: Array
    start: Array
    constant: Array | None
    ridge_matrix: Array | None
    pilot: Matrix | None

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def size(self) -> int:
        """The number of coordinates in θ."""
        return self.likelihood.size

    @property
    def batch(self) -> int:
        """How many fits are worth running together."""
        rows = min(self.matrix.size, self.matrix.chunk) * len(self.family.pairs)
        return max(1, min(_BATCH_VALUES // rows, 20 * _BATCH_VALUES // (self.likelihood.size**2 + 1)))

    @property
    def free(self) -> Any:
        """An index of the coordinates that move: all but those that stand for a separation."""
        return slice(None) if self.likelihood.separation is None else self.likelihood.separation.free

    def effective_size(self, inverse: Array) -> float:
        """The parameters spent, which a ridge makes fewer than the coordinates."""
        return self.likelihood.size - (0 if self.ridge_matrix is None else (inverse * self.ridge_matrix).sum())

    def with_likelihood(self, **changes: Any) -> "Problem":
        return replace(self, likelihood=replace(self.likelihood, **changes))

    def log_likelihood(
        self, theta: Array, *, expected: bool = False, weight: Callable[[Rows], Array] | None = None
    ) -> State:
        """One pass over the data. `weight` gives the rows other weights, perhaps different for each member."""
        likelihood = self.likelihood
        loglik, score, information = self.matrix.total(
            lambda block, rows: likelihood.evaluate(block, rows, theta, weight and weight(rows), expected)
        )
        return State(
            loglik, score, likelihood.assemble(self.matrix.layout, information, likelihood.family.pairs), loglik
        )

    def objective(self, theta: Array, weight: Callable[[Rows], Array] | None = None) -> State:
        state = self.log_likelihood(theta, expected=self.target.firth, weight=weight)
        if self.target.firth:
            return self._with_firth(theta, state, weight)
        if self.ridge_matrix is None:
            return state
        pull = theta @ self.ridge_matrix
        value = state.value - (pull * theta).sum(axis=1) / 2
        return State(value, state.gradient - pull, state.information + self.ridge_matrix, state.loglik)

    def _with_firth(self, theta: Array, state: State, weight: Callable[[Rows], Array] | None) -> State:
        """Add ½ log det XᵀWX. Its gradient is ½ Xᵀ(h·(log w)′), where h are the leverages.

        The curvature keeps the part ½ h·(log w)″ of its Hessian, which is all of it in a saturated model.
        """
        likelihood, scale = self.likelihood, np.einsum("bjj->bj", state.information) ** -0.5
        unit = state.information * scale[:, :, None] * scale[:, None, :]
        sign, logdet = np.linalg.slogdet(unit)
        usable = (sign > 0) & np.isfinite(logdet)
        unit[~usable] = np.eye(likelihood.size)
        inverse = np.zeros((len(theta), likelihood.width, likelihood.width))
        used = likelihood.columns[0]
        inverse[:, used[:, None], used] = np.linalg.inv(unit) * scale[:, :, None] * scale[:, None, :]

        def adjust(block: Block, rows: Rows) -> tuple[Array, Any]:
            eta, family = likelihood.linear_predictors(block, rows, theta), likelihood.family
            w = rows.weight if weight is None else weight(rows)
            information, excess, slope, bend = family.jeffreys(eta, rows.y)  # type: ignore[attr-defined]
            half = information * block.quadratic(inverse) / 2 * w
            extra = excess * w - half * bend
            return likelihood.score(block, half * slope), likelihood.information(block, extra, family.pairs)

        score, extra = self.matrix.total(adjust)
        value = np.where(usable, state.value + logdet / 2 - np.log(scale).sum(axis=1), -np.inf)
        curvature = state.information + likelihood.assemble(self.matrix.layout, extra, likelihood.family.pairs)
        return State(value, state.gradient + score, curvature, state.loglik)

    def maximise(self, start: Array, **options: Any) -> Run:
        """The Newton loop on this problem, from one start or a batch of them."""
        free = None if self.likelihood.separation is None else self.likelihood.separation.free
        return maximise(
            lambda theta, _: self.objective(theta),
            np.atleast_2d(start),
            unit=self.target.loglik_scale,
            free=free,
            **options,
        )
