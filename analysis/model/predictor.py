"""The fitted model as a function of any rows, with what cannot be estimated as NaN and limits at their limit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE
from analysis.engines.likelihood import difference, sign_along
from analysis.engines.maximum import Maximum
from analysis.engines.problem import Problem
from analysis.engines.separation.directions import FOR_ROWS, Separation
from analysis.families.base import Family, limit_of_each

Dot = Callable[[Array], Array]  # coefficients (K, columns) to linear predictors (K, scenarios, rows)

_UNSEEN = 10 * NEGLIGIBLE  # a row's component along an aliased direction, beyond which the data say nothing of it
_LARGEST_DIRECTION = 1e4


@dataclass(frozen=True, eq=False)
class Predictor:
    """Coefficients β as (K, columns). It holds no data, so it is cheap to send to the workers of a cluster.

    `aliased` is a random mixture of the directions that the design leaves undetermined, and `diverging` holds the
    cone's null directions, (directions, K, columns).
    """

    family: Family
    beta: Array
    aliased: Array | None
    separation: Separation | None
    diverging: Array
    offset_scale: float = 1.0

    def linear_predictors(
        self, dot: Dot, offset: Array | None, *, fitted: bool = False, separately: bool = False
    ) -> Array:
        """η, (K, scenarios, rows). `fitted` says that these are rows of the fit, for which less needs checking.

        Under separation the family takes its predictors to their limit together, unless they are wanted `separately`.
        """
        limit = limit_of_each if separately else self.family.limit
        eta = dot(self.beta)
        if offset is not None:
            eta[0] += offset * self.offset_scale
        if self.separation is not None and fitted:
            eta = limit(eta, sign_along(dot(np.tensordot(self.separation.inside, self.diverging, 1))))
        elif self.separation is not None:
            mixed = self.mixed_divergence(dot)
            eta = limit(eta, lambda up, down: self._signs(dot, mixed, up, down))
        if self.aliased is not None and not fitted:
            eta[:, self.is_unseen(dot)] = np.nan
        return eta

    def is_loose(self, columns: Array) -> bool:
        """Whether aliasing or separation leaves a coefficient of these columns undetermined."""
        return bool(self.diverging[..., columns].any() or (self.aliased is not None and self.aliased[columns].any()))

    def is_unseen(self, dot: Dot) -> Array:
        assert self.aliased is not None
        return np.abs(dot(self.aliased[None])[0]) > _UNSEEN

    def mixed_divergence(self, dot: Dot) -> Array:
        """Zero for rows that the cone does not move; equal, almost surely, only for rows that it moves alike."""
        return dot(np.tensordot(np.random.default_rng(0).uniform(1, 2, len(self.diverging)), self.diverging, 1))

    def _signs(self, dot: Dot, mixed: Array, up: int, down: int) -> Array:
        assert self.separation is not None
        key = difference(mixed, up, down)
        signs, moving = np.zeros(key.shape), np.flatnonzero(np.abs(key) > NEGLIGIBLE)
        if len(moving):
            _, first, kind = np.unique(key.ravel()[moving].round(12), return_index=True, return_inverse=True)
            along = np.array([difference(dot(each), up, down).ravel()[moving[first]] for each in self.diverging]).T
            along[np.abs(along) <= NEGLIGIBLE / 100] = 0
            signs.ravel()[moving] = self.separation.signs(along, FOR_ROWS / len(self.beta) ** 2)[kind]
        return signs


def predictor_of(problem: Problem, theta: Array, maximum: Maximum, offset_scale: float = 1.0) -> Predictor:
    shape, separation, null = (
        (problem.family.n_predictors, problem.matrix.layout.columns),
        maximum.separation,
        problem.rank.null,
    )
    aliased = (
        np.random.default_rng(0).uniform(1, 2, len(null)) @ null if len(null) and not problem.target.ridge else None
    )
    diverging = (
        np.empty((0, *shape)) if separation is None else problem.basis.expand(separation.null).reshape(-1, *shape)
    )
    # Orthogonalised columns expand to large coefficients that cancel. Shrink them until the rounding is negligible.
    diverging /= max(1.0, (np.abs(diverging) @ problem.rank.scale).max(initial=0) / _LARGEST_DIRECTION)
    beta = problem.basis.expand(theta).reshape(shape)
    return Predictor(problem.family, beta, aliased, separation, diverging, offset_scale)
