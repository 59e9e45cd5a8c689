"""How a family's parameters are laid over its linear predictors.

Inside the package the coefficients β are a flattened table, with a row for each of the K linear predictors and a
column for each of the `width` columns of the design. Most families use the whole table. An ordinal model uses the
slopes of its first row, and of each later row only the intercept, which is a threshold.
"""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array


@dataclass(frozen=True)
class Equations:
    """Each of the linear predictors is an equation, with a coefficient for every column."""

    equations: int
    thresholds: int = 0

    def places(self, width: int) -> Array:
        """Where each of the fit's `params` stands in the flattened β."""
        return np.arange(self.equations * width)

    def directions(self, combinations: Array) -> Array:
        """Rows that combine the design's columns, as directions in which the flattened β can move."""
        return np.kron(np.eye(self.equations), combinations)

    def by_equation(self, functions: Array) -> Array:
        """Linear functions of the flattened β, as functions of each equation's columns: (…, equations, width)."""
        return functions.reshape(*functions.shape[:-1], self.equations, -1)


@dataclass(frozen=True)
class SlopesAndThresholds(Equations):
    """One equation without an intercept, and then the thresholds, which take up any constant in it."""

    def places(self, width: int) -> Array:
        return np.append(np.arange(1, width), width * np.arange(1, 1 + self.thresholds))

    def directions(self, combinations: Array) -> Array:
        count, width = combinations.shape
        beta = np.zeros((count, 1 + self.thresholds, width))
        beta[:, 0, 1:] = combinations[:, 1:]
        beta[:, 1:, 0] = -combinations[:, :1]
        return beta.reshape(count, (1 + self.thresholds) * width)

    def by_equation(self, functions: Array) -> Array:
        table = functions.reshape(*functions.shape[:-1], 1 + self.thresholds, -1)
        equation = table[..., :1, :].copy()
        equation[..., 0, 0] = -table[..., 1:, 0].sum(axis=-1)
        return equation
