"""What every family provides.

A family has K linear predictors and J means: one for a GLM, one for each outcome otherwise. Linear predictors come
as an array (K, batch, rows). The weight `w` is (rows,), or (batch, rows) where the batch is of resamples.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.families.links import FAR, Link

ZERO = -1  # stands for a linear predictor that is always 0

# Where η[a] − η[b] goes in the limit of a separated fit, for each row: +1, −1, 0 if it stays finite, NaN if open.
Sign = Callable[[int, int], Array]


class Derivatives(NamedTuple):
    """The log-likelihood (batch,), and minus its second derivatives in η for each of the family's `pairs`."""

    loglik: Array
    score: Array  # (K, batch, rows)
    weights: Array  # (pairs, batch, rows)


class Inequality(NamedTuple):
    """The likelihood of these `rows` rises with η[up] − η[down], at the rate `pull`.

    The score is the sum of all pulls. Data are separated when some direction lowers no margin and raises one.
    """

    up: int
    down: int
    rows: Array
    pull: Array


def weighted_sum(values: Array, w: Array) -> Array:
    if w.strides == (0,):
        return values.sum(axis=-1)
    return np.dot(values, w) if w.ndim == 1 else np.einsum("bn,bn->b", values, w)


def weighted(values: Array, w: Array) -> Array:
    """Multiply in place by the weights."""
    return values if w.strides == (0,) else np.multiply(values, w, out=values)


class Family(ABC):
    name: str
    link: Link

    @property
    def n_predictors(self) -> int:
        return 1

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The pairs of predictors whose second derivative is not always zero."""
        return [(k, k) for k in range(self.n_predictors)]

    @abstractmethod
    def derivatives(self, eta: Array, y: Array, w: Array, *, expected: bool = False) -> Derivatives:
        """Observed information, or where it is asked for and the family is a GLM, expected information."""

    @abstractmethod
    def null_predictors(self, means: Array) -> Array:
        """The constant linear predictors that give these means."""

    def mean(self, eta: Array) -> Array:
        """(J, batch, rows)."""
        return self.link.mean(eta)

    def mean_and_slope(self, eta: Array) -> tuple[Array, Array]:
        """The means, and their derivatives in each predictor, (J, K, batch, rows)."""
        mean = self.mean(eta)
        return mean, (mean * (1 - mean) if self.link.name == "logit" else self.link.slope(eta))[None]

    def mean_second_derivative(self, eta: Array, move: Array) -> Array:
        """The derivative of the slope as η moves along `move`."""
        return (self.link.slope(eta) * self.link.bend(eta) * move)[None]

    def inequalities(self, eta: Array, y: Array, w: Array) -> list[Inequality]:
        """For one fit, whose η is (K, rows). A family that cannot separate has none."""
        return []

    def limit(self, eta: Array, sign: Sign) -> Array:
        """η with the predictors that diverge moved to ±FAR, or NaN where their sign is open."""
        signs = np.array([np.broadcast_to(sign(k, ZERO), eta.shape[1:]) for k in range(self.n_predictors)])
        return np.where(signs == 0, eta, signs * FAR)
