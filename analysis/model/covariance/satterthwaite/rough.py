"""Lower bounds on the degrees of freedom, which need nothing off the diagonal of G."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.arrays import Array
from analysis.design.matrix.blocks import Block
from analysis.engines.likelihood import BlockLikelihood
from analysis.model.covariance.degrees import Degrees, HotellingDegrees
from analysis.model.covariance.scores import predictor_covariances

PLENTY = 200  # With more degrees of freedom, a 95% interval is within 0.6% of the normal one.
_WORKING_VALUES = 2_000_000  # in an array for one batch of functions
_SINGULAR = 1e-12  # an eigenvalue of a correlation matrix that is only rounding


def batches(functions: Array, values_each: float) -> list[Array]:
    size = max(1, int(_WORKING_VALUES // values_each))
    return [functions[start : start + size] for start in range(0, len(functions), size)]


def whitening_of(covariance: Array) -> Array | None:
    """The combinations of some functions that make their covariance the identity, or None if it is singular."""
    errors = np.sqrt(covariance.diagonal())
    if not (errors > 0).all():
        return None
    variances, axes = np.linalg.eigh(covariance / errors / errors[:, None])
    return (axes / np.sqrt(variances)).T / errors if variances[0] > _SINGULAR else None


def forms_of_rows(likelihood: BlockLikelihood, block: Block, slopes: Array, matrix: Array) -> Array:
    """cᵀAc for a matrix A in θ, and for functions with these `slopes` in each row's linear predictors."""
    return np.einsum("fjn,jkn,fkn->fn", slopes, predictor_covariances(likelihood, block, matrix), slopes)


@dataclass(frozen=True, eq=False, kw_only=True)
class RoughDegrees(HotellingDegrees):
    """The rough bound, cᵀMc / cᵀNc. `inverse` is M, and `by_odds` is N = M(ΣBo)M. No estimate has more than `df`."""

    inverse: Array
    by_odds: Array

    @property
    def varies(self) -> bool:
        return True

    def _within_range(self, df: Array) -> Array:
        """A function that θ does not move has 0/0 degrees of freedom, and no error for them to matter to."""
        return np.where(np.isnan(df), self.df, np.clip(df, 1, self.df))

    def of_each(self, jacobian: Array) -> Array:
        variances, by_odds = (((jacobian @ matrix) * jacobian).sum(axis=1) for matrix in (self.inverse, self.by_odds))
        return self._within_range(variances / by_odds)

    def of_rows(self, likelihood: BlockLikelihood, block: Block, slopes: Array) -> Array:
        variances = forms_of_rows(likelihood, block, slopes, self.inverse)
        by_odds = forms_of_rows(likelihood, block, slopes, self.by_odds)
        df = self._within_range(variances / by_odds)
        # Each distinct value costs a slow quantile of t, so those that hardly matter are rounded down to a few.
        return np.where(df < PLENTY, df, PLENTY * np.exp2(np.floor(np.log2(df / PLENTY))))

    def of_averages(self, of_theta: Array, own_share: Array, effective_units: float) -> Array:
        """Both parts of the variance are learnt from the same units, so their degrees of freedom do not add up."""
        return 1 / ((1 - own_share) / of_theta + own_share / max(effective_units - 1, 1))

    def without_rows(self) -> Degrees:
        return RoughDegrees(self.df, inverse=self.inverse, by_odds=self.by_odds)

    def wishart_df(self, jacobian: Array) -> float:
        return float(self.of_each(jacobian)[0]) if len(jacobian) == 1 else min(self._of_several(jacobian), self.df)

    def _of_several(self, jacobian: Array) -> float:
        raise NotImplementedError("A joint test needs the units, which were left behind.")


class DiagonalSums(NamedTuple):
    """Sums over the units of their diagonal entries G and odds o, for each function."""

    trace: Array  # ΣG
    squares: Array  # ΣG²
    squares_by_odds: Array  # ΣG²o
    by_odds: Array  # ΣGo
    squares_of_by_odds: Array  # Σ(Go)²

    @classmethod
    def of(cls, diagonal: Array, leverage: Array, copies: Array) -> "DiagonalSums":
        odds = leverage / (1 - leverage)
        by_odds = copies * odds
        trace, trace_by_odds = np.dot([copies, by_odds], diagonal.T)
        squares, squares_by_odds, squares_of_by_odds = np.dot([copies, by_odds, by_odds * odds], diagonal.T**2)
        return cls(trace, squares, squares_by_odds, trace_by_odds, squares_of_by_odds)

    @property
    def off_diagonal(self) -> Array:
        """The lesser of the two bounds on the sum of the squares off the diagonal."""
        return np.minimum(self.squares_by_odds, self.by_odds**2 - self.squares_of_by_odds)

    @property
    def df(self) -> Array:
        return self.trace**2 / (self.squares + self.off_diagonal)
