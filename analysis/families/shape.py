"""Families with a shape: a positive parameter of the variance that is estimated together with the coefficients.

At any one shape such a family is an ordinary GLM, so everything that holds the shape fixed treats it as one. An
infinite shape is the limit in which the extra variation vanishes. Derivatives are in the logarithm of the shape.

The log-likelihood has two parts. One holds the mean and is linear in y, so it can be summed over merged rows. The
other, which is the constant of the GLM, holds only y and the shape. Merged rows hide it, so it is summed over an
`OutcomeTally`.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from analysis.arrays import Array
from analysis.families.glm import GLM


@dataclass(frozen=True, eq=False)
class OutcomeTally:
    """The distinct `values` of the outcome, and the total weight of each. Those of several chunks add up."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, y: Array, weight: Array) -> "OutcomeTally":
        codes, values = pd.factorize(y)
        return cls(values, np.bincount(codes, weight))

    def __add__(self, other: "OutcomeTally") -> "OutcomeTally":
        return self.of(np.append(self.values, other.values), np.append(self.weights, other.weights))


class ShapeDerivatives(NamedTuple):
    """The score in the logarithm of the shape, and minus its derivative."""

    score: float
    information: float


@dataclass(frozen=True)
class ShapedFamily(GLM):
    shape: float = np.inf

    def with_shape(self, shape: float) -> Self:
        return replace(self, shape=shape)

    @property
    @abstractmethod
    def limiting_family(self) -> GLM:
        """The family that an infinite shape gives."""

    @property
    def extra_estimates(self) -> dict[str, float]:
        return dict.fromkeys(self.extra_parameters, self.shape)

    @abstractmethod
    def shape_derivatives(self, eta: Array, y: Array, w: Array) -> tuple[ShapeDerivatives, Array]:
        """Those of the part that holds the mean, and each row's information between its η and the log shape."""

    @abstractmethod
    def constant_derivatives(self, tally: OutcomeTally) -> ShapeDerivatives:
        """Those of the part that holds no mean, which is `likelihood_constant`."""

    @abstractmethod
    def moment_sums(self, eta: Array, y: Array, w: Array) -> Array:
        """What `moment_shape` needs of some rows, under the fit with an infinite shape."""

    @abstractmethod
    def moment_shape(self, sums: Array, tally: OutcomeTally) -> float:
        """A rough estimate. It is infinite exactly when the likelihood does not rise as the shape leaves infinity."""
