"""How a family's parameters are laid over its linear predictors.

Inside the package the coefficients β are a flattened table, with a row for each of the K linear predictors and a
column for each of the `width` columns of the design. Most families use the whole table. An ordinal model uses the
slopes of its first row, and of each later row only the intercept, which is a threshold. Where odds are not
proportional, some columns move from the first row to all the later ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.rank import NEGLIGIBLE, Rank


@dataclass(frozen=True)
class Equations:
    """Each of the linear predictors is an equation, with a coefficient for every column."""

    equations: int
    thresholds: int = 0
    own_columns: tuple[int, ...] = ()  # those that have a slope for each threshold

    def places(self, width: int) -> Array:
        """Where each of the fit's `params` stands in the flattened β."""
        return np.arange(self.equations * width)

    def signs(self, width: int) -> Array | float:
        """What turns each of those entries into the parameter that users see, and back."""
        return 1.0

    def directions(self, combinations: Array) -> Array:
        """Rows that combine the design's columns, as directions in which the flattened β can move."""
        return np.kron(np.eye(self.equations), combinations)

    def by_equation(self, functions: Array) -> Array:
        """Linear functions of the flattened β, as functions of each equation's columns: (…, equations, width)."""
        return functions.reshape(*functions.shape[:-1], self.equations, -1)

    def null_directions(self, null: Array) -> Array:
        """The directions in which the flattened β changes no fitted value, from those of the design's columns."""
        return self.directions(null)

    def is_estimable(self, functions: Array, rank: Rank) -> Array:
        """Whether linear functions of the flattened β stay the same along every such direction."""
        rows = self.by_equation(functions)
        rounding = NEGLIGIBLE * (np.abs(rows) @ (1 / rank.scale))[..., None]
        return (np.abs(rows @ rank.null.T) <= rounding).all(axis=(-2, -1))

    def slopes(self, beta: Array) -> Array:
        """The coefficients of each equation, (…, equations, width), from β as (…, K, width)."""
        return beta[..., : self.equations, :]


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

    def labels(self, columns: Sequence[str], thresholds: Sequence[str]) -> list[str]:
        """The names of `params`."""
        return [*columns[1:], *thresholds]

    def later_thresholds(self, combinations: Array) -> Array:
        """The directions in which each threshold but the first moves alone, by these combinations of columns."""
        return np.kron(np.eye(1 + self.thresholds)[2:], combinations)

    def by_equation(self, functions: Array) -> Array:
        table = functions.reshape(*functions.shape[:-1], 1 + self.thresholds, -1)
        equation = table[..., :1, :].copy()
        equation[..., 0, 0] = -table[..., 1:, 0].sum(axis=-1)
        return equation


@dataclass(frozen=True)
class SlopesByThreshold(SlopesAndThresholds):
    """The common slopes, then each of the `own_columns` at each threshold, and then the thresholds.

    A threshold's row of β holds θₖ and −γₖ, since its linear predictor is θₖ − zγₖ. Users see γₖ, which like a common
    slope is positive where the outcome is higher.
    """

    def _common_columns(self, width: int) -> Array:
        return np.setdiff1d(np.arange(1, width), self.own_columns)

    def places(self, width: int) -> Array:
        thresholds = width * np.arange(1, 1 + self.thresholds)
        return np.concatenate(
            [self._common_columns(width), np.add.outer(self.own_columns, thresholds).ravel(), thresholds]
        )

    def signs(self, width: int) -> Array:
        return np.where(np.isin(self.places(width) % width, self.own_columns), -1.0, 1.0)

    def labels(self, columns: Sequence[str], thresholds: Sequence[str]) -> list[str]:
        common = [columns[column] for column in self._common_columns(len(columns))]
        own = [f"{threshold}: {columns[column]}" for column in self.own_columns for threshold in thresholds]
        return [*common, *own, *thresholds]

    def directions(self, combinations: Array) -> Array:
        count, width = combinations.shape
        own = list(self.own_columns)
        beta = super().directions(combinations).reshape(count, 1 + self.thresholds, width)
        beta[:, 0, own] = 0
        beta[:, 1:, own] = -combinations[:, None, own]
        return beta.reshape(count, (1 + self.thresholds) * width)

    def _is_of_own_columns(self, null: Array) -> Array:
        """Which null directions hold no common column, so that each threshold can move along them alone."""
        return np.asarray(~null[:, self._common_columns(null.shape[1])].any(axis=1))

    def null_directions(self, null: Array) -> Array:
        """There is one for each aliased parameter, in the order of `params`."""
        is_own = self._is_of_own_columns(null)
        each_threshold = np.eye(1 + self.thresholds)[1:]
        return np.vstack([self.directions(null[~is_own]), *(-np.kron(each_threshold, row) for row in null[is_own])])

    def is_estimable(self, functions: Array, rank: Rank) -> Array:
        rounding = NEGLIGIBLE * (np.abs(functions) @ np.tile(1 / rank.scale, 1 + self.thresholds))[..., None]
        return (np.abs(functions @ self.null_directions(rank.null).T) <= rounding).all(axis=-1)

    def slopes(self, beta: Array) -> Array:
        """Each threshold has an equation, xβ + zγₖ."""
        slopes = beta[..., :1, :] - beta[..., 1:, :]
        slopes[..., 0] = 0
        return slopes

    def at_each_threshold(self, changes: Array) -> Array:
        """What changes of the columns, (changes, width), add to each such equation: (thresholds, changes, β)."""
        count, width = changes.shape
        common = self._common_columns(width)
        own = list(self.own_columns)
        functions = np.zeros((self.thresholds, count, 1 + self.thresholds, width))
        functions[:, :, 0, common] = changes[:, common]
        for threshold, of_threshold in enumerate(functions):
            of_threshold[:, 1 + threshold, own] = -changes[:, own]
        return functions.reshape(self.thresholds, count, -1)
